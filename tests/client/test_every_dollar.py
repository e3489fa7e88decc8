"""Whatever a run's agents spend counts to its cap, and nothing else does. A request costs 50 cents."""

import pytest

from tests.client.cases import FINISHED, Agents, Session
from tests.client.terminal import See, StayAway
from tests.client.workflows import (
    NO_CAP,
    QUESTION,
    REVIEW,
    cap,
    fan_out,
    launch,
    resume,
    sent,
    shows,
)

SEARCH = ("WebSearch", {"query": "@@search for it"})
FULL_CONTEXT = {1: 970_000}
"""The second request costs $3.88, and leaves a context that the client compacts."""


def test_skills_that_run_as_forks_are_held_to_the_cap(client_without_python):
    agents = {"a": Agents(calls={0: REVIEW}), "z": Agents(requests=20)}
    seen = client_without_python.run(Session([launch(fan_out(2))], agents, env=cap(3)))
    assert seen.outcomes == ["killed"]
    assert seen.usd in (3, 3.5)
    assert "A resume pays again for 2 agents that Claude Code cannot continue ($3)" in seen.notices


def test_forks_count_to_the_sessions_cap_and_to_the_bill(client):
    agents = {"a": Agents(calls={0: REVIEW}), "z": Agents(requests=3)}
    launches = [launch(fan_out(2)), launch(fan_out(2, name="second"))]
    seen = client.run(Session(launches, agents, env={"WFSIM_SESSION_CAP_USD": "7"}))
    assert seen.outcomes == ["completed", "killed"]
    assert "sweep cost $5." in seen.notices
    assert seen.usd in (7, 7.5)


@pytest.mark.parametrize("ending", ["error", "no_reason"])
def test_responses_with_no_streamed_end_are_charged(client_without_python, ending):
    seen = client_without_python.run(Session([launch(fan_out(10))], {"a": Agents(ending=ending)}, env=cap(3)))
    assert seen.outcomes == ["killed"]
    assert seen.usd in (3, 3.5)
    assert f"with ${seen.usd:.2f} spent".replace(".00", "") in seen.notices


def test_a_gateway_that_reports_no_usage_is_told_of_at_its_first_response(client):
    seen = client.run(Session([launch(fan_out(3))], {"a": Agents(input_tokens=0)}, env=cap(3)))
    assert seen.notices.count("Your cap of $3 a run is NOT in force, since it cannot count.") == 1
    assert "Its cost is not known" in seen.notices
    subtypes = [row.get("text") or row.get("subtype") or "" for row in seen.rows]
    said_at = next(place for place, text in enumerate(subtypes) if "cannot count" in text)
    assert "task_progress" in subtypes[said_at:]


def test_no_compaction_starts_past_the_cap(client_without_python):
    agents = {"a": Agents(requests=5, input_tokens_at=FULL_CONTEXT)}
    seen = client_without_python.run(Session([launch(fan_out(1))], agents, env=cap(3)))
    assert sent(seen) == [("a0", 0), ("a0", 1)]
    assert seen.usd == pytest.approx(0.5 + 3.88)

    resumed = [resume(fan_out(1), seen.launched[0].run_id)]
    second = client_without_python.run(Session(resumed, agents, env=cap(20), flags=["--continue"]))
    assert second.outcomes == ["completed"]
    assert ("a0", 0) not in sent(second)


@pytest.mark.parametrize("context_tokens", [970_000, 999_000])
def test_a_compaction_that_is_held_past_the_stall_window_loses_nothing(client_without_python, context_tokens):
    agents = {"a": Agents(requests=4, input_tokens_at={1: context_tokens})}
    env = {**cap(3), "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": "4000"}
    keys = [QUESTION, StayAway(6), NO_CAP, See(FINISHED)]
    seen = client_without_python.run(Session([launch(fan_out(1))], agents, env=env, keys=keys))
    assert seen.launched[0].record["result"] in (["a0"], ["ya0"])
    assert sent(seen).count(("a0", 0)) == 1


def test_an_agents_compaction_and_search_are_charged_to_its_own_run(client_without_python):
    """One agent costs $0.50 + $3.88, a search of $0.50, a compaction of $4 and a last $0.50. The other run is $5."""
    client_without_python.allowed_tools += ",WebSearch"
    agents = {
        "a": Agents(requests=5, calls={0: SEARCH}, input_tokens_at=FULL_CONTEXT),
        "b": Agents(seconds=0.3),
    }
    launches = [launch(fan_out(5, name="plain", letter="b")), launch(fan_out(1), beside=True)]
    seen = client_without_python.run(Session(launches, agents, slots=1, env=cap(20)))
    assert "sweep spent $9.38." in seen.notices
    assert "plain spent $5." in seen.notices
    assert seen.usd == pytest.approx(14.38)


def test_no_fork_starts_past_the_cap(client_without_python):
    seen = client_without_python.run(
        Session([launch(fan_out(1))], {"a": Agents(calls={0: REVIEW})}, env=cap(0.5))
    )
    assert (seen.outcomes, seen.usd) == (["killed"], 0.5)


def test_no_search_starts_past_the_cap_and_a_resume_pays_for_nothing_twice(client_without_python):
    client = client_without_python
    client.allowed_tools += ",WebSearch"
    agents = {"a": Agents(calls={0: SEARCH})}
    first = client.run(Session([launch(fan_out(1))], agents, env=cap(0.5)))
    assert (first.outcomes, first.usd) == (["killed"], 0.5)

    resumed = [resume(fan_out(1), first.launched[0].run_id)]
    second = client.run(Session(resumed, agents, env=cap(5), flags=["--continue"]))
    assert second.outcomes == ["completed"]
    assert sent(first, second).count(("a0", 0)) == 1


def test_the_main_conversations_compaction_is_not_the_runs(client_without_python):
    """The run costs $2 in all, and the compaction $4."""
    agents = {"a": Agents(seconds=1, input_tokens=25_000)}
    keys = [See("so far"), "/compact", "\r", See("Compacted"), See("sweep spent")]
    seen = client_without_python.run(Session([launch(fan_out(10))], agents, env=cap(3), keys=keys))
    assert shows(seen, "sweep spent $2.")


def test_claudes_own_requests_and_subagents_are_not_the_runs(client_without_python):
    """Claude launches the run, then a subagent of six requests beside it."""
    client_without_python.allowed_tools += ",Agent"
    subagent = {"description": "help", "prompt": "@@b0", "run_in_background": False}
    calls = [{"name": "Workflow", "input": {"script": fan_out(6)}}, {"name": "Agent", "input": subagent}]
    agents = {"a": Agents(seconds=0.4), "b": Agents(requests=6, seconds=0.25)}
    main_tokens = {"input_tokens": 100_000, "output_tokens": 10_000}
    session = Session([], agents, first_calls=calls, main_tokens=main_tokens, env=cap(6.01))
    seen = client_without_python.run(session)
    assert ("b0", 5) in sent(seen)
    assert "sweep spent $6." in seen.notices
