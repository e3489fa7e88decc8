"""Several ways to run a job, side by side on the same luck.

`compare` makes a row for each workflow and each combination of the varied values, and `guidelines` makes one for each
way to meet a size guideline. The notes say what the rows' figures may be mistaken for.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np

from wfsim.forecast.estimate import estimate_each
from wfsim.forecast.gate import unpriced_calls
from wfsim.forecast.ranking import (
    Ranking,
    Unmodelled,
    rank,
    ratios,
    typical_items,
    unmodelled_differences,
    verdict_sentences,
)
from wfsim.forecast.results import Estimate
from wfsim.forecast.trials import Study
from wfsim.model import units
from wfsim.model.errors import InputError
from wfsim.model.fields import spelled
from wfsim.model.model_names import chosen_model
from wfsim.model.serialise import attributes_as_json
from wfsim.model.spread import Spread
from wfsim.model.workflow import Workflow

MAX_ROWS = 200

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


@dataclass(frozen=True, kw_only=True)
class Row:
    """One way to run the job."""

    label: str
    estimate: Estimate | None = None
    """None only where a guideline cannot be met."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """What `--vary` set for this row."""
    usd_ratio: Spread | None = None
    """Of the whole job, trial by trial, over the first row."""
    seconds_ratio: Spread | None = None
    workflow_name: str | None = None
    """Which workflow it is, where several are compared."""

    def priced(self, estimate: Estimate, *, first: Estimate) -> Self:
        """Return the row with its forecast, set against that of the first row."""
        usd_ratio, seconds_ratio = ratios(estimate, first)
        return replace(self, estimate=estimate, usd_ratio=usd_ratio, seconds_ratio=seconds_ratio)

    def to_json(self) -> dict[str, Any]:
        """Return the row's own fields, followed by its estimate's."""
        names = [own.name for own in fields(self) if own.name not in ("estimate", "workflow_name")]
        answer = attributes_as_json(self, *names)
        if self.estimate is None:
            return answer | {"usd": None, "seconds": None, "agents": None}
        return answer | self.estimate.to_json()


@dataclass(frozen=True, kw_only=True)
class GuidelineRow(Row):
    """One way to meet one guideline, or the workflow as written."""

    guideline: str | None
    """None for the workflow as written."""
    way: str
    fits: bool
    work_share: float | None = None
    usd_per_item: float | None = None
    reason: str
    """What was changed, or why it cannot fit."""


class Saving(Enum):
    """Whether batching saves money, however fast a batch's cost turns out to grow with its items."""

    SURE = auto()
    OPEN = auto()
    NONE = auto()


@dataclass(frozen=True, kw_only=True)
class BestBatching:
    """The guideline that does the same work for least, against the workflow as written."""

    guideline: str
    saving: Saving
    usd_ratio: Spread
    """Over the workflow as written, trial by trial."""
    seconds_ratio: float | None
    """None where the workflow as written is cut short too often for its time to be a measure."""


