"""What an edit to a script's structure leaves of its journal. Each case was relaunched on Claude Code 2.1.358."""

from dataclasses import replace

import numpy as np
import pytest

from wfsim.model.client import relaunch_rules
from wfsim.model.draws import Draws
from wfsim.model.journal import Why
from wfsim.relaunching.relaunch import second_launch
from wfsim.runtime.launch import journals_after, launch

Z = "await run('Z')"
ONE_ITEM = "await pipeline(['A'], x => run(x));"


def fan(names):
    return "await parallel([" + ", ".join(f"() => run('{name}')" for name in names) + "]);"


@pytest.mark.parametrize(
    ("old", "new", "replayed"),
    [
        (fan("ABC") + Z, fan("AB") + Z, "AB"),
        ("await run('A');" + fan("BC"), fan("BC"), ""),
        (fan("AB") + Z, Z, ""),
        (fan("AB") + fan("CD"), fan("CD"), ""),
        (fan("AB") + fan("CD"), fan("AB") + fan("") + fan("CD"), "AB"),
        (fan("AB") + Z, fan("AB") + "await parallel([() => 1]);" + Z, "AB"),
        (fan("A") + Z, "await parallel([() => run('A'), () => 1]);" + Z, "A"),
        (fan("AB") + Z, "await pipeline(['A', 'B'], x => run(x));" + Z, ""),
        (fan("AB"), "await Promise.all([run('A'), run('B')])", ""),
        ("await pipeline(['A'], x => run(x), () => run('B'));" + Z, ONE_ITEM + Z, "A"),
        (ONE_ITEM + Z, "await pipeline(['A'], x => x, x => run(x));" + Z, "AZ"),
        (
            "await pipeline([1], () => run('A'), () => run('B'));" + Z,
            "await pipeline([1], async () => { await run('A'); return run('B') });" + Z,
            "ABZ",
        ),
        (
            "const p = parallel([() => run('A')]); await run('B'); await p;" + Z,
            fan("A") + "await run('B');" + Z,
            "A",
        ),
        ("await run('A', { effort: 'nope' });" + Z, "await run('A');" + Z, ""),
        (
            "await run('A', { schema: { type: 'object', properties: {} } });" + Z,
            "await run('A', { schema: { properties: {}, type: 'object' } });" + Z,
            "AZ",
        ),
    ],
)
def test_an_edit_keeps_what_the_client_kept(script, old, new, replayed):
    before, after, draws = script(old), script(new), Draws(0, np.arange(1))
    first = launch(before, draws, plan=before.clean_plan(draws))
    [journal] = journals_after(first, relaunch_rules("2.1.358"), 0)
    plan = after.clean_plan(draws)
    second = second_launch(after, draws, plan, replace(journal, prefix_used_s={}, script_changed=True))
    kept = [
        plan.ids()[call] for call, verdict in second.times.verdicts.items() if verdict.why is Why.UNCHANGED
    ]
    assert "".join(sorted(kept)) == replayed
