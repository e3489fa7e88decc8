"""The cap at a terminal, where the user is asked. An agent sends two requests, at 50 cents each."""

import re
import time

import pytest

from tests.client.cases import FINISHED, Agents, Session, Window
from tests.client.conftest import REAL_WFSIM
from tests.client.terminal import Rewrite, See, StayAway
from tests.client.workflows import (
    GO_ON,
    NO_CAP,
    OTHER,
    QUESTION,
    STOP,
    each_request_once,
    fan_out,
    launch,
    sent,
    sent_twice,
    settings_with,
    shows,
    spent_usd,
)

RELAUNCHED = See("Earlier launches of this workflow spent")
CAP = {"WFSIM_CAP_USD": "4"}
TEN_AGENTS = [f"a{index}" for index in range(10)]


def test_stop_at_the_cap_then_go_on_with_a_resume(client_without_python):
    script = fan_out(10)
    launches = [launch(script), launch(script, resumes_the_last=True)]
    keys = [STOP, RELAUNCHED, NO_CAP, See(FINISHED)]
    seen = client_without_python.run(Session(launches, env=CAP, keys=keys))
    assert seen.outcomes == ["killed", "completed"]
    assert sum(request.launch == 0 for request in seen.requests) in (8, 9)
    assert sent(seen) == each_request_once(TEN_AGENTS)
    assert "Only they may raise the cap" in seen.history


def test_agents_that_a_resume_continues_are_held_to_the_cap(client_without_python):
    """Two agents would take 20 requests each. The cap leaves 8 requests, and the higher one 4 more."""
    script = fan_out(2)
    launches = [launch(script), launch(script, resumes_the_last=True)]
    keys = [STOP, RELAUNCHED, See("has reached your cap of $4"), OTHER, "6", "\r"]
    keys += [See("has reached your cap of $6"), QUESTION, STOP, See(FINISHED)]
    seen = client_without_python.run(Session(launches, {"a": Agents(requests=20)}, env=CAP, keys=keys))
    assert seen.outcomes == ["killed", "killed"]
    assert len(seen.requests) in (12, 13)
    assert sent_twice(seen) == []


def test_held_agents_outlast_the_clients_time_limits_with_no_shell_and_lose_nothing(client_without_python):
    """A hook has at most 40 s of its own, and here an agent that streams nothing for 8 s starts again."""
    env = {**CAP, "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": "8000"}
    env["PATH"] = str(client_without_python.root / "bin")  # it has neither `sh` nor `sleep`
    keys = [QUESTION, StayAway(42), NO_CAP, See(FINISHED)]
    seen = client_without_python.run(Session([launch(fan_out(10))], slots=3, env=env, keys=keys))
    assert seen.launched[0].record["result"] == TEN_AGENTS
    assert sent(seen) == each_request_once(TEN_AGENTS)
    before_the_answer = [request for request in seen.requests if request.at_s < seen.requests[0].at_s + 42]
    assert len(before_the_answer) <= 10  # $4, and the two other slots
    assert all(request.earlier_blocks in ([], ["tool_use"]) for request in seen.requests)


def test_the_user_can_type_a_higher_cap_and_a_dismissed_question_stops(client_without_python):
    keys = [OTHER, "7,50", "\r", See('"7,50" is unclear'), OTHER, "$7", "\r"]
    keys += [See("your cap of $7 a run"), QUESTION, "\x1b", See(FINISHED)]
    seen = client_without_python.run(Session([launch(fan_out(10))], env=CAP, keys=keys))
    assert seen.outcomes == ["killed"]
    assert spent_usd(seen) in (7, 7.5)


def test_the_forecast_asks_early_and_the_cap_asks_again(client, tmp_path):
    """Forty agents at $1 will pass $15, which shows once the first few have finished."""
    gate = tmp_path / "gate"
    keys = [See("will probably pass your cap of $15 a run"), QUESTION, Rewrite(gate, ""), GO_ON]
    keys += [See("has reached your cap of $15 a run"), QUESTION, STOP, See(FINISHED)]
    seen = client.run(Session([launch(fan_out(40))], env={"WFSIM_CAP_USD": "15"}, gate=gate, keys=keys))
    assert seen.outcomes == ["killed"]
    assert spent_usd(seen) in (15, 15.5)
    assert shows(seen, "Finishing would cost another $")


def test_the_early_question_holds_new_agents_and_lets_running_ones_finish(client, tmp_path):
    gate = tmp_path / "gate"
    keys = [See("will probably pass"), QUESTION, Rewrite(gate, ""), StayAway(3), STOP, See(FINISHED)]
    seen = client.run(Session([launch(fan_out(80))], env={"WFSIM_CAP_USD": "30"}, gate=gate, keys=keys))
    assert seen.outcomes == ["killed"]
    started = {request.agent for request in seen.requests}
    assert len(started) <= 8  # the six before the gate, and one in each slot
    assert sent(seen) == each_request_once(started)


