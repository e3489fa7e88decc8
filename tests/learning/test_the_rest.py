"""What is left of a run, with agents of an exact size, so that every figure can be worked out by hand."""

import pytest
from pytest import approx

import wfsim
from tests.learning.jobs import (
    FAN_OUT,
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


def test_the_whole_is_what_is_spent_plus_what_is_left(run):
    run.launch(FAN_OUT, items(10))
    check(run, items(10)[:2])
    check(run, items(10)[2:4], requests=1, finish=False)
    live = exactly(run)
    assert (live.status, live.agents_done, live.agents_running, live.agents_to_come.p50) == (
        "running",
        2,
        2,
        6,
    )
    assert live.spent_usd == approx(2 * AGENT_USD + 2 * FIRST_USD)
    assert (live.usd.p10, live.usd.p90, live.agents.p50) == approx((10 * AGENT_USD, 10 * AGENT_USD, 10))
    assert live.rest_usd.p50 == approx(live.usd.p50 - live.spent_usd)
    # The queue shows two slots: 20 seconds for the running agents, and then three waves.
    assert live.seconds.p50 - live.elapsed_s == approx(20 + 3 * 30, abs=0.01)
    assert codes(live) == []


def test_a_run_that_has_only_been_launched_has_its_whole_forecast(run):
    run.launch(FAN_OUT, items(5))
    live = exactly(run)
    assert (live.spent_usd, live.agents.p50, live.usd.p50) == approx((0, 5, 5 * AGENT_USD))


@pytest.mark.parametrize("count", [0, 3, 137])
def test_a_real_list_replaces_the_guess(run, count):
    run.launch(FIND_THEN_CHECK)
    run.start("find", "Find")
    before = wfsim.progress(run.folder)
    run.request("find")
    run.finish("find", {"items": items(count)})
    after = wfsim.progress(run.folder)
    assert before.agents.p10 < before.agents.p90
    assert (after.agents.p10, after.agents.p90) == (count + 2, count + 2)


def test_args_that_claude_sent_as_text_are_decoded(run):
    run.launch(FAN_OUT, '["a", "b", "c"]')
    assert exactly(run).agents.p50 == 3


def test_a_failed_agent_stays_failed_and_the_script_gets_its_null(run):
    run.launch(FIND_THEN_CHECK)
    run.start("find", "Find")
    run.request("find")
    run.fail("find")
    live = exactly(run)
    assert (live.agents_done, live.agents_failed, live.agents.p90) == (0, 1, 2)
    assert live.usd.p50 == approx(FIRST_USD + AGENT_USD)


def test_calls_with_one_prompt_and_no_label_are_each_counted_once(run):
    run.launch(HEAD + "await parallel([1, 2, 3, 4, 5].map(() => () => agent('Vote on it')))")
    for voter in ("Vote on it", "Vote on it "):  # the client labels a call with its prompt
        run.start(voter, "Vote on it")
        run.request(voter)
        run.finish(voter)
    assert exactly(run).usd.p50 == approx(2 * FIRST_USD + 3 * AGENT_USD)


def test_a_loop_goes_on_from_its_real_round(run):
    run.launch(
        HEAD + "for (let n = 0; n < 6; n++) await agent(`Check item${n}`, { label: `check:item${n}` })"
    )
    for name in items(4):
        check(run, [name])
    live = exactly(run)
    assert (live.rest_usd.p50, live.seconds.p50 - live.elapsed_s) == approx((2 * AGENT_USD, 60), abs=0.002)


def test_a_constant_that_is_set_keeps_the_real_results(run, tmp_path):
    script = FIND_THEN_CHECK.replace("const LIST", "const MOST = 50\nconst LIST")
    script = script.replace("[]).map", "[]).slice(0, MOST).map")
    run.launch(script)
    find(run, items(37))
    check(run, items(3))
    # The three checks that are done are not paid for again, and the summary is still to come.
    assert exactly(run, MOST=5).rest_usd.p50 == approx((5 - 3 + 1) * AGENT_USD)
    assert exactly(run, MOST=90).rest_usd.p50 == approx((37 - 3 + 1) * AGENT_USD)

    (tmp_path / "job.js").write_text(script)
    relaunch = wfsim.relaunch_run(tmp_path / "job.js", run.folder, {"MOST": 5})
    assert (len(relaunch.replayed), len(relaunch.ran)) == (1 + 3, 2 + 1)


def test_the_rest_runs_on_the_model_that_the_agents_really_have(run):
    run.launch(FAN_OUT, items(4))
    check(run, items(1), model="claude-haiku-4-5")
    live = exactly(run)
    assert live.spent_usd < AGENT_USD / 2
    assert live.usd.p50 == approx(4 * live.spent_usd)


def test_an_old_client_does_not_start_running_agents_over(run):
    run.launch(FAN_OUT, items(2))
    check(run, items(2), requests=2, finish=False)
    assert exactly(run, client="2.1.200").usd.p50 == approx(2 * AGENT_USD)


def test_an_ended_run_is_its_bill(run):
    run.launch(FAN_OUT, items(2))
    check(run, items(2))
    run.end()
    live = wfsim.progress(run.id)
    assert (live.status, live.agents.p90, live.seconds.p50, live.rest_usd.p90) == ("completed", 2, 30, 0)
    assert (live.usd.p10, live.usd.p90, live.spent_usd) == approx([2 * AGENT_USD] * 3)


def stop_halfway(run):
    run.launch(FAN_OUT, items(4))
    check(run, items(4)[:1])
    check(run, items(4)[1:2], requests=2, finish=False)
    run.end("killed")


def test_a_stopped_run_says_what_a_relaunch_would_add(run):
    stop_halfway(run)
    live = exactly(run)
    assert (live.status, live.usd.p50) == ("killed", approx(AGENT_USD + agent_usd(2)))
    assert live.rest_usd.p50 == approx(3 * AGENT_USD - agent_usd(2))


def test_a_relaunch_after_a_failure_pays_again_for_what_followed_it(run):
    calls = "".join(f"await agent('Check {name}', {{ label: 'check:{name}' }})\n" for name in items(4))
    run.launch(HEAD + calls)
    check(run, ["item0"])
    check(run, ["item1"], finish=False)
    run.fail("check:item1")
    check(run, ["item2"])
    run.end("killed")
    assert exactly(run).rest_usd.p50 == approx(3 * AGENT_USD)


def test_a_relaunch_counts_every_launch_and_not_the_time_between(run):
    stop_halfway(run)
    run.now_s += 100
    run.launch(FAN_OUT, items(4))
    assert exactly(run).status == "running"  # before any agent has moved

    run.request("check:item1")
    run.finish("check:item1")
    live = exactly(run)
    assert (live.status, live.agents_done, live.usd.p50) == ("running", 2, approx(4 * AGENT_USD))
    assert live.elapsed_s - live.quiet_s == approx(50 + 10, abs=0.01)


def test_a_relaunch_goes_by_its_own_script_and_args(run):
    stop_halfway(run)
    run.now_s += 100
    run.launch(FAN_OUT + "\nawait agent('Sum up', { label: 'summary' })", items(6))
    assert exactly(run).agents.p50 == 7


def test_after_an_edit_the_finished_agents_are_still_to_come(run):
    run.launch(FAN_OUT, items(6))
    check(run, items(4))
    run.end("killed")
    run.now_s += 100
    run.launch(FAN_OUT.replace("Check", "Recheck"), items(6))
    run.start("check:item0", "Recheck item0")
    run.request("check:item0")
    live = exactly(run)
    assert (live.agents_done, live.agents_running, live.agents.p50) == (0, 1, 6)
    assert live.usd.p50 == approx((4 + 6) * AGENT_USD)


def test_a_relaunch_tries_a_failed_agent_again_and_keeps_its_siblings(run):
    run.launch(FAN_OUT, items(3))
    check(run, items(3), finish=False)
    run.fail("check:item0")
    run.finish("check:item1")
    run.finish("check:item2")
    run.end()
    run.now_s += 100
    run.launch(FAN_OUT, items(3))
    assert exactly(run).usd.p50 == approx(4 * AGENT_USD)
    check(run, items(1), requests=1, finish=False)
    live = exactly(run)
    assert (live.agents_done, live.agents_failed, live.usd.p50) == (2, 0, approx(4 * AGENT_USD))


@pytest.mark.parametrize(
    "script",
    [None, "not a script (", HEAD + "await agent('Something else', { label: 'other' })"],
    ids=["missing", "broken", "another"],
)
def test_without_a_usable_script_only_the_started_agents_are_counted(run, script):
    run.launch(FAN_OUT, items(50))
    check(run, items(50)[:3])
    check(run, items(50)[3:5], requests=1, finish=False)
    run.session.with_suffix(".jsonl").unlink()
    if script:
        run.script_path.write_text(script)
    else:
        run.script_path.unlink()
    live = wfsim.progress(run.folder)
    assert (live.is_floor, codes(live), live.agents.p90, live.agents_done) == (True, ["no_script"], 5, 3)
    assert live.spent_usd < live.usd.p10
    assert live.usd.p50 == approx(5 * AGENT_USD, rel=0.25)


def test_missing_args_are_asked_for_and_can_be_given(run):
    run.launch(FAN_OUT, items(9))
    check(run, items(2))
    run.session.with_suffix(".jsonl").unlink()
    assert "--args" in wfsim.progress(run.folder).warnings[0].message
    assert wfsim.progress(run.folder, args=items(9)).agents.p50 == 9


def test_a_script_that_has_defaults_says_that_its_args_are_unknown(run):
    run.launch(FAN_OUT.replace("args.map", "(args ?? ['item0']).map"), items(9))
    check(run, items(1))
    run.session.with_suffix(".jsonl").unlink()
    assert codes(wfsim.progress(run.folder)) == ["unknown_args"]


def test_an_agent_that_the_script_does_not_explain_is_billed_and_named(run):
    run.launch(FIND_THEN_CHECK)
    find(run, items(2))
    check(run, [*items(2), "stray"])
    live = exactly(run)
    assert codes(live) == ["unplaced_agents"]
    assert (live.usd.p50, live.agents.p50) == approx((FIRST_USD + 4 * AGENT_USD, 5))


def test_a_list_with_no_limit_is_a_warning_until_it_is_returned(run):
    run.launch(FIND_THEN_CHECK.replace("'Find'", "'List every file in the repository'"))
    [warning] = exactly(run).warnings
    assert (warning.code, warning.facts) == ("open_list", {"key": "items", "stage": "find"})
    run.start("find", "List every file in the repository")
    run.request("find")
    run.finish("find", {"items": items(3)})
    assert codes(exactly(run)) == []
