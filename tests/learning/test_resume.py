"""What a stop and a resume keep, repeat and cost, with agents of an exact size."""

import json

import pytest
from pytest import approx

import wfsim
from tests.learning.jobs import EXACT, FAN_OUT, FIRST_USD, HEAD, agent_usd, check, exactly, items
from wfsim.learning.results import Repeat
from wfsim.relaunching.results import Reason

AGENT_USD = agent_usd(3)
IN_WORKTREES = FAN_OUT.replace("{ label", "{ isolation: 'worktree', label")
FINDERS = (
    HEAD + "const found = await parallel([0, 1].map(n => () => agent(`Find ${n}`, { label: `find:${n}` })))\n"
)
BARRIER = FINDERS + FAN_OUT.removeprefix(HEAD)

live_or_killed = pytest.mark.parametrize("is_killed", [False, True], ids=["live", "killed"])


def resumed(run, is_killed, **values):
    if is_killed:
        run.end("killed")
        live = exactly(run, **values)
        assert live.rest_usd == live.resume.usd
        return live.resume
    return wfsim.progress(run.folder, values={**EXACT, **values}, with_resume=True).resume


def lose_the_script(run):
    run.script_path.unlink()
    run.session.with_suffix(".jsonl").unlink()


def one_finder_fails(run):
    for label in ("find:0", "find:1"):
        run.start(label, f"Find {label[-1]}")
    run.request("find:0", "find:1")
    run.fail("find:0")
    run.request("find:1")
    run.request("find:1")
    run.finish("find:1")
    run.now_s += 1


def one_done_and_two_running(run):
    check(run, items(1))
    check(run, items(3)[1:], requests=2, finish=False)


def test_a_running_run_has_a_resume_only_on_request(run):
    run.launch(FAN_OUT, items(4))
    assert exactly(run).resume is None


@live_or_killed
def test_a_plain_stop_repeats_nothing(run, is_killed):
    run.launch(FAN_OUT, items(4))
    one_done_and_two_running(run)
    resume = resumed(run, is_killed)
    assert (resume.agents_kept, resume.repeats) == (1, ())
    assert resume.usd.p50 == approx(3 * AGENT_USD - 2 * agent_usd(2))


@live_or_killed
@pytest.mark.parametrize(
    ("script", "client", "cause"), [(IN_WORKTREES, "2.1.358", "worktree"), (FAN_OUT, "2.1.330", "old_client")]
)
def test_stopped_agents_that_start_over_are_paid_twice(run, is_killed, script, client, cause):
    run.launch(script, items(4))
    one_done_and_two_running(run)
    resume = resumed(run, is_killed, client=client)
    assert (resume.agents_kept, resume.repeats) == (1, (Repeat("check", cause, 2, approx(2 * agent_usd(2))),))
    assert resume.usd.p50 == approx(3 * AGENT_USD)


def call_first(run, label, tool, **tool_input):
    """Turn an agent's first call of a tool into a call of another."""
    lines = [json.loads(line) for line in run.transcript(label).read_text().splitlines()]
    response = next(line for line in lines if line["type"] == "assistant")
    response["message"]["content"] = [
        {"type": "tool_use", "name": tool, "id": "toolu_9", "input": tool_input}
    ]
    run.transcript(label).write_text("".join(json.dumps(line) + "\n" for line in lines))


@live_or_killed
@pytest.mark.parametrize(("tool", "tool_input"), [("Skill", {}), ("Bash", {"run_in_background": True})])
def test_an_agent_that_used_a_tool_with_state_is_paid_twice(run, is_killed, tool, tool_input):
    run.launch(FAN_OUT, items(4))
    one_done_and_two_running(run)
    call_first(run, "check:item1", tool, **tool_input)
    call_first(run, "check:item2", "mcp__tracker__search")
    resume = resumed(run, is_killed)
    assert resume.repeats == (Repeat("check", "cannot_continue", 1, approx(agent_usd(2))),)
    assert resume.usd.p50 == approx(3 * AGENT_USD - agent_usd(2))


