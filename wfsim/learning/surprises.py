"""The lengths that a run's real results have changed from what its launch assumed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

from wfsim.learning.results import Surprise
from wfsim.learning.standing import Standing
from wfsim.model.run import Run
from wfsim.script.discover.inputs import ScriptInput
from wfsim.script.prompts.nouns import words_of
from wfsim.script.script import Script

_LEAST_ANSWERS_FOR_A_MEAN = 3
_NAMES_OF_TEXT = ("answer", "lines", "json")
"""Those of a list that is read from an answer in free text."""


def surprises_in(
    launched: Script, standing: Standing, run: Run, stage_agents: Mapping[str, float]
) -> tuple[Surprise, ...]:
    """Return the lengths that lie outside their assumed ranges, the one that moves most agents first.

    `stage_agents` are the typical agents of each stage at the run's end.
    """
    found = []
    for one in launched.sizes:
        assert isinstance(one, ScriptInput)
        results = [
            run.calls[call].result
            for call, place in standing.places.items()
            if standing.workflow.stages[place.stage].name == one.stage and run.calls[call].result is not None
        ]
        actual = _mean_length(one, results, stage_agents)
        assumed = one.quantity
        if one.stage is None or actual is None or assumed.low <= actual <= assumed.high:
            continue
        noun = "items" if one.name in _NAMES_OF_TEXT else " ".join(words_of(one.name))
        surprise = Surprise(
            one.stage, one.key, noun, round(actual, 1), round(assumed.median, 1), one.is_per_agent
        )
        agents_per_entry = sum(one.effect.values()) / max(assumed.high - assumed.low, 1)
        found.append((agents_per_entry * (actual - assumed.median), surprise))
    return tuple(surprise for _, surprise in sorted(found, key=lambda pair: -pair[0]))


def _mean_length(one: ScriptInput, results: list[Any], stage_agents: Mapping[str, float]) -> float | None:
    """Return the length that an input has in these results. None if they are too few to tell."""
    if not results or one.is_per_item or (one.is_per_agent and len(results) < _LEAST_ANSWERS_FOR_A_MEAN):
        return None
    if lengths := list(_lengths(results, one.name)):
        return fmean(lengths)
    if one.follower and not one.is_per_agent:  # the script has made the list itself, as from lines of text
        return round(stage_agents.get(one.follower, 0) / one.agents_per_item)
    return None


def _lengths(value: Any, name: str) -> Iterator[float]:
    """Yield the length of each list, or each count, that has this name anywhere in a result."""
    if isinstance(value, list):
        for entry in value:
            yield from _lengths(entry, name)
    elif isinstance(value, dict):
        for field, part in value.items():
            if field == name and type(part) in (list, int):
                yield len(part) if isinstance(part, list) else part
            else:
                yield from _lengths(part, name)
