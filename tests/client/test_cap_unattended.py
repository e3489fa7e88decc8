"""The cap under `claude -p`, where nobody can be asked. An agent sends two requests, at 50 cents each."""

import json
from pathlib import Path

import pytest

from tests.client.cases import Agents, Session, Window
from tests.client.workflows import (
    USD_PER_REQUEST,
    cap,
    each_request_once,
    fan_out,
    launch,
    resume,
    sent,
    set_options,
    spent_usd,
    two_stages,
    up_to,
)


def most_usd(cap_usd, slots):
    """The last request to start under the cap can have one in flight in each other slot."""
    return cap_usd + (slots - 1) * USD_PER_REQUEST


@pytest.mark.parametrize("slots", [2, 16])
def test_a_run_stops_at_its_cap_and_goes_on_only_when_the_cap_is_raised(client, slots):
    script = fan_out(30)
    launches = [launch(script), launch(script, resumes_the_last=True), launch(script)]
    first = client.run(Session(launches, slots=slots, env=up_to(10)))
    run_id = first.launched[0].run_id
    assert first.outcomes == ["killed", "refused", "refused"]
    assert 10 <= first.usd <= most_usd(10, slots)
    assert all(request.was_answered and request.launch == 0 for request in first.requests)
    for told in (first.notices, first.history):
        assert "sweep was stopped for the cap of $10 a run" in told
        assert f"raise WFSIM_CAP_USD, and ask Claude to resume run {run_id} in `claude --resume" in told

    again = client.run(Session([resume(script, run_id), launch(script)], env=cap(10), flags=["--continue"]))
    assert again.outcomes == ["refused", "refused"]
    assert again.requests == []

    raised = client.run(Session([resume(script, run_id)], slots=slots, env=cap(40), flags=["--continue"]))
    names = [f"a{index}" for index in range(30)]
    assert raised.launched[0].record["result"] == names
    assert sent(first, raised) == each_request_once(names)


def test_a_run_below_its_cap_costs_what_it_does_without_the_plugin(client):
    session = Session([launch(fan_out(30))], slots=16, env=cap(30.01))
    capped = client.run(session)
    client.flags = []
    plain = client.run(session)
    assert capped.outcomes == plain.outcomes == ["completed"]
    assert capped.usd == plain.usd == 30
    assert sent(capped) == sent(plain)
    assert "sweep cost $30" in capped.notices


def test_a_pipeline_is_stopped_twice_and_pays_for_nothing_twice(client_without_python):
    client = client_without_python
    script = two_stages(8)
    first = client.run(Session([launch(script)], slots=4, env=cap(5)))
    resumed = [resume(script, first.launched[0].run_id)]
    second = client.run(Session(resumed, slots=4, env=cap(11), flags=["--continue"]))
    assert second.outcomes == ["killed"]
    assert 11 <= spent_usd(first) + spent_usd(second) <= most_usd(11, 4)

    last = client.run(Session(resumed, slots=4, env=cap("none"), flags=["--continue"]))
    assert last.launched[0].record["result"] == [{"name": f"b{item}"} for item in range(1, 9)]
    names = [f"{letter}{item}" for letter in "ab" for item in range(1, 9)]
    assert sent(first, second, last) == each_request_once(names)


def test_launching_the_work_again_does_not_reset_the_cap_but_another_conversation_starts_afresh(
    client_without_python,
):
    script = fan_out(12)
    launches = [
        launch(script),
        launch(fan_out(12, name="renamed")),
        launch(fan_out(6)),
        launch(fan_out(2, name="other", letter="b")),
    ]
    seen = client_without_python.run(Session(launches, env=cap(8)))
    assert seen.outcomes == ["killed", "refused", "refused", "completed"]

    next_hour = client_without_python.run(Session([launch(fan_out(6))], env=cap(8)))
    assert next_hour.outcomes == ["completed"]


def test_a_run_that_failed_or_that_claude_stopped_leaves_nothing_to_the_next_launch(client_without_python):
    failing = fan_out(3).replace("return await", "await") + "throw Error('no sources')"
    launches = [
        launch(failing),
        launch(fan_out(3)),
        launch(fan_out(3)),
        launch(fan_out(3), stops_the_last=True),
    ]
    seen = client_without_python.run(Session(launches, {"a": Agents(seconds=0.5)}, env=cap(4)))
    assert seen.outcomes == ["failed", "completed", "killed", "completed"]