def test_a_relaunch_of_the_run_starts_over_the_agent_that_used_a_skill(run):
    run.launch(FAN_OUT, items(2))
    check(run, items(2), requests=2, finish=False)
    call_first(run, "check:item0", "Skill")
    call_first(run, "check:item1", "Bash")
    run.end("killed")
    with_skill, with_command = wfsim.relaunch_run(run.script_path, run.id, EXACT).agents
    assert (with_skill.why, with_skill.paid_twice_usd) == (Reason.CANNOT_CONTINUE, approx(agent_usd(2)))
    assert (with_command.why, with_command.paid_twice_usd) == (Reason.CONTINUES, 0)


@live_or_killed
def test_what_awaited_a_failed_agent_is_paid_twice(run, is_killed):
    run.launch(BARRIER, items(4))
    one_finder_fails(run)
    one_done_and_two_running(run)
    resume = resumed(run, is_killed)
    assert resume.agents_kept == 1
    assert resume.repeats == (Repeat("check", "failure", 3, approx(AGENT_USD + 2 * agent_usd(2))),)
    assert resume.usd.p50 == approx((1 + 4) * AGENT_USD)


@live_or_killed
def test_the_siblings_of_a_failed_agent_are_kept(run, is_killed):
    run.launch(FAN_OUT, items(3))
    check(run, items(1), requests=1, finish=False)
    run.fail("check:item0")
    check(run, items(3)[1:])
    resume = resumed(run, is_killed)
    assert (resume.agents_kept, resume.repeats, resume.usd.p50) == (2, (), approx(AGENT_USD))


@live_or_killed
def test_an_agent_that_runs_again_is_taken_to_return_as_long_a_list(run, is_killed):
    script = """const LIST = { type: 'object', properties: { items: { type: 'array', items: { type: 'string' } } } }
const plan = await agent(`Plan ${found}`, { label: 'plan', schema: LIST })
await parallel(plan.items.map(item => () => agent(`Check ${item}`, { label: `check:${item}` })))"""
    run.launch(FINDERS + script)
    one_finder_fails(run)
    run.start("plan", "Plan ,done")
    run.request("plan")
    run.finish("plan", {"items": items(137)})
    resume = resumed(run, is_killed)
    assert resume.repeats == (Repeat("plan", "failure", 1, approx(FIRST_USD)),)
    assert resume.usd.p50 == approx((2 + 137) * AGENT_USD)


def test_with_no_script_the_files_still_show_a_worktree(run):
    run.launch(IN_WORKTREES, items(4))
    run.start("check:item0", "Check item0", is_isolated=True)
    run.request("check:item0")
    lose_the_script(run)
    live = wfsim.progress(run.folder, with_resume=True)
    assert live.is_floor
    assert live.resume.repeats == (Repeat("check", "worktree", 1, approx(FIRST_USD)),)
    assert live.resume.usd.p50 == approx(live.rest_usd.p50 + FIRST_USD)


def test_with_no_script_the_times_still_show_what_awaited_a_failure(run):
    run.launch(BARRIER, items(4))
    one_finder_fails(run)
    check(run, items(2))
    lose_the_script(run)
    resume = wfsim.progress(run.folder, with_resume=True).resume
    assert (resume.agents_kept, resume.repeats) == (
        1,
        (Repeat("check", "failure", 2, approx(2 * AGENT_USD)),),
    )


@pytest.mark.parametrize(("together", "repeated"), [(True, 0), (False, 2)], ids=["siblings", "a sequence"])
def test_with_no_script_later_agents_of_a_failed_ones_stage_repeat_only_in_a_sequence(
    run, together, repeated
):
    run.launch(FAN_OUT, items(3))
    check(run, items(1), requests=1, finish=False)
    run.fail("check:item0")
    for names in [["item1", "item2"]] if together else [["item1"], ["item2"]]:
        run.now_s += 1
        check(run, names)
    lose_the_script(run)
    resume = wfsim.progress(run.folder, with_resume=True).resume
    assert (resume.agents_kept, sum(repeat.agents for repeat in resume.repeats)) == (2 - repeated, repeated)


def test_a_relaunch_of_the_run_sizes_its_agents_by_how_far_they_had_come(run):
    run.launch(IN_WORKTREES, items(4))
    check(run, items(4), requests=60, finish=False)
    run.end("killed")
    relaunch = wfsim.relaunch_run(run.script_path, run.id)
    assert {agent.why for agent in relaunch.agents} == {Reason.WORKTREE}
    assert relaunch.relaunch_usd > 4 * agent_usd(60)
