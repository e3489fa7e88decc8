"""Several ways to run a job, side by side on the same luck."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np

from wfsim.forecast.estimate import Estimate, estimate_each, plain
from wfsim.forecast.spread import Spread
from wfsim.forecast.trials import Study
from wfsim.model import units
from wfsim.model.arrays import Floats
from wfsim.model.errors import InputError, Problem
from wfsim.model.workflow import Workflow

MAX_ROWS = 200
NEGLIGIBLE = 0.03


@dataclass(frozen=True, kw_only=True)
class Row:
    label: str
    estimate: Estimate | None
    """None only where a guideline cannot be met."""
    values: Mapping[str, Any]
    """What `--vary` set for this row."""
    usd_ratio: Spread | None
    """Trial by trial, over the first row."""
    seconds_ratio: Spread | None

    def to_json(self) -> dict[str, Any]:
        own = {key: plain(value) for key, value in vars(self).items() if key != "estimate"}
        return {
            **own,
            **(self.estimate.to_json() if self.estimate else dict.fromkeys(("usd", "seconds", "agents"))),
        }


@dataclass(frozen=True)
class Comparison:
    name: str
    rows: tuple[Row, ...]
    verdict: str
    notes: tuple[str, ...] = ()
    varied: tuple[str, ...] = ()
    """The keys of `--vary`."""

    def to_json(self) -> dict[str, Any]:
        rows = [row.to_json() for row in self.rows]
        return {"name": self.name, "rows": rows, "verdict": self.verdict, "notes": list(self.notes)}


def compare(study: Study, workflows: Sequence[Workflow], vary: Mapping[str, Sequence[Any]]) -> Comparison:
    size = len(workflows) * prod(len(values) for values in vary.values())
    if not 2 <= size <= MAX_ROWS:
        remedy = (
            "Give a second file, `--vary KEY=A,B` or `--guidelines`." if size < 2 else "Vary fewer values."
        )
        raise InputError(Problem(f"a comparison has 2 to {MAX_ROWS} rows, and this has {size:,}. {remedy}"))
    names = [workflow.name for workflow in workflows]
    names = names if len(set(names)) == len(names) else [workflow.origin for workflow in workflows]
    grid = [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]
    cells = [
        (name, workflow, values) for name, workflow in zip(names, workflows, strict=True) for values in grid
    ]
    estimates = estimate_each(study, [workflow.with_values(values) for _, workflow, values in cells])
    rows = tuple(
        Row(
            label=" ".join(
                [name] * (len(workflows) > 1) + [f"{key}={value}" for key, value in values.items()]
            ),
            estimate=estimate,
            values=values,
            usd_ratio=paired(estimate.outcomes.usd, estimates[0].outcomes.usd),
            seconds_ratio=paired(estimate.outcomes.seconds, estimates[0].outcomes.seconds),
        )
        for (name, _, values), estimate in zip(cells, estimates, strict=True)
    )
    labelled = [(row.label, estimate) for row, estimate in zip(rows, estimates, strict=True)]
    notes = _notes(estimates)
    title = names[0] if len(names) == 1 else units.listed(names)
    return Comparison(title, rows, _verdict(labelled), tuple(notes.values()), tuple(vary))


def paired(values: Floats, reference: Floats) -> Spread | None:
    comparable = reference > 0
    return Spread.of(values[comparable] / reference[comparable]) if comparable.any() else None


def _verdict(rows: list[tuple[str, Estimate]]) -> str:
    """A run that a limit cuts short is cheap for the wrong reason, so it cannot win."""
    surest = max(estimate.chance.finishes for _, estimate in rows)
    sound = [row for row in rows if row[1].chance.finishes >= min(surest, 0.95) - 0.05]
    sentences = []
    if len(sound) > 1:
        cost, time = (
            _contrast(sound, "usd", "is cheapest", "cost"),
            _contrast(sound, "seconds", "is fastest", "time"),
        )
        efforts = {
            (e.workflow.settings.effort, *(s.options.effort for s in e.workflow.stages)) for _, e in sound
        }
        if not cost and not time and len(efforts) > 1:
            return "These rows differ in effort, which is not modelled: higher effort costs more. Run a pilot of each."
        if not cost and not time:
            sentences.append("The differences in cost and time are negligible.")
        else:
            sentences += [
                cost or "The difference in cost is negligible.",
                time or "The difference in time is negligible.",
            ]
    if surest < 0.5:
        sentences.append("None of them is likely to finish.")
    elif len(sound) < len(rows):
        label, worst = min(rows, key=lambda row: row[1].chance.finishes)
        only = (
            f"Only {sound[0][0]} is likely to finish: "
            if len(sound) == 1
            else "Rows that finish less often are left out: "
        )
        sentences.append(f"{only}{label} finishes in {units.percent(worst.chance.finishes)} of runs.")
    return " ".join(sentences)


def _contrast(rows: list[tuple[str, Estimate]], column: str, wins: str, noun: str) -> str | None:
    """The best row against the first, or against the worst if the first is as good as the best."""
    values = [getattr(estimate.outcomes, column) for _, estimate in rows]
    means = np.array([own.mean() for own in values])
    best = int(np.flatnonzero(means <= means.min() * (1 + NEGLIGIBLE / 3))[0])
    for other in (0, int(means.argmax())):
        ratio = paired(values[best], values[other])
        if ratio and means[best] < means[other] * (1 - NEGLIGIBLE):
            ends = units.ratio(ratio.p10), units.ratio(ratio.p90)
            spread = f" ({ends[0]} to {ends[1]})" if ends[0] != ends[1] else ""
            return (
                f"{rows[best][0]} {wins}, at {units.ratio(ratio.p50)}{spread} the {noun} of {rows[other][0]}."
            )
    return None


def _notes(estimates: Sequence[Estimate]) -> dict[str, str]:
    def differ(of_workflow: Any) -> bool:
        return len({of_workflow(estimate.workflow) for estimate in estimates}) > 1

    notes = {}
    if differ(lambda w: frozenset([w.settings.effort, *(stage.options.effort for stage in w.stages)])):
        notes["effort"] = "Effort is not modelled: higher effort costs more than these rows show."
    if differ(lambda w: frozenset(tariff.model for tariff in w.tariffs)):
        notes["model"] = (
            "A model's quality is not modelled, nor how many more tokens another model would need."
        )
    if differ(lambda w: w.settings.slots) and not estimates[0].workflow.settings.rate_limit:
        notes["slots"] = (
            "No rate limit is assumed. Add `--set rate_limit=start` (or build, scale) to allow for yours."
        )
    return notes
