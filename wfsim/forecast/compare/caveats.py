"""What a comparison's figures may be mistaken for: a whole price, or the effect of a key that reached nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from wfsim.forecast.compare.rows import Row, mean_items, row_label
from wfsim.forecast.gate import unpriced_calls
from wfsim.forecast.results import Estimate
from wfsim.model import units
from wfsim.model.model_names import chosen_model
from wfsim.model.workflow import Workflow

_MOST_NAMED = 3
_ALIKE_SHARE = 0.9
_WARNINGS_OF_A_WRONG_PRICE = (
    "assumed_model",
    "unknown_model",
    "unknown_agent_type",
    "unread_agent_type",
    "model_overruled",
    "model_restricted",
    "phase_model_ignored",
    "text_arg_as_list",
    "managed_prices",
    "other_pilot",
    "history_unused",
)


def about_prices(estimates: Sequence[Estimate]) -> list[str]:
    """Return the notes on what the rows' dollars rest on and leave out. No row shows its own warnings."""
    notes = list(_missing_from_prices(estimates))
    for estimate in estimates:
        notes += [own.message for own in estimate.warnings if own.code in _WARNINGS_OF_A_WRONG_PRICE]
        notes += _evidence(estimate)
    if any(estimate.cap and estimate.cap.chance for estimate in estimates):
        notes.append(
            "A run that the plugin's cap stops counts as not finishing, though a resume would finish it."
        )
    if all("prices" in estimate.workflow.settings.model_fields_set for estimate in estimates):
        notes.append("Dollars are at your rates, not at list prices.")
    return list(dict.fromkeys(notes))


def unequal_sessions(workflows: Sequence[Workflow]) -> Iterator[str]:
    """Yield a note if the files start on different models, as when only a script takes Claude Code's settings."""
    models = [units.model(chosen_model(own.settings.model, own.settings).id) for own in workflows]
    if len(set(models)) > 1:
        yield (
            f"The sessions' models differ: {units.listed(models)}, in the order of the files. "
            "`--set model=NAME` gives them all one."
        )


def unequal_work(estimates: Sequence[Estimate]) -> Iterator[str]:
    """Yield a note if different files take different numbers of items. They are ranked on their totals."""
    items = [mean_items(estimate) for estimate in estimates]
    if 0 < min(items) < max(items) * _ALIKE_SHARE:
        fewest = units.count(min(items))
        most = units.count(max(items))
        yield f"The rows take from {fewest} to {most} items, so a cheaper one may only do less."


def _evidence(estimate: Estimate) -> Iterator[str]:
    """Yield a note on the real runs that a row has learnt from."""
    workflow = estimate.workflow
    is_pilot_named = any(warning.code == "other_pilot" for warning in estimate.warnings)
    for fact in workflow.evidence:
        if fact.key == "pilot" and not is_pilot_named:
            yield f"The pilot is {fact.value}."
    if workflow.earlier_runs:
        yield f"Learnt from {units.counted(len(workflow.earlier_runs), 'earlier run')}."


def _missing_from_prices(estimates: Sequence[Estimate]) -> Iterator[str]:
    """Yield a note for each way in which the rows may cost more than their figures."""
    if any(unpriced_calls(estimate) for estimate in estimates):
        yield "Some calls have no price, and are in no figure. `wfsim estimate` names them."
    workflows = [estimate.workflow for estimate in estimates]
    open_keys = [f"`{size.key}`" for workflow in workflows for size in workflow.sizes if size.is_open_ended]
    if open_keys:
        names = units.listed(list(dict.fromkeys(open_keys)), _MOST_NAMED)
        yield f"Nothing limits {names}, so the figures rest on a guess of the size. Give it with `--set`."
    if any(workflow.settings.advisor_model for workflow in workflows):
        yield "The figures leave out the advisor. `wfsim estimate` says what it may add."


def idle_keys(rows: Sequence[Row]) -> Iterator[str]:
    """Yield a note for each varied key that moves no figure. Its rows tie, but not because the choice is harmless."""
    for key in rows[0].values:
        groups = _groups_that_differ_only_in(key, rows)
        if groups and all(_are_the_same(group) for group in groups):
            yield f"`{key}` changes nothing here: it is not reached, or another value overrules it."


def _groups_that_differ_only_in(key: str, rows: Sequence[Row]) -> list[list[Estimate]]:
    groups: dict[str, dict[str, Estimate]] = defaultdict(dict)
    for row in rows:
        other_values = {other: value for other, value in row.values.items() if other != key}
        if row.estimate:
            groups[row_label(row.workflow_name, other_values)][row.label] = row.estimate
    return [list(group.values()) for group in groups.values() if len(group) > 1]


def _are_the_same(estimates: Sequence[Estimate]) -> bool:
    """Return whether forecasts agree in every trial, in what can stop them, and in what they warn of."""
    first = estimates[0]
    return all(
        np.array_equal(other.outcomes.usd, first.outcomes.usd)
        and np.array_equal(other.outcomes.seconds, first.outcomes.seconds)
        and other.chance == first.chance
        and other.warnings == first.warnings
        for other in estimates[1:]
    )