def test_a_record_over_4_mib_is_a_completed_run(client_without_python):
    large = fan_out(3).replace("return await", "const all = await") + "return all.map(x => x.repeat(800000))"
    seen = client_without_python.run(Session([launch(large)] * 3, env=cap(4)))
    assert seen.outcomes == ["completed"] * 3
    assert [tally["outcome"] for tally in stored(client_without_python).values()] == ["completed"] * 3


def test_a_resume_adds_to_its_run_after_hundreds_of_others(client_without_python):
    client = client_without_python
    first = client.run(Session([launch(fan_out(10))], env=cap(3)))
    [tally] = stored(client).values()
    later = {
        f"id{n}": {**tally, "id": f"id{n}", "runIds": [f"wf_{n}"], "savedAtMs": tally["savedAtMs"] + 1 + n}
        for n in range(230)
    }
    store_file(client).write_text(json.dumps(json.loads(store_file(client).read_bytes()) | later))
    client.run(Session([launch(fan_out(1, name="other"))]))
    assert tally["id"] not in stored(client)

    session = Session(
        [resume(fan_out(10), first.launched[0].run_id)], env=cap(3), flags=["--resume", tally["sessionId"]]
    )
    assert client.run(session).outcomes == ["refused"]


def test_a_tally_of_release_0_2_0_still_counts(client_without_python):
    client = client_without_python
    first = client.run(Session([launch(fan_out(10))], env=cap(3)))
    [tally] = stored(client).values()
    keys = [
        "id",
        "usd",
        "runIds",
        "outcome",
        "raised",
        "lifted",
        "work",
        "sessionId",
        "savedAtMs",
    ]
    old = {key: tally[key] for key in keys} | {"wasWarned": True, "project": str(client.root / "project")}
    store_file(client).write_text(json.dumps({old["id"]: old}))

    resumed = [resume(fan_out(10), first.launched[0].run_id)]
    assert client.run(Session([launch(fan_out(10))], env=cap(3), flags=["--continue"])).outcomes == [
        "refused"
    ]
    last = client.run(Session(resumed, env=cap(11), flags=["--continue"]))
    assert "sweep spent $10." in last.notices


def test_the_lock_of_a_client_that_was_killed_costs_no_tally(client_without_python):
    client = client_without_python
    client.run(Session([launch(fan_out(1, name="other"))]))
    Path(f"{store_file(client)}.lock").mkdir()
    seen = client.run(Session([launch(fan_out(10))], env=cap(3)))
    assert "will not count it" not in seen.notices
    assert sorted(tally["usd"] for tally in stored(client).values()) == [1, pytest.approx(seen.usd)]


def store_file(client):
    [path] = client.root.glob("config/plugins/store/wfsim*.json")
    return path


def stored(client):
    """Return the tallies that are stored whole."""
    values = json.loads(store_file(client).read_bytes())
    return {key: value for key, value in values.items() if isinstance(value, dict) and "runIds" in value}


def test_a_completed_workflow_starts_again_from_nothing(client_without_python):
    seen = client_without_python.run(Session([launch(fan_out(3))] * 2, env=cap(4)))
    assert seen.outcomes == ["completed", "completed"]


def test_two_runs_at_once_keep_to_their_own_caps(client_without_python):
    """The Sonnet run costs half as much a request. The main conversation's dollars belong to neither."""
    launches = [
        launch(fan_out(40, name="dear")),
        launch(fan_out(60, name="cheap", letter="b", model="sonnet"), beside=True),
    ]
    main_tokens = {"input_tokens": 50_000, "output_tokens": 50_000}
    session = Session(launches, slots=4, env=cap(15), main_tokens=main_tokens)
    seen = client_without_python.run(session)
    assert seen.outcomes == ["killed", "killed"]
    order = "".join(request.agent[0] for request in seen.requests)
    assert "ba" in order, "the runs did not overlap"
    assert 15 <= spent_usd(seen, "a") <= 15 + 3 * 0.5
    assert 15 <= spent_usd(seen, "b") / 2 <= 15 + 3 * 0.25


def test_a_cap_on_the_session_counts_every_run_and_refuses_no_first_launch(client_without_python):
    set_options(client_without_python, session_cap_usd="$7")
    launches = [launch(fan_out(5, name=name, letter=name[0])) for name in ("ant", "bee", "cat")]
    seen = client_without_python.run(Session(launches))
    assert seen.outcomes == ["completed", "killed", "killed"]
    assert 7 <= seen.usd <= most_usd(7, 2)
    assert spent_usd(seen, "c") == 0


