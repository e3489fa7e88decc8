"""The search is bounded by counts, so it finds the same on any machine."""

import itertools
import sys
import time

import numpy as np
import pytest

import wfsim
from wfsim.forecast.gate import judge
from wfsim.script.discover import finder

BRANCHES = """
for (const name of ['a', 'b', 'c']) {
  if ((await run(name, { schema: flag('deep') })).deep) await pipeline(
    (await run('list', { schema: listOf('files') })).files, () => run('fix'))
}"""


def test_a_slow_machine_finds_the_same_inputs(script, monkeypatch):
    usual = script(BRANCHES)
    ticks = itertools.count()

    def slow_clock():
        return 60.0 * next(ticks)

    # The sandbox keeps its clock, with which it stops a runaway script.
    for name, module in list(sys.modules.items()):
        if name.startswith("wfsim.script") and ".sandbox" not in name:
            for clock in (time.process_time, time.thread_time, time.perf_counter, time.monotonic):
                if getattr(module, clock.__name__, None) is clock:
                    monkeypatch.setattr(module, clock.__name__, slow_clock)
    slow = script(BRANCHES)
    assert set(slow.inputs) == {"deep", "files"}
    assert slow.inputs == usual.inputs


TEAMS = """
const share = { type: 'object', properties: { trade: { type: 'string' }, count: { type: 'integer' },
  paths: { type: 'array', items: listOf('x').properties.x } } }
const { shares } = await run('plan', { schema: listOf('shares', {}, share) })
const team = trade => pipeline(Array(shares.find(one => one.trade === trade)?.count ?? 0).fill(0), () => run(trade))
await team('study'); await team('build'); await team('check'); await team('ship')"""


def test_long_lists_are_tried_only_after_every_choice(script, monkeypatch):
    monkeypatch.setattr(finder, "THOROUGH_EFFORT", 0)
    estimate = wfsim.estimate(script(TEAMS), trials=100, advice=False)
    assert [stage.agents.mean > 0 for stage in estimate.stages] == [True] * 5


def test_a_search_that_runs_out_says_what_it_has_not_priced(script, monkeypatch):
    monkeypatch.setattr(finder, "CHEAP_EFFORT", 0)
    monkeypatch.setattr(finder, "THOROUGH_EFFORT", 0)
    workflow = script("""const schema = { type: 'object', properties: { count: { type: 'integer' } } }
    const { count } = await run('size', { schema })
    for (let n = 0; n < count; n++) await run('work')
    if ((await run('check', { schema: flag('deep') })).deep) await run('dig'); else await run('skim')""")
    assert "search_ran_out" in [notice.code for notice in workflow.notices]
    assert [(one.cause, one.name, one.line) for one in workflow.unpriced] == [
        ("untried", "count", 3),
        ("untried", None, 5),
    ]
    assert not judge(wfsim.estimate(workflow, trials=50), limit_usd=10_000).passes


@pytest.mark.parametrize(
    "branches",
    [
        "[" + "".join(f"() => agent('Review part {number}')," for number in range(60)) + "]",
        "[...Array(59).fill(() => run('review')), () => run('audit')]",
    ],
    ids=["spelt out", "one differs"],
)
def test_no_branch_of_a_wide_fan_out_is_missed(script, counts, branches):
    workflow = script(f"await parallel({branches})")
    assert (workflow.unpriced, set(counts(workflow))) == ((), {60})


@pytest.mark.parametrize(
    "ending", ["await workflow('kept-elsewhere')", "throw new Error('no')", "null.field"]
)
@pytest.mark.parametrize(
    "check",
    [
        "if (!(await run('check', { schema: flag('ready') })).ready) return 'blocked'",
        "if (!(await run('check', { schema: listOf('files') })).files.length) return 'nothing'",
    ],
)
def test_a_throw_at_the_end_does_not_undo_the_stages_before_it(script, counts, check, ending):
    assert np.median(counts(script(f"{check}\nawait run('port')\n{ending}"))) == 2


def test_a_thousand_long_prompts_fit_in_the_sandbox(script, counts):
    body = """const guide = 'A rule — in words.  '.repeat(4500)
    await parallel(Array.from({ length: 1000 }, (_, n) => () => agent(`Review part ${n} ${guide}`)))"""
    assert counts(script(body), trials=1).tolist() == [1000]
