"""What fits a budget, 9 times in 10: the workflow as it is written, or an edit of it, and how large an input can be."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from wfsim.forecast.budget import Budget, stand_in_size
from wfsim.forecast.edits import Edit, Editable, dials_of, edits_within
from wfsim.forecast.estimate import estimate_each
from wfsim.forecast.results import LIKELY, Estimate
from wfsim.forecast.sizes import MOST_ITEMS, curve_along, largest
from wfsim.forecast.trials import Study
from wfsim.model.errors import InputError, unknown
from wfsim.model.fields import spelled
from wfsim.model.inputs import Input, Source
from wfsim.model.serialise import as_json, attributes_as_json
from wfsim.model.workflow import Workflow
from wfsim.script.overrides import Constants
from wfsim.script.script import Script

_SLACK = 0.02
"""A large size is found to within this share, which is less than another seed would move it."""
_LONG_LIST = 10_000
"""If a list longer than this starts no more agents, its length is taken not to matter."""
_EXECUTIONS_OF_AN_EDIT = 13
_QUICK_TRIALS = (128, 256, 512)
_AGENTS_IN_QUICK_TRIALS = 25_000
_CLOSE_CALL = 0.05
"""A chance this near to 9 in 10 is judged on as many trials as an estimate has."""


@dataclass(frozen=True)
class Fit:
    """Whether a workflow fits a budget, the edits with which it would, and the largest value of an input that does."""

    budget_usd: float
    fits: bool
    """As it is written, it stays within the budget and finishes, 9 times in 10."""
    as_written: Estimate
    edits: tuple[Edit, ...]
    """Up to three, the least loss of work first. There are none if it fits, or if none is enough."""
    is_input_named: bool
    """The caller has asked about one input, and not about the workflow."""

    input: str | None
    """None for a script that has no size, such as a list of files. So are `value` and `limited_by` then."""
    value: int | None
    """0 if even one item is too many. The estimate is then that of one."""
    chance: float
    """That a run of this size stays within the budget and finishes."""
    limited_by: str | None
    """What stops one more: `budget`, `agent_cap`, `item_cap`, `usage_limit` or `failures`.

    It is `longest_list` if wfsim can simulate no more. It is `nothing` if any size fits: `value` is then a million,
    and the estimate is that of the workflow as it was given.
    """
    estimate: Estimate
    """The forecast at that value."""

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim fit --json` prints."""
        answer = attributes_as_json(self, "budget_usd", "fits")
        job = self.as_written.job
        answer["as_written"] = as_json({"usd": job.spread_usd, "agents": job.spread_agents})
        answer |= attributes_as_json(self, "edits", "input", "value", "chance", "limited_by")
        answer["estimate"] = self.estimate.to_json()
        return answer


def fit(study: Study, workflow: Workflow, budget_usd: float, name: str | None) -> Fit:
    """Return what fits the budget. The input is `name`, or else the size of the job. Raises InputError."""
    if not 0 < budget_usd < math.inf:
        hint = "A shell turns `$50` into `0`: write `--budget 50`."
        raise InputError(f"the budget must be more than 0. {hint}", at="--budget")
    sized = _input_named(workflow, name) if name else _main_input(workflow)
    study.check_room(workflow)

    first = _quick(study, study.planned_agents(workflow, 1)[0])
    chance = Budget(first, budget_usd).chance(workflow)
    if study.may_grow and abs(chance - LIKELY) < _CLOSE_CALL:
        first = study.settled([workflow])
        chance = Budget(first, budget_usd).chance(workflow)
    [as_written] = estimate_each(first, [workflow])
    fits = chance >= LIKELY

    answer = Fit(budget_usd, fits, as_written, (), bool(name), None, None, chance, None, as_written)
    if sized:
        answer = _with_largest(answer, study, sized)
    if not fits:
        answer = replace(answer, edits=_edits(answer, study))
    if not sized or answer.limited_by == "nothing":
        return answer

    # The search, and not the user, is the source of the input's value.
    resized = answer.estimate.workflow
    inputs = {**resized.inputs, sized.key: replace(resized.inputs[sized.key], source=Source.FIT)}
    return replace(answer, estimate=replace(answer.estimate, workflow=replace(resized, inputs=inputs)))


