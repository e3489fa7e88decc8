"""Edits of a run that has begun, with agents of an exact size. Each is applied as its instruction says."""

import re

import pytest
from pytest import approx

import wfsim
from tests.learning.jobs import EXACT, FAN_OUT, FIND_THEN_CHECK, agent_usd, check, exactly, find, items
from wfsim.api.watching import Watcher
from wfsim.learning.results import Surprise

AGENT_USD = agent_usd(3)
THEN_VERIFY = FIND_THEN_CHECK.replace(
    "await agent('Sum up'",
    "await parallel((found?.items ?? []).map(item => () => agent(`Verify ${item}`, { label: `verify:${item}` })))\n"
    "await agent('Sum up'",
)


def watcher(run):
    return Watcher(run.folder, values=EXACT)


def cut_as_told(script, edit):
    old, new = re.search(r"replace the list `(.+?)` with `(.+?)`", edit.instruction).groups()
    return script.replace(old, new)


def after_a_pilot(run, script=FIND_THEN_CHECK, count=400):
    run.launch(script)
    find(run, items(count))
    check(run, items(3))


def test_a_list_longer_than_assumed_is_a_surprise(run):
    after_a_pilot(run)
    [surprise] = exactly(run).surprises
    assert surprise == Surprise("find", "items", "items", 400, surprise.expected, is_per_agent=False)
    assert 3 <= surprise.expected <= 40


def test_a_list_of_the_assumed_length_is_none(run):
    after_a_pilot(run, count=8)
    assert exactly(run).surprises == ()


def test_a_cut_fills_the_room_and_leaves_enough_for_the_last_stage(run):
    after_a_pilot(run)
    [edit] = watcher(run).edits(20)
    [cut] = edit.changes
    # $20 pays for 92 agents of $0.216. Three checks are done, and the summary is one of the 92.
    assert 90 <= cut.value <= 94
    assert edit.words == f"the first {cut.value} items"
    assert edit.usd.p90 == approx((cut.value - 3 + 1) * AGENT_USD)
    assert f"(found?.items ?? []).slice(0, {cut.value})" in cut_as_told(FIND_THEN_CHECK, edit)


def test_only_a_stage_that_has_not_begun_gets_a_cheaper_model(run):
    after_a_pilot(run, THEN_VERIFY)
    best, plain = watcher(run).edits(20)
    assert re.fullmatch(r"the first \d+ items, with verify on Sonnet", best.words)
    assert [change.lines for change in best.changes] == [(4, 5), (5,)]
    assert re.fullmatch(r"the first 4[5-7] items", plain.words)


def test_no_edit_drops_an_agent_that_has_started(run):
    after_a_pilot(run)
    check(run, items(13)[3:], requests=1, finish=False)
    rest_usd = 10 * (AGENT_USD - agent_usd(1)) + AGENT_USD
    assert watcher(run).edits(rest_usd - AGENT_USD) == ()
    assert watcher(run).edits(rest_usd + 0.01)[0].words == "the first 13 items"


def test_no_edit_changes_the_prompt_of_a_finished_agent(run):
    script = FIND_THEN_CHECK.replace(
        "await parallel((found?.items ?? [])", "const all = found.items\nawait parallel(all"
    )
    run.launch(script.replace("`Check ${item}`", "`Check ${item} of ${all.length}`"))
    find(run, items(400))
    run.start("check:item0", "Check item0 of 400")
    run.request("check:item0")
    run.finish("check:item0")
    [edit] = watcher(run).edits(20)
    assert edit.instruction.startswith("On line 5, replace the list `all` with `all.slice(0, ")


def test_a_list_among_the_args_is_cut_there(run):
    run.launch(FAN_OUT, items(50))
    check(run, items(3))
    [edit] = watcher(run).edits(7.5 * AGENT_USD)
    assert edit.instruction == "Pass only the first 10 of the entries of `args`, in the same order."


def test_wrapping_up_runs_the_later_stages_for_the_items_that_are_done(run):
    after_a_pilot(run, THEN_VERIFY)
    check(run, items(6)[3:], requests=1, finish=False)
    edit = watcher(run).wrap_up()
    assert (edit.words, edit.usd.p50) == ("the first 3 items", approx((3 + 1) * AGENT_USD))


def test_there_is_nothing_to_wrap_up_in_the_last_stage(run):
    after_a_pilot(run, count=3)
    assert watcher(run).wrap_up() is None


