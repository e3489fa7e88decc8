"""Work that is done for an agent and is not in its transcript: forks, compactions, searches and other sessions."""

import json
import shutil

import pytest
from pytest import approx

import wfsim
from tests.records.run_files import RUN_ID, answer, at, codes, copied, prompt, row, write, write_lines
from wfsim.api.inspecting import inspect
from wfsim.records.observations import observe

RECORDED_TOTAL_USD = 13.57286
"""Claude Code's own figure for `side-requests`."""
RECORDED_SEARCH_USD = 11_111 * 4e-6 + 777 * 20e-6 + 0.02
"""What the scripted API reported for its one call of WebSearch, which made two searches."""


@pytest.fixture
def session(scratch_home):
    return scratch_home / ".claude/projects/p/s"


def fork(session, fork_id, parent_id, *lines):
    write_lines(session / f"subagents/agent-{fork_id}.jsonl", [prompt("skill", 1), *lines])
    meta = {"inWorkflowRun": True, "parentAgentId": parent_id} if parent_id else {"agentType": "Explore"}
    write_lines(session / f"subagents/agent-{fork_id}.meta.json", [meta])


def call(tool, **arguments):
    return {"type": "tool_use", "id": "t1", "name": tool, "input": arguments}


def result(text, seconds=2, **fields):
    block = {"type": "tool_result", "tool_use_id": "t1", "content": text, **fields}
    return {"type": "user", "message": {"content": [block]}, "timestamp": at(seconds)}


def one_agent(session, *lines):
    return write(session, {"a1": [prompt(), *lines]}, [row(1, "A", "a1")])


def test_the_real_clients_total_is_all_accounted_for(tmp_path):
    bill = inspect(copied("side-requests", tmp_path))
    compacting, searching, forking, not_streamed = bill.agents
    # The scripted API counted no output for most responses, and the bill infers a few tokens.
    compacting_usd = (1000 + 1000 + 970_000 + 971_234 + 125_000) * 4e-6 + 10_987 * 20e-6
    assert compacting.usd == approx(compacting_usd, abs=0.01)
    assert (forking.usd, forking.requests, bill.run.forks_usd) == approx((6 * 0.5, 6, 4 * 0.5), abs=0.01)
    assert not_streamed.usd == approx(2 * (0.5 + 5 * 20e-6))
    assert searching.usd == approx(2 * 0.5 + 2 * (0.01 + 11_000 * 4e-6), abs=0.01)
    stated_usd = bill.usd - bill.estimated.usd - 0.02
    assert stated_usd == approx(RECORDED_TOTAL_USD - RECORDED_SEARCH_USD)
    assert codes(bill) == ["web_searches"]


def test_forks_count_to_their_own_agent_and_run_in_every_view(session):
    one_agent(session, answer("m1", write=2000))
    write(session, {"a2": [prompt(), answer("m2", write=4000)]}, [row(1, "B", "a2")], run_id="wf_other")
    fork(session, "f1", "a1", answer("m3", 2, write=20_000))
    fork(session, "f0", "f1", answer("m4", 3, write=200_000))
    fork(session, "f2", "a2", answer("m5", 2, write=40_000))
    fork(session, "of-the-main-conversation", None, answer("m6", write=1_000_000))
    expected = {RUN_ID: approx(0.01 + 0.1 + 1), "wf_other": approx(0.02 + 0.2)}
    assert {run_id: inspect(run_id).agents[0].usd for run_id in expected} == expected
    assert {run_id: wfsim.progress(run_id).spent_usd for run_id in expected} == expected
    assert {run.id: run.usd for run in wfsim.history(all_projects=True).runs} == expected


def test_a_fork_is_part_of_its_agents_size_and_no_cache_miss(session):
    one_agent(session, answer("m1", 1, write=2000), answer("m2", 9, read=2000))
    [[alone]] = [seen.agents for seen in observe(inspect(RUN_ID).run)]
    fork(session, "f1", "a1", answer("m3", 2, write=4160, model="claude-opus-5-6"))
    bill = inspect(RUN_ID)
    [[forking]] = [seen.agents for seen in observe(bill.run)]
    assert (bill.usd, bill.cache_misses.requests) == (approx(3 * 0.0104), 0)
    assert (forking.units, forking.requests) == (approx(3 * alone.units), 2)


def test_history_follows_a_fork_that_is_still_going(session):
    write(session, {"a1": [prompt(), answer("m1", write=2000)]})
    fork(session, "f1", "a1", answer("m2", 2, write=2000))
    assert wfsim.history(all_projects=True).usd == approx(0.02)
    fork(session, "f1", "a1", answer("m2", 2, write=2000), answer("m3", 3, write=2000))
    assert wfsim.history(all_projects=True).usd == approx(0.03)


def test_a_fork_that_goes_on_alone_after_clear_is_billed_whole(session):
    write(session, {"a1": [prompt(), answer("m1", write=2000)]})
    fork(session, "f1", "a1", answer("m2", 2, write=20_000))
    write_lines(session.with_name("cleared") / "subagents/agent-f1.jsonl", [answer("m3", 3, write=200_000)])
    fork(session.with_name("cleared"), "f2", "f1", answer("m4", 4, write=2_000_000))
    assert (inspect(RUN_ID).usd, wfsim.progress(RUN_ID).spent_usd) == approx((11.11, 11.11))


