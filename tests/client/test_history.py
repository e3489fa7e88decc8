"""Runs of the real client are remembered, and the next forecast learns from them."""

import re
import shutil

import pytest

import wfsim
from tests.client.cases import Agents, Session, Window
from tests.client.scripted_api import wait_until
from tests.client.workflows import cap, fan_out, launch, set_options, two_stages


@pytest.fixture
def as_its_user(monkeypatch):
    """Points this process at a client's own folders."""

    def enter(client):
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(client.root / "config"))
        monkeypatch.setenv("WFSIM_DATA_DIR", str(client.root / "home" / ".local" / "share" / "wfsim"))
        monkeypatch.chdir(client.root / "project")

    return enter


@pytest.mark.parametrize("input_tokens", [2_000, 125_000])
def test_after_two_runs_the_forecast_is_near_them_and_they_outlive_their_files(
    bare_client, as_its_user, input_tokens
):
    script = two_stages(4)
    agents = {letter: Agents(input_tokens=input_tokens) for letter in "ab"}
    billed_usd = [bare_client.run(Session([launch(script)], agents)).usd for _ in range(2)]
    as_its_user(bare_client)
    (bare_client.root / "project" / "sweep.js").write_text(script)

    usd = wfsim.estimate("sweep.js").usd.p50
    print(f"forecast over bill: {usd / billed_usd[0]:.2f}")
    assert all(1 / 1.5 < usd / billed < 1.5 for billed in billed_usd)

    shutil.rmtree(bare_client.root / "config" / "projects")
    # The scripted answers state no output, which wfsim then infers and the client does not.
    assert [run.usd - run.estimated_usd for run in wfsim.history().runs] == pytest.approx(billed_usd)
    assert wfsim.estimate("sweep.js").usd.p50 == usd


@pytest.mark.parametrize(
    ("env", "status"),
    [({}, "completed"), (cap(2), "killed"), ({"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "2000"}, "killed")],
    ids=["completed", "stopped by the cap", "killed by the client"],
)
def test_a_run_is_stored_as_it_ends(client, as_its_user, env, status):
    seen = client.run(Session([launch(two_stages(4))], {"b": Agents(seconds=1.5)}, env=env))
    assert seen.outcomes == [status]
    as_its_user(client)
    hidden = client.root / "elsewhere"  # so that `history` cannot read the run's files itself
    hidden.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLAUDE_CONFIG_DIR", str(hidden))
        assert wait_until(lambda: wfsim.history().runs, timeout_s=60)
        assert [run.status for run in wfsim.history().runs] == [status]


def test_every_run_has_its_bill_before_the_client_exits(client):
    launches = [launch(fan_out(1, name=f"job{n}"), beside=n % 2 == 1) for n in range(4)]
    seen = client.run(Session(launches))
    assert sorted(re.findall(r"job(\d) cost \$1\.", seen.notices)) == ["0", "1", "2", "3"]


def test_the_launch_line_warns_of_the_ten_minute_kill_unless_it_is_switched_off(client):
    warning = "Set CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=0"
    set_options(client, deny_over="0.01")  # so that no run teaches it how quick these agents are
    assert warning in client.run(Session([launch(two_stages(20))])).notices
    seen = client.run(Session([launch(two_stages(20))], env={"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "0"}))
    assert "wfsim: sweep: 40 agents" in seen.notices
    assert warning not in seen.notices


def test_the_hook_learns_and_its_forecasts_stand_beside_the_bills(client, as_its_user):
    """A subscriber's default model is Sonnet, so a request is 25 cents."""
    window = Window(percent=10, percent_per_request=0.5)
    seen = client.run(Session([launch(two_stages(4))] * 3, window=window))
    *_, last_line = re.findall(r"wfsim: sweep: .*", seen.notices)
    assert "Learnt from 2 earlier runs." in last_line
    assert "of your five-hour window" in last_line

    as_its_user(client)
    history = wfsim.history()
    assert [run.forecast is not None for run in history.runs] == [True] * 3
    assert history.runs[0].is_in_range
    assert history.windows[0].usd_per_percent == pytest.approx(0.25 / 0.5, rel=0.1)