def test_a_cap_on_the_weekly_window(client_without_python):
    """The week starts 2% used, and each answer adds 0.1%. A request reports the answers before its own start."""
    env = {"WFSIM_WEEKLY_CAP_PERCENT": "3"}
    seen = client_without_python.run(Session([launch(fan_out(20))], slots=1, env=env, window=Window(20, 1)))
    assert seen.outcomes == ["killed"]
    assert len(seen.requests) == 11
    assert "cap of 3% of the weekly window" in seen.notices


def test_a_window_is_passed_by_no_more_than_the_requests_in_flight_and_one_that_reads_it(
    client_without_python,
):
    """Forty answers fill it. Each of eight slots would send two more, if it went by what responses report."""
    env = {"WFSIM_FIVE_HOUR_CAP_PERCENT": "60"}
    session = Session(
        [launch(fan_out(60))], {"a": Agents(seconds=0.5)}, slots=8, env=env, window=Window(20, 1)
    )
    assert 40 <= len(client_without_python.run(session).requests) <= 40 + 8


def test_a_windows_cap_holds_from_the_response_that_reports_it(client_without_python):
    """With one slot, the sixth request reports five answers, and so 25%."""
    env = {"WFSIM_FIVE_HOUR_CAP_PERCENT": "25"}
    seen = client_without_python.run(Session([launch(fan_out(10))], slots=1, env=env, window=Window(20, 1)))
    assert len(seen.requests) == 6


def test_a_cap_on_a_window_that_is_not_reported_is_said_not_to_hold(client_without_python):
    seen = client_without_python.run(
        Session([launch(fan_out(1))], env={"WFSIM_FIVE_HOUR_CAP_PERCENT": "80%"})
    )
    assert seen.outcomes == ["completed"]
    assert "Your cap of 80% of the five-hour window is not in force" in seen.notices


def test_a_cap_that_cannot_be_read_is_reported(client_without_python):
    seen = client_without_python.run(Session([launch(fan_out(4))], env=cap("abc")))
    assert seen.outcomes == ["refused"]
    assert 'WFSIM_CAP_USD is "abc"' in seen.notices


def test_the_retry_of_a_stalled_agent_is_capped_too(client_without_python):
    agents = {"a": Agents(requests=20, stalls_once=True)}
    env = {**cap(2), "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": "4000"}
    seen = client_without_python.run(Session([launch(fan_out(1))], agents, env=env))
    assert seen.outcomes == ["killed"]
    assert seen.usd == 2


def test_without_the_tool_that_stops_a_run_the_cap_holds_and_nothing_is_lost(client_without_python):
    script = fan_out(4)
    agents = {"a": Agents(requests=5)}
    seen = client_without_python.run(
        Session([launch(script)], agents, env=cap(3), flags=["--tools", "Workflow,Read"])
    )
    assert 3 <= seen.usd <= most_usd(3, 2)
    assert "could not be stopped" in seen.notices

    session = Session([resume(script, seen.launched[0].run_id)], agents, env=cap(11), flags=["--continue"])
    assert client_without_python.run(session).usd == 10


def test_an_agent_that_fails_stops_nothing(client_without_python):
    script = two_stages(3)
    seen = client_without_python.run(Session([launch(script)], {"b": Agents(is_rejected=True)}, env=cap(10)))
    assert seen.outcomes == ["completed"]
    assert seen.usd == 3


def test_a_fault_in_the_mod_stops_a_capped_run_and_no_other(client_without_python, tmp_path):
    """The client would skip the hook that throws, and send the request."""
    hold = tmp_path / "plugin" / "mod" / "hold.js"
    opening = "function mustWait(agent) {"
    hold.write_text(
        hold.read_text().replace(opening, f"{opening} if (agent.run.tally.usd > 1) throw Error('oops');")
    )
    seen = client_without_python.run(Session([launch(fan_out(10))], env=cap(8)))
    assert seen.outcomes == ["killed"]
    assert seen.usd <= 2
    assert "its cap could not be checked" in seen.notices
    assert client_without_python.run(Session([launch(fan_out(3, name="other"))])).outcomes == ["completed"]


def test_a_run_whose_launch_was_not_seen_is_capped_too(client_without_python, tmp_path):
    register = tmp_path / "plugin" / "mod" / "register.js"
    register.write_text(register.read_text().replace("{ tool: 'Workflow' }", "{ tool: 'Other' }"))
    seen = client_without_python.run(Session([launch(fan_out(20))], env=cap(3)))
    assert 3 <= seen.usd <= most_usd(3, 2)
    assert "did not see its launch" in seen.notices