def test_a_pilot_and_a_starter_carry_the_cost_of_forks(session, cli, tmp_path):
    agents = [f"a{number}" for number in range(6)]
    steps = [
        answer("m1", 1, write=20_000, output=1000),
        answer("m2", 9, read=20_000, write=2000, output=1000),
    ]
    rows = [row(place, f"check:{place}", agent) for place, agent in enumerate(agents)]
    write(session, {agent: [prompt(), *steps] for agent in agents}, rows)
    for agent in agents:
        fork(session, f"of-{agent}", agent, answer("m3", 2, write=20_000))
    run_usd = 6 * (0.12 + 0.034 + 0.1)
    assert inspect(RUN_ID).usd == approx(run_usd)

    scenario = tmp_path / "job.yaml"
    scenario.write_text("steps: [{agent: check, count: 6, model: claude-opus-5-6}]")
    assert wfsim.estimate(wfsim.load(scenario, pilots=RUN_ID), trials=200).usd.p50 == approx(
        run_usd, rel=0.25
    )
    cli("init", "--from", RUN_ID, "-o", tmp_path / "starter.yaml")
    assert wfsim.estimate(wfsim.load(tmp_path / "starter.yaml"), trials=200).usd.mean == approx(
        run_usd, rel=0.1
    )


def test_a_fork_is_found_by_its_result_and_missed_aloud(tmp_path):
    session = copied("side-requests", tmp_path)
    for meta in session.glob("subagents/*.meta.json"):
        meta.unlink()
    assert inspect(session).run.forks_usd == approx(2, abs=0.01)
    for transcript in session.glob("subagents/*.jsonl"):
        transcript.unlink()
    assert "unpriced_forks" in codes(inspect(session))


def test_interleaved_compactions_count_to_their_agents_and_the_main_one_to_none(session):
    transcripts = {agent: [prompt(), answer(agent, write=2000)] for agent in ("a1", "a2")}
    write(session, transcripts, [row(1, "A", "a1"), row(2, "B", "a2")])

    def line(uuid, parent, **attachment):
        attachment["source"] = "compact"
        return {"uuid": uuid, "parentUuid": parent, "timestamp": at(5), "attachment": attachment}

    def sent(uuid, **sender):
        return line(uuid, None, sent={"model": "claude-opus-5-6", "from": {"runs": [sender]}})

    def came(parent, tokens):
        return line(f"after-{parent}", parent, came={"usage": {"input_tokens": tokens}})

    lines = [sent("1", agentId="a1"), sent("2", agentId="a2"), sent("main")]
    lines += [came("2", 500_000), came("main", 900_000), came("1", 250_000)]
    write_lines(session / "subagents/model-calls/calls.jsonl.record", lines)
    assert [agent.usd for agent in inspect(RUN_ID).agents] == approx([1.01, 2.01])


def test_a_compaction_that_no_log_has_is_estimated(session):
    boundary = {"type": "system", "subtype": "compact_boundary", "timestamp": at(5), "uuid": "c"}
    boundary["compactMetadata"] = {"preTokens": 110_000}
    one_agent(
        session, answer("m1", write=100_000), boundary, prompt("x" * 5000, 5), answer("m2", 9, write=2000)
    )
    bill = inspect(RUN_ID)
    compaction_usd = 100_000 * 0.2e-6 + 10_000 * 4e-6 + 5000 / 2.5 * 20e-6
    assert (bill.usd, bill.estimated.usd) == (approx(0.51 + compaction_usd), approx(compaction_usd))
    assert codes(bill) == ["compactions"]


def test_a_lost_log_turns_the_real_compaction_into_an_estimate(tmp_path):
    session = copied("side-requests", tmp_path)
    logged_usd = inspect(session).usd
    shutil.rmtree(session / "subagents/model-calls")
    assert "compactions" in codes(inspect(session))
    assert inspect(session).usd == approx(logged_usd, rel=0.02)


def test_a_search_that_was_refused_is_free(session):
    one_agent(session, answer("m1", write=2000, content=[call("WebSearch")]), result("No.", is_error=True))
    assert (inspect(RUN_ID).estimated.usd, inspect(RUN_ID).run.web_searches) == (approx(0, abs=0.002), 0)


@pytest.mark.parametrize(
    ("command", "starts_a_session"),
    [
        ("claude -p 'fix it'", True),
        ("cd app && timeout 60 /usr/bin/claude --model haiku --print hi", True),
        ("ls | xargs -I{} sh -c 'claude -p {}'", True),
        ("npx @anthropic-ai/claude-code -p hi", True),
        ('x=$(claude "sum it up" < notes)', True),
        ("claude --version; mkdir -p out", False),
        ("grep -rn 'claude -p' docs", False),
        ("cp -r .claude/ ~/.claude -p", False),
    ],
)
def test_a_bill_warns_of_sessions_that_agents_started(session, command, starts_a_session):
    one_agent(session, answer("m1", write=2000, output=50, content=[call("Bash", command=command)]))
    assert codes(inspect(RUN_ID)) == (["own_sessions"] if starts_a_session else [])
    assert command not in json.dumps(inspect(RUN_ID).to_json())