@dataclass(frozen=True, kw_only=True)
class GuidelineFindings:
    """The findings about the rows of `--guidelines`."""

    agents: float
    """Of the whole job as written, in the median run."""
    met: tuple[str, ...]
    """The guidelines that it fits as written."""
    batching: BestBatching | None
    capping: GuidelineRow | None
    """The row that leaves least work out."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Several ways to run a job, and what they show."""

    name: str
    rows: tuple[Row, ...]
    findings: Ranking | GuidelineFindings
    verdict_sentences: tuple[str, ...]
    """The findings in words, the main one first."""
    notes: tuple[str, ...] = ()
    varied: tuple[str, ...] = ()
    """The keys of `--vary`."""

    @property
    def verdict(self) -> str:
        """Return the findings as a paragraph."""
        return " ".join(self.verdict_sentences)

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim compare --json` prints."""
        rows = [row.to_json() for row in self.rows]
        answer = {"name": self.name, "rows": rows, "verdict": self.verdict, "notes": list(self.notes)}
        if isinstance(self.findings, Ranking):
            for key, win in (("cheapest", self.findings.cheapest), ("fastest", self.findings.fastest)):
                answer[key] = [win.winner, *win.tied] if win else []
        return answer


def row_label(workflow_name: str | None, values: Mapping[str, Any]) -> str:
    """Return a label such as `audit model=opus files=5`."""
    words = [f"{key}={written(value)}" for key, value in values.items()]
    if workflow_name is not None:
        words.insert(0, workflow_name)
    return " ".join(words)


def written(value: Any) -> str:
    """Return a value as `--set` takes it: `{rpm: 4}`, `true`."""
    if isinstance(value, Mapping):
        entries = ", ".join(f"{key}: {written(entry)}" for key, entry in value.items())
        return "{" + entries + "}"
    if isinstance(value, list | tuple):
        entries = ", ".join(written(entry) for entry in value)
        return f"[{entries}]"
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def compare(study: Study, workflows: Sequence[Workflow], vary: Mapping[str, Sequence[Any]]) -> Comparison:
    """Return the comparison of each workflow under every combination of the values in `vary`."""
    count = len(workflows) * prod(len(values) for values in vary.values())
    least_rows = 1 if vary else 2
    if not least_rows <= count <= MAX_ROWS:
        remedy = "Give a second file, `--vary KEY=A,B` or `--guidelines`."
        if count > MAX_ROWS:
            remedy = "Vary fewer values."
        raise InputError(f"a comparison has 2 to {MAX_ROWS} rows, and this has {count:,}. {remedy}")

    names = _distinct_names(workflows)
    rows = []
    varied = []
    for name, workflow in zip(names, workflows, strict=True):
        shown_name = name if len(workflows) > 1 else None
        for combination in product(*vary.values()):
            values = dict(zip(vary, combination, strict=True))
            rows.append(Row(label=row_label(shown_name, values), values=values, workflow_name=shown_name))
            varied.append(workflow.with_values(values))
    estimates = estimate_each(study, varied)
    rows = [row.priced(own, first=estimates[0]) for row, own in zip(rows, estimates, strict=True)]

    ranking = rank([row.label for row in rows], estimates, is_one_workflow=len(workflows) == 1)
    differences = unmodelled_differences(varied)
    notes = [difference.value for difference in differences]
    if not differences:  # or their notes say more exactly why the rows are alike
        notes += _idle_keys(rows)
    if Unmodelled.MODEL in differences and not spelled("model", vary):
        # The files may start on different models, as when only a script takes Claude Code's settings.
        models = [units.model(chosen_model(own.settings.model, own.settings).id) for own in workflows]
        if len(set(models)) > 1:
            notes.append(
                f"The sessions' models differ: {units.listed(models)}, in the order of the files. "
                "`--set model=NAME` gives them all one."
            )
    items = [typical_items(estimate) for estimate in estimates]
    if len(workflows) > 1 and 0 < min(items) < max(items) * _ALIKE_SHARE:  # files are ranked on their totals
        fewest, most = units.count(min(items)), units.count(max(items))
        notes.append(f"The rows take from {fewest} to {most} items, so a cheaper one may only do less.")
    notes += dict.fromkeys(about_prices(estimates))
    return Comparison(
        name=units.listed(names),
        rows=tuple(rows),
        findings=ranking,
        verdict_sentences=verdict_sentences(ranking, differences),
        notes=tuple(notes),
        varied=tuple(vary),
    )


def _distinct_names(workflows: Sequence[Workflow]) -> list[str]:
    """Return the shortest names that tell the workflows apart."""
    names = [workflow.name for workflow in workflows]
    if len(set(names)) == len(workflows):
        return names
    origins = [workflow.origin for workflow in workflows]
    if len(set(origins)) == len(workflows):
        return origins
    return [f"{name} {number}" for number, name in enumerate(names, 1)]


def about_prices(estimates: Sequence[Estimate]) -> Iterator[str]:
    """Yield the notes on what the rows' dollars leave out and rest on. No row shows its own warnings."""
    workflows = [estimate.workflow for estimate in estimates]
    if any(unpriced_calls(estimate) for estimate in estimates):
        yield "Some calls have no price, and are in no figure. `wfsim estimate` names them."
    open_keys = [f"`{size.key}`" for workflow in workflows for size in workflow.sizes if size.is_open_ended]
    if open_keys:
        names = units.listed(list(dict.fromkeys(open_keys)), _MOST_NAMED)
        yield f"Nothing limits {names}, so the figures rest on a guess of the size. Give it with `--set`."
    if any(workflow.settings.advisor_model for workflow in workflows):
        yield "The figures leave out the advisor. `wfsim estimate` says what it may add."

    for estimate, workflow in zip(estimates, workflows, strict=True):
        yield from (own.message for own in estimate.warnings if own.code in _WARNINGS_OF_A_WRONG_PRICE)
        if not any(warning.code == "other_pilot" for warning in estimate.warnings):  # which names the pilot
            yield from (
                f"The pilot is {own.value}." for own in workflow.added_assumptions if own.key == "pilot"
            )
        if workflow.earlier_runs:
            yield f"Learnt from {units.counted(len(workflow.earlier_runs), 'earlier run')}."

    if any(estimate.cap and estimate.cap.chance for estimate in estimates):
        yield "A run that the plugin's cap stops counts as not finishing, though a resume would finish it."
    if all("prices" in workflow.settings.model_fields_set for workflow in workflows):
        yield "Dollars are at your rates, not at list prices."


def _idle_keys(rows: Sequence[Row]) -> Iterator[str]:
    """Yield a note for each varied key that moves no figure. Its rows tie, but not because the choice is harmless."""
    for key in rows[0].values:
        by_other_values: dict[str, dict[str, Estimate]] = defaultdict(dict)
        for row in rows:
            others = {other: value for other, value in row.values.items() if other != key}
            if row.estimate:
                by_other_values[row_label(row.workflow_name, others)][row.label] = row.estimate
        groups = [list(group.values()) for group in by_other_values.values() if len(group) > 1]
        if groups and all(_are_the_same(group) for group in groups):
            yield f"`{key}` changes nothing here: it is not reached, or another value overrules it."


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
