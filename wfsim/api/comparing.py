"""Loads the workflows of a comparison on an equal footing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from wfsim.model.workflow import Notice, Workflow

Named = TypeVar("Named")

_LEFT_OUT = Notice(
    "history_unused",
    "Your earlier runs are left out, since they would reach the rows unequally. `--history` uses them.",
)


def load_alike(sources: Sequence[Named], load: Callable[[Named, bool | None], Workflow]) -> list[Workflow]:
    """Return what `load(source, history)` gives for each source, with history only if all would get the same.

    A script learns most from the runs of its own name, and a scenario learns nothing. One row would then be
    measured and the other guessed, and the error of the guess would pass for a saving.
    """
    workflows = [load(source, None) for source in sources]
    footings = {(workflow.name, workflow.earlier_runs) for workflow in workflows}
    if len(footings) <= 1 or not any(workflow.earlier_runs for workflow in workflows):
        return workflows
    return [load(source, False).with_notices(_LEFT_OUT) for source in sources]