SONNET = "{ model: 'sonnet', label: `check"
EDITS = {
    "none": (lambda script: script + "\n// the same calls", 37 + 1, ()),
    "a cut": (lambda script: script.replace("?? [])", "?? []).slice(0, 10)"), 7 + 1, ()),
    "the last prompt": (lambda script: script.replace("Sum up", "Sum it up"), 37 + 1, ()),
    "a finished prompt": (lambda script: script.replace("`Check ", "`Check well "), 40 + 1, ("check",)),
    "the first prompt": (
        lambda script: script.replace("'Find'", "'Find all'"),
        1 + 40 + 1,
        ("find", "check"),
    ),
    "a new first call": (
        lambda script: script.replace("const found", "await agent('Plan', { label: 'plan' })\nconst found"),
        2 + 40 + 1,
        ("find", "check"),
    ),
}


@pytest.mark.parametrize("status", ["killed", "failed"])
@pytest.mark.parametrize(("edit", "agents", "repeated"), EDITS.values(), ids=EDITS)
def test_a_resume_with_an_edited_script_is_priced_as_what_remains(
    run, tmp_path, status, edit, agents, repeated
):
    after_a_pilot(run, count=40)
    run.end(status)
    edited = edit(FIND_THEN_CHECK)
    live = wfsim.progress(run.folder, values=EXACT, script=edited)
    assert (live.rest_usd.p50, live.resume.agents.p50) == (approx(agents * AGENT_USD), agents)
    assert [(repeat.stage, repeat.cause) for repeat in live.resume.repeats] == [
        (name, "edit") for name in repeated
    ]

    (tmp_path / "edited.js").write_text(edited)
    relaunch = wfsim.relaunch_run(tmp_path / "edited.js", run.id, EXACT)
    assert live.rest_usd.p50 == approx(relaunch.relaunch_usd)


def test_another_model_for_finished_agents_is_paid_at_its_own_price(run, tmp_path):
    after_a_pilot(run, count=40)
    run.end("killed")
    edited = FIND_THEN_CHECK.replace("{ label: `check", SONNET)
    live = wfsim.progress(run.folder, values=EXACT, script=edited)
    (tmp_path / "edited.js").write_text(edited)
    assert live.rest_usd.p50 == approx(wfsim.relaunch_run(tmp_path / "edited.js", run.id, EXACT).relaunch_usd)
    assert live.resume.agents.p50 == 41
    assert live.rest_usd.p50 < 38 * AGENT_USD


def test_a_completed_run_pays_only_for_what_its_new_args_add(run):
    run.launch(FAN_OUT, items(3))
    check(run, items(3))
    run.end("completed")
    same, longer = (wfsim.progress(run.folder, values=EXACT, script=FAN_OUT, args=items(n)) for n in (3, 5))
    assert (same.rest_usd.p90, same.resume.agents.p90) == (0, 0)
    assert (longer.rest_usd.p50, longer.resume.agents_kept) == (approx(2 * AGENT_USD), 3)
    assert longer.resume.seconds.p50 == approx(30, abs=2)


def test_an_edit_that_is_applied_costs_what_it_said(run):
    after_a_pilot(run, THEN_VERIFY)
    check(run, items(6)[3:], requests=1, finish=False)
    best = watcher(run).edits(20)[0]
    run.end("killed")
    edited = cut_as_told(THEN_VERIFY, best).replace("{ label: `verify", "{ model: 'sonnet', label: `verify")
    live = wfsim.progress(run.folder, values=EXACT, script=edited)
    assert (live.rest_usd.p50, live.resume.repeats) == (approx(best.usd.p50), ())


def test_two_lists_are_cut_where_one_is_not_enough(run):
    script = FIND_THEN_CHECK.replace(
        "await agent('Sum up'",
        "const TOPICS = args\n"
        "await parallel(TOPICS.map(one => () => agent(`Write ${one}`, { label: `write:${one}`, model: 'haiku' })))\n"
        "await agent('Sum up'",
    )
    run.launch(script, items(300))
    find(run, items(400))
    check(run, items(3))
    best = watcher(run).edits(5 * AGENT_USD)[0]
    assert [change.kind for change in best.changes][:2] == ["cut", "arg"]
    assert best.usd.p90 <= 5 * AGENT_USD