def test_a_cap_in_percent(client_without_python):
    """The window starts 20% used, and each answer adds 1%. A request reports the answers before its own start."""
    script = fan_out(10)
    launches = [launch(script), launch(script, resumes_the_last=True)]
    keys = [
        See("cap of 28% of the five-hour window"),
        QUESTION,
        STOP,
        RELAUNCHED,
        NO_CAP,
        See(FINISHED),
    ]
    env = {"WFSIM_FIVE_HOUR_CAP_PERCENT": "28"}
    seen = client_without_python.run(Session(launches, env=env, window=Window(20, 1), keys=keys))
    assert seen.outcomes == ["killed", "completed"]
    assert 9 <= sum(request.launch == 0 for request in seen.requests) <= 11
    assert sent(seen) == each_request_once(TEN_AGENTS)


@pytest.mark.parametrize("answer", [[NO_CAP], [OTHER, "100", "\r"]], ids=["no cap", "a higher cap"])
def test_an_answer_about_one_window_does_not_lift_the_cap_of_the_next(client_without_python, answer):
    """Each answer adds 10%. The first window starts at 60%, and resets while the question is open."""
    window = Window(60, 10, resets_at_s=int(time.time()) + 25)
    keys = [QUESTION, StayAway(until_s=window.resets_at_s + 1), *answer]
    keys += [See("cap of 80% of the five-hour window"), QUESTION, STOP, See(FINISHED)]
    env = {"WFSIM_FIVE_HOUR_CAP_PERCENT": "80"}
    seen = client_without_python.run(Session([launch(fan_out(20))], env=env, window=window, keys=keys))
    assert seen.outcomes == ["killed"]
    assert 8 <= sum(request.at_s > window.resets_at_s for request in seen.requests) <= 10


def test_a_question_on_a_busy_machine_has_the_last_forecast(client, tmp_path):
    """wfsim stops answering once the status line has shown a forecast."""
    busy = tmp_path / "busy"
    relay = f'while read -r line; do [ -e {busy} ] && exec sleep 60; printf "%s\\n" "$line"; done'
    client.put_on_path("wfsim", f"{relay} | ({REAL_WFSIM})")
    gate = tmp_path / "gate"
    keys = [See("will probably pass"), QUESTION, Rewrite(busy, ""), Rewrite(gate, ""), GO_ON]
    keys += [See("has reached your cap"), QUESTION, STOP, See(FINISHED)]
    seen = client.run(Session([launch(fan_out(40))], env={"WFSIM_CAP_USD": "15"}, gate=gate, keys=keys))
    assert shows(seen, "By the last forecast, finishing would cost about $")
    assert not shows(seen, "not known")
    assert not shows(seen, "No live forecast")


def test_a_cap_that_the_settings_raise_in_a_session_holds_until_the_user_agrees(client_without_python):
    """Claude could have edited them."""
    settings = client_without_python.root / "config" / "settings.json"
    settings.write_text(settings_with(cap_usd="20"))
    keys = [See("so far"), Rewrite(settings, settings_with(cap_usd="1000")), See("Did you mean that?"), "1"]
    keys += [See("has reached your cap of $20 a run"), QUESTION, STOP, See(FINISHED)]
    seen = client_without_python.run(Session([launch(fan_out(60))], {"a": Agents(seconds=1)}, keys=keys))
    assert seen.outcomes == ["killed"]


def test_two_runs_at_once_are_asked_about_apart(client_without_python):
    """The slow run meets its cap while the quick one's question is open."""
    launches = [launch(fan_out(10, name="ant")), launch(fan_out(10, name="bee", letter="b"), beside=True)]
    keys = [See("ant has reached"), StayAway(6), STOP, See("bee has reached"), NO_CAP, See(FINISHED)]
    seen = client_without_python.run(Session(launches, {"b": Agents(seconds=1)}, env=CAP, keys=keys))
    assert seen.outcomes == ["killed", "completed"]
    assert spent_usd(seen, "a") in (4, 4.5)
    assert spent_usd(seen, "b") == 10


def test_a_cap_that_is_set_in_the_middle_of_a_run_holds_it(client_without_python):
    """A change of options reloads the mod, which takes the run up again from its store."""
    settings = client_without_python.root / "config" / "settings.json"
    settings.write_text(settings_with(cap_usd="1000"))
    keys = [See("so far"), Rewrite(settings, settings_with(cap_usd="1")), QUESTION, STOP, See(FINISHED)]
    seen = client_without_python.run(Session([launch(fan_out(60))], {"a": Agents(seconds=1)}, keys=keys))
    assert seen.outcomes == ["killed"]


def test_a_subscriber_sees_percent_with_nothing_to_configure(client, tmp_path):
    """Here the default model is Sonnet. A request is 25 cents and 1% of the window, so twelve agents are 24%."""
    window = Window(10, 1)
    first = client.run(Session([launch(fan_out(12))], slots=1, window=window))
    assert re.search(r"sweep cost \$6, about 2[3-5]% of a five-hour window", first.notices)
    assert "The forecast at launch was $" in first.notices

    gate = tmp_path / "gate"
    keys = [See("at the end"), Rewrite(gate, ""), See(FINISHED), See("sweep cost $6")]
    later = Window(34, 1, window.resets_at_s)
    seen = client.run(Session([launch(fan_out(12))], window=later, gate=gate, keys=keys))
    assert shows(seen, "it fits in the 66% that was left")
    assert re.search(r"\$[\d.]+ so far, about \$[\d.]+ at the end, \d+% of a five-hour window", seen.printed)
