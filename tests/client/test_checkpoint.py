"""The checkpoint before a fan-out, and the ways to finish. One agent lists files, and each file costs 30 cents."""

import re
import time

import pytest

from tests.client.cases import FINISHED, Agents, Launch, Session, Window
from tests.client.conftest import REAL_WFSIM
from tests.client.terminal import Choose, Rewrite, See, StayAway
from tests.client.workflows import (
    GO_ON,
    NO_CAP,
    OTHER,
    QUESTION,
    STOP,
    audit,
    auditors,
    cap,
    launch,
    resume,
    sent,
    sent_twice,
    shows,
    up_to,
)

PILOT_USD = 1.2
"""The list, and three audits."""


def usd(seen):
    return pytest.approx(0.1 * len(seen.requests))


def job(files, *, launches=None, seconds=0.1, **how):
    return Session(launches or [launch(audit())], auditors(files, seconds), slots=16, **how)


def cut_and_resume():
    return Launch({"script": audit()}, resumes_the_last=True, cuts="found.files")


def test_with_nobody_to_ask_a_hopeless_run_stops_after_its_pilot_and_says_what_would_fit(client):
    seen = client.run(job(400, env=cap(20)))
    assert (seen.outcomes, seen.usd) == (["killed"], pytest.approx(PILOT_USD))
    assert "discover returned 400 files; about" in seen.notices
    files = int(re.search(r"This would fit: the first (\d+) files", seen.notices)[1])
    assert 30 <= files <= 64  # $20 pays for 66 agents, two of which are no audits

    cut = audit().replace("found.files", f"found.files.slice(0, {files})")
    run_id = seen.launched[0].run_id
    again = client.run(job(400, launches=[resume(cut, run_id)], env=cap(20), flags=["--continue"]))
    assert (again.outcomes, again.exit_code, sent_twice(seen, again)) == (["completed"], 0, [])
    assert "sweep, what remains:" in again.notices


def test_with_stop_early_off_it_runs_up_to_the_cap(client):
    seen = client.run(job(400, env=up_to(5)))
    assert seen.outcomes == ["killed"]
    assert 5 <= round(seen.usd, 6) <= 5 + 15 * 0.1


def test_a_cold_forecast_alone_stops_nothing(client):
    """Claude expects long audits, which would cost hundreds of dollars."""
    dear = audit(expect={"tool_calls": 150})
    seen = client.run(job(30, launches=[launch(dear)], env=cap(20)))
    assert (seen.outcomes, seen.usd) == (["completed"], pytest.approx(32 * 0.3))


def test_make_it_fit_ends_with_a_report_within_the_cap_and_pays_for_nothing_twice(client):
    launches = [launch(audit()), cut_and_resume()]
    keys = [QUESTION, See("To fit: the first"), Choose("Make it fit"), See(FINISHED)]
    seen = client.run(job(400, launches=launches, env=cap(20), keys=keys))
    assert seen.outcomes == ["killed", "completed"]
    assert seen.launched[1].record["result"] == "r0"
    assert sum(request.launch == 0 for request in seen.requests) == 12
    assert 100 <= len(seen.requests) <= 200
    assert sent_twice(seen) == []
    assert shows(seen, "discover returned 400 files; about")


def test_the_figures_are_kept_fresh_as_the_pilot_ends(client):
    """The whole job is 402 agents of 30 cents."""
    keys = [See("3 agents are still spending"), QUESTION, See("sweep has spent $1.20. Finishing", 180), STOP]
    seen = client.run(job(400, seconds=8, env=cap(20), keys=[*keys, See(FINISHED)]))
    assert usd(seen) == PILOT_USD
    totals = [int(total) for total in re.findall(r"another [^(]*\(typically \$(\d+)\)", seen.printed)]
    assert 100 <= totals[-1] <= 140
    assert "Only they may raise the cap" in seen.history
    assert not shows(seen, "Only they may raise the cap")


def test_go_on_to_the_cap_and_wrap_up_what_is_done(client):
    launches = [launch(audit()), cut_and_resume()]
    keys = [GO_ON, See("has reached your cap of $8 a run"), Choose("Wrap up"), See(FINISHED)]
    seen = client.run(job(400, launches=launches, env=cap(8), keys=keys))
    assert seen.outcomes == ["killed", "completed"]
    assert seen.launched[1].record["result"] == "r0"
    assert sent_twice(seen) == []
    raised = int(re.findall(r"cap raised to \$(\d+)", seen.printed)[-1])
    assert 8 <= 0.1 * len(seen.requests) <= raised


def test_finish_with_no_cap(client):
    seen = client.run(job(40, env=cap(3), keys=[NO_CAP, See(FINISHED)]))
    assert (seen.outcomes, usd(seen)) == (["completed"], 42 * 0.3)


def test_a_lower_cap_can_be_typed_and_other_words_go_to_claude(client):
    keys = [
        OTHER,
        "$4",
        "\r",
        See("has reached your cap of $4 a run"),
        OTHER,
        "skip the tests",
        "\r",
        See(FINISHED),
    ]
    seen = client.run(job(400, env=cap(20), keys=keys))
    assert seen.outcomes == ["killed"]
    assert 40 <= len(seen.requests) <= 55
    assert re.search(r"skip the tests.*resumeFromRunId", seen.history)


def test_waiting_for_a_window_finishes_by_itself_and_the_next_window_has_the_cap(client):
    """Each answer adds 2%. The first window starts at 60%, and the job of 18 answers fits the next."""
    window = Window(60, 2, resets_at_s=int(time.time()) + 50)
    keys = [Choose("Wait for the reset at"), See("it waits until"), See(FINISHED)]
    env = {"WFSIM_FIVE_HOUR_CAP_PERCENT": "80"}
    seen = client.run(Session([launch(audit())], auditors(4), slots=1, env=env, window=window, keys=keys))
    assert seen.launched[0].record["result"] == "r0"
    assert sent_twice(seen) == []
    assert sum(request.at_s < window.resets_at_s for request in seen.requests) <= 11