def _with_largest(answer: Fit, study: Study, written: Input) -> Fit:
    """Return the answer with the largest value of an input that fits, and the forecast at that value."""
    workflow = answer.as_written.workflow
    key = written.key
    sizes = range(1, MOST_ITEMS + 1)
    start = round(written.quantity.median)
    if written.quantity.is_exact and start in sizes and not answer.fits:
        sizes = range(1, start)

    curve = curve_along(workflow, key)
    rough_curve = curve if workflow.coarse() is workflow else curve_along(workflow.coarse(), key)
    rough = Budget(study, answer.budget_usd).roughly(rough_curve, sizes, start)
    if rough.size < MOST_ITEMS:  # only near a limit does it take more trials to be steady
        near = max(rough.size, 1)
        study = study.settled([rough_curve(near)], stand_ins=[curve(stand_in_size(near))])
    study = replace(study, may_grow=False)

    budget = Budget(study, answer.budget_usd)
    value = budget.exactly(curve, sizes, rough, _SLACK)
    if written.quantity.is_exact and answer.fits and value < start <= value * (1 + _SLACK):
        value = start
    fitting = curve(max(value, 1))
    answer = replace(answer, input=key, chance=budget.chance(fitting))
    if value < MOST_ITEMS:
        more = 1 if fitting.is_exact else 1 + int(2 * _SLACK * value)
        limited_by = budget.main_cause(fitting, curve(value + more))
    elif fitting.inputs[key].is_cut and (
        study.planned_agents(fitting, 1)[0] > study.planned_agents(curve(_LONG_LIST), 1)[0]
    ):
        # It fits only since wfsim cuts its list short, while the job is still growing.
        value = largest(lambda size: not curve(size).inputs[key].is_cut, start=_LONG_LIST)
        limited_by = "longest_list"
    else:
        return replace(answer, value=value, limited_by="nothing")
    [estimate] = estimate_each(study, [curve(max(value, 1))])
    return replace(answer, value=value, limited_by=limited_by, estimate=estimate)


def _edits(answer: Fit, study: Study) -> tuple[Edit, ...]:
    """Return the edits of a workflow that does not fit. One that lowers the input lowers it to the value found."""
    workflow = answer.as_written.workflow
    key = answer.input
    known = {}
    for dial in dials_of(workflow):
        if dial.key == key and answer.value and answer.value <= dial.most:
            searched = Editable(replace(study, trials=answer.estimate.trials), workflow)
            known[dial.key] = searched.edit(answer.estimate.workflow, [dial.change(answer.value)])

    job = answer.as_written.job
    study = _quick(study, job.spread_agents.p50 * min(answer.budget_usd / max(job.spread_usd.p90, 1e-9), 1))
    if key and key in workflow.inputs and workflow.inputs[key].is_open_ended:
        # A cut is a promise only if it is priced with as many items as it lets through.
        workflow = workflow.with_values({key: round(workflow.inputs[key].quantity.high)})
    priced = workflow
    if isinstance(workflow, Script) and workflow.pool.size > _EXECUTIONS_OF_AN_EDIT:
        priced = workflow.with_executions(_EXECUTIONS_OF_AN_EDIT)
    return edits_within(Editable(study, priced, rough=workflow.coarse()), answer.budget_usd, known)


def _quick(study: Study, agents: float) -> Study:
    """Return the study with fewer trials the more agents each has, unless their number was given."""
    if not study.may_grow:
        return study
    affordable = [trials for trials in _QUICK_TRIALS if trials * agents <= _AGENTS_IN_QUICK_TRIALS]
    return replace(study, trials=max(affordable, default=_QUICK_TRIALS[0]), may_grow=False)


def _main_input(workflow: Workflow) -> Input | None:
    """Return the size of the job: a scenario's first count, or a script's dearest arg or single list."""
    counts = _counts(workflow)
    if isinstance(workflow, Script):
        sizes = {one.key for one in workflow.pool.inputs}
        counts = [one for one in counts if one.key in sizes and not one.is_per_agent]
    return next(iter(counts), None)


def _counts(workflow: Workflow) -> list[Input]:
    return [one for one in workflow.inputs.values() if one.is_named and one.is_length]


def _input_named(workflow: Workflow, asked: str) -> Input:
    """Return the input that was asked for. Raises InputError."""
    asked = asked.removeprefix("inputs.")
    if isinstance(workflow, Script) and (constant := Constants(workflow.reading.outline).named(asked)):
        _refuse_unless_more_is_dearer(workflow, constant)
        return constant

    counts = {one.key: one for one in (*_counts(workflow), *workflow.constants)}
    if not counts:
        message = (
            "there is no input to fit. Name the size under `inputs`, as in `inputs: {files: 100}`, "
            "and use it in a step."
        )
        if workflow.sites:
            message = (
                "nothing in this script's size depends on a list, an arg or a constant. Leave out --input."
            )
        raise InputError(message, at=workflow.origin)
    found = spelled(asked, counts) or spelled(f"args.{asked}", counts)
    if found:
        return counts[found]
    other = spelled(asked, [key for key, one in workflow.inputs.items() if one.is_named])
    if other:
        raise InputError(f"`{other}` is not a number of items. Try `{next(iter(counts))}`.", at="--input")
    raise InputError(str(unknown("input", asked, counts)), at="--input")


def _refuse_unless_more_is_dearer(script: Script, constant: Input) -> None:
    """Raise InputError for a constant that has no largest value to find, such as a threshold or the size of a batch."""
    name = constant.key.removeprefix("const.")
    value = round(constant.quantity.low)
    fewer, more = (
        len(script.edited(name, size).pool.layout(0).stage) for size in (max(value // 2, 1), 2 * value + 1)
    )
    if constant.is_per_agent or more < fewer:
        remedy = f"Try a few values with `wfsim compare` and --vary {constant.key}=A,B,C"
        raise InputError(f"`{name}` is not an amount of work. {remedy}", at="--input")
