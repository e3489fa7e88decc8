"""Loads the workflows of a comparison on an equal footing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from wfsim.model.workflow import Workflow
from wfsim.notices import about_history

Named = TypeVar("Named")

_LEFT_OUT = about_history.history_unequal()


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
