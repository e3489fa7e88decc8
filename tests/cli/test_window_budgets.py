"""A share of the usage window, wherever dollars are taken."""

import io
import json
import sys
import time

import pytest

import wfsim
from tests.workflows import CENT
from wfsim.store.readings import WindowReading, save_readings

WORTH = ("--set", "usage_limit.usd_per_percent=0.0106")
"""40% are then 42.4 cents, which buy 42 agents at a cent."""
SCRIPT = """export const meta = { name: 'job', description: 'd' }
await parallel([1, 2, 3].map(n => () => agent(`Review part ${n}`, { label: `review:${n}` })))"""


@pytest.fixture
def job(tmp_path):
    def write(**settings):
        steps = [{"agent": "a", "count": "files"}]
        scenario = {"inputs": {"files": 50}, "settings": {"usage": CENT, **settings}, "steps": steps}
        (tmp_path / "job.yaml").write_text(json.dumps(scenario))
        return "job.yaml"

    return write


@pytest.fixture
def hook(cli, tmp_path, monkeypatch):
    def launch(*flags):
        event = {"cwd": str(tmp_path), "tool_input": {"script": SCRIPT}}
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event).encode())))
        answer = cli("hook", *flags).json
        return {"line": answer["systemMessage"], **answer.get("hookSpecificOutput", {})}

    return launch


def learn_window(usd_per_percent):
    now = time.time()
    save_readings(
        WindowReading("five_hour", now - 9 + used, "s0", used, now + 3600, used * usd_per_percent)
        for used in range(9)
    )


def test_fit_takes_a_share_and_says_what_it_comes_to(cli, job):
    finished = cli("fit", job(), "--budget", "40%", *WORTH)
    assert finished.err == "40% of your usage window is about $0.42.\n"
    assert finished.out.startswith("As written, it does not fit $0.42")
    assert "files = 42" in finished.out


def test_the_worth_that_the_plugin_has_learnt_serves_unless_one_is_given(cli, job):
    learn_window(0.005)
    assert cli("fit", job(), "--budget", "41%", "--json").json["value"] == 20
    assert cli("fit", job(), "--budget", "40%", "--json", *WORTH).json["budget_usd"] == 0.424
    assert wfsim.fit(job(), "41 %").value == 20


@pytest.mark.parametrize(("limit", "code"), [("51%", 0), ("49%", 1), ("250%", 0)])
def test_fail_over_takes_a_share(cli, job, limit, code):
    learn_window(0.01)
    assert cli("estimate", job(), "--fail-over", limit).code == code


@pytest.mark.parametrize("key", ["max_budget_usd", "cap_usd", "settings.capUsd"])
def test_a_cap_takes_a_share(cli, job, tmp_path, key):
    learn_window(0.01)
    words = "$0.20 budget" if key == "max_budget_usd" else "$0.20 cap"
    assert words in cli("estimate", job(), "--set", f"{key}=20%").out
    (tmp_path / "job.js").write_text(SCRIPT)
    assert words in cli("estimate", "job.js", "--set", f"{key}=20%", "--trials", 8, "--verbose").out


def test_a_file_s_own_cap_takes_a_share(cli, job):
    assert "$0.20 cap" in cli("estimate", job(cap_usd="20%", usage_limit={"usd_per_percent": 0.01})).out
    refused = cli("estimate", job(cap_usd="20%"))
    assert refused.code == 2
    assert "usage_limit.usd_per_percent" in refused.err


def test_caps_in_percent_can_be_compared(cli, job):
    learn_window(0.01)
    rows = cli("compare", job(), "--vary", "max_budget_usd=20%,80%", "--json").json["rows"]
    assert [row["label"] for row in rows] == ["max_budget_usd=0.2", "max_budget_usd=0.8"]


@pytest.mark.parametrize(
    "args",
    [["fit", "--budget", "40%"], ["estimate", "--fail-over", "40%"], ["estimate", "--set", "cap_usd=40%"]],
)
def test_an_unknown_worth_is_refused_with_how_to_get_it(cli, job, args):
    finished = cli(*args, job())
    assert (finished.code, finished.out) == (2, "")
    assert "`wfsim inspect last --took 19%`" in finished.err


@pytest.mark.parametrize("share", ["0%", "-5%", "nan%", "inf%", "%", "20 to 40%", "4,5%"])
def test_a_share_that_is_no_budget_is_refused(cli, job, share):
    finished = cli("fit", job(), f"--budget={share}", *WORTH)
    assert finished.code == 2
    assert "such as `40%`" in finished.err


def test_the_hook_s_limits_take_a_share(hook):
    learn_window(10)
    assert "permissionDecision" not in hook("--ask-over", "90%")
    assert hook("--ask-over", "0.01%")["permissionDecision"] == "ask"
    assert hook("--deny-over", "0.01%")["permissionDecision"] == "deny"


@pytest.mark.parametrize("flag", ["--ask-over", "--deny-over"])
def test_an_unknown_worth_does_not_open_the_gate(hook, flag):
    answer = hook(flag, "90%")
    assert answer["permissionDecision"] == "ask"
    assert answer["line"].startswith("wfsim: job: 3 agents, $")
    assert "--took 19%" in answer["permissionDecisionReason"]


def test_a_limit_in_dollars_holds_beside_an_unknown_share(hook):
    assert hook("--ask-over", "90%", "--deny-over", "0.10")["permissionDecision"] == "deny"


def test_the_last_of_two_spellings_of_a_cap_wins(job, tmp_path):
    values = {"usage_limit.usd_per_percent": 1, "settings.max_budget_usd": "2%", "max_budget_usd": 500}
    assert wfsim.load(tmp_path / job(), values).settings.max_budget_usd == 500


def test_a_share_is_not_varied_along_with_its_worth(cli, job):
    flags = ("--vary", "usage_limit.usd_per_percent=1,10", "--vary", "max_budget_usd=20%")
    refused = cli("compare", job(), *WORTH, *flags)
    assert refused.code == 2
    assert "Give the caps in dollars" in refused.err
