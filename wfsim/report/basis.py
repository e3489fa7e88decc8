"""What a forecast rests on, in a few lines: what is guessed, and what real runs and real files have shown."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from wfsim.forecast.assumptions import BATCHING, NOT_COUNTED, estimated_stages, stages_sized_by_role
from wfsim.forecast.results import Estimate
from wfsim.model import units
from wfsim.model.inputs import Assumption
from wfsim.model.quantity import SOURCE_START
from wfsim.model.workflow import Workflow
from wfsim.report.blocks import PAGE, TEXT, Block, Column, Facts, Priority, Section, Table, Text
from wfsim.report.headline import headline_input, prices_used
from wfsim.report.text import clipped

_MOST_NAMES = 3


class Ground(NamedTuple):
    """One kind of evidence, and what the forecast takes from it."""

    heading: str
    parts: list[str]
    """The one that matters most is first."""


def footing(estimate: Estimate) -> list[Block]:
    """Return what is known and what is guessed, and then every assumption."""
    blocks: list[Block] = []
    for heading, parts in basis(estimate):
        shorter = Facts(heading, parts, most_lines=1)
        blocks.append(Facts(heading, parts, most_lines=2, priority=Priority.HIGH, shorter=shorter))
    if stated := _given(estimate):
        blocks.append(Facts("Stated", stated, most_lines=1, priority=Priority.LOW))
    blocks.append(Text(f"API usage at {prices_used(estimate.workflow)}.", lead="Dollars", only=PAGE))
    blocks.append(Section("Every assumption", list(_assumptions(estimate)), is_folded=True))
    blocks.append(Text(f"Not counted: {NOT_COUNTED}.", "aside", priority=Priority.DETAIL))
    return blocks


def _assumptions(estimate: Estimate) -> Iterator[Block]:
    """Yield all that is assumed but the roles, which the table of stages has."""
    entries = [entry for entry in estimate.assumptions if entry.source != "role"]
    columns = [
        Column("assumed", [entry.key for entry in entries], width=40),
        Column("value (source)", [f"{entry.value} ({entry.source})".strip() for entry in entries], only=TEXT),
        Column("value", [entry.value for entry in entries], only=PAGE),
        Column("source", [entry.source for entry in entries], only=PAGE),
    ]
    yield Table(columns, kind="assumptions", priority=Priority.DETAIL)
    if unmeasured := stages_sized_by_role(estimate.workflow):
        who = units.listed([clipped(name, 22) for name in unmeasured])
        sentence = f"Tokens of {who} come from roles, not from your repository."
        yield Text(sentence, "aside", priority=Priority.DETAIL)


def basis(estimate: Estimate) -> list[Ground]:
    """Return each kind of evidence that is in use. What the user has said, and settings, are not among them."""
    counted = [entry for entry in estimate.assumptions if entry.source.startswith(SOURCE_START)]
    grounds = [
        Ground("Counted", [f"{_stated(estimate, entry)}, from the {entry.source}" for entry in counted]),
        Ground("Pilot", _piloted(estimate)),
        Ground("History", _recalled(estimate)),
        Ground("Expected", _expected(estimate)),
        Ground("Read", _read(estimate)),
        Ground("Guessed", _guessed(estimate)),
    ]
    return [ground for ground in grounds if ground.parts]


def _given(estimate: Estimate) -> list[str]:
    """Return an organisation's prices, and the sizes that the source or the user states beyond the headline's."""
    stated = _from(estimate, "yours", "script")
    sizes = [entry for entry in stated if _is_news(entry, estimate.workflow)]
    others = [entry for entry in estimate.assumptions if entry.source not in ("default", "yours")]
    managed_prices = [entry for entry in others if entry.key == "prices"]
    parts = [_stated(estimate, entry) for entry in (*managed_prices, *sizes)]
    if parts:
        parts[0] = f"by a file or flag: {parts[0]}"
    return parts


def _is_news(stated: Assumption, workflow: Workflow) -> bool:
    """Return whether a stated value is more than a setting that the user gave, or the size in the headline."""
    if stated.source != "yours":
        return True
    is_setting = stated.key in workflow.settings.model_fields_set
    return not is_setting and stated.key != headline_input(workflow)


def _read(estimate: Estimate) -> list[str]:
    """Return the lengths that were read from prose, each with its words."""
    words = {size.key: size.hint.words for size in estimate.workflow.sizes if size.hint}
    read = _from(estimate, "prompt")
    return [f'{_stated(estimate, entry)}, from the words "{words[entry.key]}"' for entry in read]


def _expected(estimate: Estimate) -> list[str]:
    """Return the lengths and shares that are estimates, and the stages whose size is one."""
    workflow = estimate.workflow
    expected = _from(estimate, "expected")
    parts = [_stated(estimate, entry) for entry in expected if entry.key in workflow.inputs]
    stages = [stage.name for stage in estimated_stages(workflow) if stage.options.expect.sets_size]
    if stages:
        who = "each agent" if len(stages) == len(workflow.stages) else units.listed(stages, _MOST_NAMES)
        parts.insert(1, f"the work of {who}")
    return parts


def _piloted(estimate: Estimate) -> list[str]:
    facts = _from(estimate, "pilot")
    runs = [fact.value for fact in facts if fact.key == "pilot"]
    return [*runs, *_learnt(estimate, facts)]


def _recalled(estimate: Estimate) -> list[str]:
    facts = _from(estimate, "history")
    if not facts:
        return []
    runs = units.counted(len(estimate.workflow.earlier_runs), "earlier run")
    names = [fact.value for fact in facts if fact.key == "earlier runs"]
    return [runs, *_learnt(estimate, facts), *names]


def _learnt(estimate: Estimate, facts: list[Assumption]) -> list[str]:
    """Return the lists whose length real runs gave, and the stages whose agents they measured."""
    workflow = estimate.workflow
    lengths = {key: one.quantity for key, one in workflow.inputs.items()}
    parts = [_length(estimate, fact.key, str(lengths[fact.key])) for fact in facts if fact.key in lengths]
    stages = [fact.key for fact in facts if fact.key in workflow.measured]
    if stages:
        parts.append(f"the tokens of {units.listed(stages, _MOST_NAMES)}")
    return parts


def _guessed(estimate: Estimate) -> list[str]:
    workflow = estimate.workflow
    guesses = _from(estimate, "guess", "inferred", "published ratios")
    other_args = [
        entry for entry in guesses if entry.source == "inferred" and entry.key not in workflow.inputs
    ]
    parts = [_stated(estimate, entry) for entry in guesses if entry not in other_args]

    # Where the user has said what /workflows showed, the role gives only the mix of tokens.
    shown = {stage.name for stage in workflow.stages if stage.options.usage.displayed_tokens}
    running = {stage.name for stage in estimate.stages if stage.agents.mean}
    by_role = [name for name in stages_sized_by_role(workflow) if name in running - shown]
    if by_role:
        who = "each agent" if len(by_role) == len(running) else units.listed(by_role, _MOST_NAMES)
        # This is the largest doubt of most forecasts, so only the main size comes before it.
        parts.insert(1, f"the tokens of {who}, from other people's runs")
    if other_args:
        parts.append(units.listed([entry.key for entry in other_args], _MOST_NAMES))
    return parts


def _from(estimate: Estimate, *sources: str) -> list[Assumption]:
    return [entry for entry in estimate.assumptions if entry.source in sources]


def _stated(estimate: Estimate, entry: Assumption) -> str:
    if entry.key == BATCHING:
        return entry.value
    return _length(estimate, entry.key, entry.value)


def _length(estimate: Estimate, key: str, value: str) -> str:
    """Return `key = value`, with `per agent` if it is a list that each of several agents returns."""
    wide_stages = {stage.name for stage in estimate.stages if stage.agents.p90 > 1}
    if any(entry.key == key and entry.stage in wide_stages for entry in estimate.workflow.yields):
        return f"{key} = {value} per agent"
    return f"{key} = {value}"