def test_after_waiting_for_a_window_its_cap_still_holds(client_without_python):
    window = Window(60, 10, resets_at_s=int(time.time()) + 25)
    keys = [
        Choose("Wait for the reset at"),
        See("it waits until"),
        See("has reached your cap"),
        STOP,
        See(FINISHED),
    ]
    env = {"WFSIM_FIVE_HOUR_CAP_PERCENT": "80"}
    session = Session([launch(audit())], auditors(20), slots=1, env=env, window=window, keys=keys)
    seen = client_without_python.run(session)
    assert 8 <= sum(request.at_s > window.resets_at_s for request in seen.requests) <= 10


def test_a_run_that_plainly_fits_is_not_asked_about_and_gives_the_same_results(client):
    env = {**cap(500), "WFSIM_ASK_OVER": "500"}
    seen = client.run(job(20, env=env, keys=[See(FINISHED)]))
    assert not shows(seen, "Type something")
    client.flags = []
    plain = client.run(job(20))
    assert (seen.launched[0].record["result"], sent(seen)) == (
        plain.launched[0].record["result"],
        sent(plain),
    )


@pytest.mark.parametrize("fault", ["exit 1", "exec sleep 600"], ids=["broken", "slow"])
def test_a_python_that_fails_after_the_launch_holds_nothing_for_ever(client, fault):
    """It answers the launch's one request, and then fails."""
    probe = f'[ "$*" = plugin ] || {{ {REAL_WFSIM}; }}'
    once = f"[ -e once ] || {{ touch once; head -n 1 | ({REAL_WFSIM}); }}"
    client.put_on_path("wfsim", f"{probe}\n{once}\n{fault}")
    env = {**cap(500), "WFSIM_DENY_OVER": "500", "WFSIM_ASK_CLAUDE": "off"}
    seen = client.run(job(20, env=env, keys=[See(FINISHED)]))
    assert seen.outcomes == ["completed"]
    assert shows(seen, "could not be checked against your limit again")


@pytest.mark.parametrize("limit", ["ASK_OVER", "DENY_OVER"])
def test_an_open_list_passes_the_launch_and_is_judged_once_it_is_known(client, limit):
    """With the 5 to 40 files that are expected, short audits stay under $60."""
    launches = [launch(audit(expect={"tool_calls": 3}))]
    env = {f"WFSIM_{limit}": "60", "WFSIM_DATA_DIR": str(client.root / "first")}
    assert client.run(job(10, launches=launches, env=env)).outcomes == ["completed"]
    seen = client.run(job(400, launches=launches, env=env))
    assert (seen.outcomes, seen.usd) == (["killed"], pytest.approx(PILOT_USD))
    assert f"{limit.lower()} limit of $60" in seen.result["result"]


def test_the_user_can_let_a_job_pass_ask_over_and_is_not_asked_again(client):
    launches = [launch(audit(expect={"tool_calls": 3}))]
    keys = [See("your ask_over limit of $30"), GO_ON, See(FINISHED)]
    seen = client.run(job(240, launches=launches, env={"WFSIM_ASK_OVER": "30"}, keys=keys))
    assert seen.outcomes == ["completed"]


def test_the_approval_dialog_has_the_price_the_cap_and_the_limits_reason(client):
    client.allowed_tools = "Read"
    keys = [See("Yes"), See("is over the ask_over limit of $1"), StayAway(1), "\x1b"]
    seen = client.run(job(400, env={**cap(2), "WFSIM_ASK_OVER": "1"}, keys=keys))
    assert seen.requests == []
    assert re.search(r"wfsim: sweep: \d+ to \d+ agents, \$", seen.printed)
    assert shows(seen, "Cap: $2 a run. It will probably not fit the cap.")


def test_with_no_shell_a_limit_refuses_a_cap_asks_and_waits_and_the_forecast_shows(client, tmp_path):
    env = {**cap(20), "PATH": str(client.root / "bin")}  # it has neither `sh` nor `sleep`
    refused = client.run(job(400, env={**env, "WFSIM_DENY_OVER": "1"}))
    assert refused.outcomes == ["refused"]
    assert "is over the deny_over limit of $1" in refused.notices

    keys = [
        QUESTION,
        StayAway(12),
        GO_ON,
        See("at the end, cap $20 a run"),
        See("has reached"),
        STOP,
        See(FINISHED),
    ]
    seen = client.run(job(400, seconds=1, env=env, keys=keys))
    assert seen.requests[12].at_s - seen.requests[0].at_s > 12


def test_the_command_sets_the_cap_of_the_next_run_and_then_of_the_live_one(client_without_python, tmp_path):
    gate = tmp_path / "gate"
    keys = [See("The cap of this session's next run is now $50")]
    keys += ["use a workflow", "\r", See("so far, cap $50 a run")]
    keys += ["/wfsim cap 3", "\r", See("The cap of sweep is now $3"), Rewrite(gate, "")]
    keys += [See("has reached your cap of $3 a run"), STOP, See(FINISHED)]
    agents = {**auditors(40), "a": Agents(requests=3, input_tokens=25_000)}
    seen = client_without_python.run(
        Session([launch(audit())], agents, gate=gate, prompt="/wfsim cap 50", keys=keys)
    )
    assert 30 <= len(seen.requests) <= 31
    assert "is now $" not in seen.history
