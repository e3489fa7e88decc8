"""Scripts that are executed less often than for a forecast before the launch.

A live run is forecast again and again, and an execution of a thousand calls is the dearest part of that.
"""

from __future__ import annotations

from dataclasses import replace

from wfsim.script.plan.layout import Layout, layout_of
from wfsim.script.plan.pool import Nulls, Pool
from wfsim.script.sandbox.execution import Execution
from wfsim.script.script import Script

_FEW = 5
_MANY = 31
"""Both are sizes that `Pool` has a lattice for."""
_MOST_EFFORT_FOR_MANY = 100


class _SmallPool(Pool):
    """A pool whose median member has been executed already. It has only that one, until `size` is changed."""

    def __init__(self, script: Script, median: Execution) -> None:
        outline = script.reading.outline
        super().__init__(outline, script.pool.inputs, script.pool.base)
        self.size = 1
        self._median = layout_of(median, outline.naming)

    def layout(self, member: int, limits: bool = True, nulls: Nulls = ()) -> Layout:
        """Return a member's layout. The median one within the client's limits is at hand."""
        if member == 0 and limits and not nulls:
            return self._median
        return super().layout(member, limits, nulls)


def with_one_execution(script: Script, execution: Execution) -> Script:
    """Return the script with the calls of this execution in every trial."""
    return replace(script, pool=_SmallPool(script, execution))


def with_few_executions(script: Script) -> Script:
    """Return the script with just enough executions to span what its real results leave open."""
    median = script.pool.executed(0)
    pool = _SmallPool(script, median)
    if not pool.is_fixed and not _is_settled(script, median):
        pool.size = _FEW if median.effort > _MOST_EFFORT_FOR_MANY else _MANY
    return replace(script, pool=pool)


def _is_settled(script: Script, median: Execution) -> bool:
    """Return whether every execution makes the same calls.

    Executions part only at a made-up answer that an input draws, so one in which there is none stands for all.
    """
    past = script.reading.past or ()
    made_up = [call for call in median.calls if call.past < 0 or not past[call.past]["has_ended"]]
    origins = {median.forms[call.form].origin for call in made_up}
    for one in script.pool.inputs:
        if one.is_set and not one.quantity.is_exact and not one.origin:  # the user gave an arg a range
            return False
        if any(unknown.startswith(origin) for unknown in one.unknowns for origin in origins):
            return False
    return True
