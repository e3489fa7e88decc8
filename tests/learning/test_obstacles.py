"""A run that cannot do its whole job says so, and what that job would cost."""

import io
import json
import re
import sys
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import wfsim
from benchmarks.live_layout import LiveRun
from tests.learning.jobs import (
    EXACT,
    FIND_THEN_CHECK,
    FIRST_USD,
    HEAD,
    agent_usd,
    check,
    codes,
    exactly,
    find,
    items,
)

AGENT_USD = agent_usd(3)
NUMBERS = count()


@pytest.mark.parametrize(("listed", "cause", "agents"), [(1500, "agent_cap", 1000), (5000, "item_cap", 1)])
def test_a_real_list_that_is_over_a_limit_shows_the_whole_job(run, listed, cause, agents):
    run.launch(FIND_THEN_CHECK)
    find(run, items(listed))
    live = exactly(run)
    assert (live.finish_chance, live.cut_short.cause, codes(live), live.agents.p50) == (
        0,
        cause,
        [cause],
        agents,
    )
    assert live.cut_short.job_agents.p50 == listed + 2
    assert live.cut_short.job_usd.p50 == approx(FIRST_USD + (listed + 1) * AGENT_USD, rel=0.001)


def test_a_run_of_exactly_the_most_agents_finishes(run):
    run.launch(FIND_THEN_CHECK)
    find(run, items(998))
    live = exactly(run)
    assert (live.finish_chance, live.cut_short, codes(live)) == (1, None, [])


def test_a_null_that_the_script_will_throw_on_is_foreseen(run):
    run.launch(
        HEAD
        + "const all = await parallel(args.map(item => () => agent(`Check ${item}`, { label: `check:${item}` })))\n"
        "await agent(`Sum up ${all.map(one => one.length)}`)",
        items(2),
    )
    check(run, items(2), requests=1, finish=False)
    run.fail("check:item0")
    live = exactly(run)
    assert (live.finish_chance, live.cut_short.cause) == (0, "uncaught_throw")


def test_a_prompt_that_will_be_too_long_is_foreseen(run):
    run.launch(FIND_THEN_CHECK)
    find(run, items(2))
    live = exactly(run, **{"summary.usage.prompt_tokens": 1_500_000})
    assert (live.cut_short.cause, codes(live)) == ("prompt_too_long", ["prompt_too_long"])


@pytest.mark.parametrize("is_killed", [False, True], ids=["live", "killed"])
def test_the_screen_says_that_it_will_not_finish(run, cli, is_killed):
    run.launch(FIND_THEN_CHECK)
    find(run, items(1500))
    if is_killed:
        run.end("killed")
    flags = [word for key, value in EXACT.items() for word in ("--set", f"{key}={value}")]
    text = " ".join(cli("watch", run.id, "--once", *flags).out.split())
    assert (
        "will not finish because of the agent maximum: the whole job is about $324, for 1,502 agents" in text
    )


@settings(max_examples=10)
@given(
    listed=st.one_of(
        st.integers(0, 40), st.integers(330, 335), st.integers(995, 1002), st.integers(4095, 4098)
    ),
    votes=st.integers(1, 3),
    has_summary=st.booleans(),
)
def test_the_estimate_the_hook_and_watch_agree_on_whether_it_finishes(
    scratch_home, tmp_path, cli, monkeypatch, listed, votes, has_summary
):
    script = (
        HEAD
        + f"""const items = {{ type: 'array', items: {{ type: 'string' }} }}
const found = await agent('Find', {{ label: 'find', schema: {{ type: 'object', properties: {{ items }} }} }})
await parallel(found.items.map(item => async () => {{
  for (let vote = 0; vote < {votes}; vote++) await agent(`Check ${{item}} ${{vote}}`, {{ label: `check:${{item}}` }})
}}))
if ({json.dumps(has_summary)}) await agent('Sum up', {{ label: 'summary' }})"""
    )
    finishes = 1 + listed * votes + has_summary <= 1000
    values = {**EXACT, "items": listed}

    path = tmp_path / "job.js"
    path.write_text(script)
    assert wfsim.estimate(wfsim.load(path, values, history=False), trials=4).chance.finishes == finishes

    event = {"hook_event_name": "PreToolUse", "tool_name": "Workflow", "cwd": str(tmp_path)}
    sent = json.dumps({**event, "tool_input": {"script": script}}).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(sent)))
    flags = [word for key, value in values.items() for word in ("--set", f"{key}={value}")]
    line = json.loads(cli("hook", *flags).out)["systemMessage"]
    assert (re.search("1,000-agent maximum|4,096 items", line) is None) == finishes

    run = LiveRun(scratch_home / ".claude", f"wf_{next(NUMBERS):08x}-000")
    run.launch(script)
    find(run, items(listed))
    live = wfsim.progress(run.folder, values=EXACT, trials=4)
    assert (live.finish_chance, live.cut_short is None) == (finishes, finishes)
