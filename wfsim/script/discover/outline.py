"""What executing a script many times says of it. Found once, and kept whatever `--set` then changes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wfsim.model.inputs import DEFAULT_DECAY, Source
from wfsim.model.quantity import Quantity, Unit
from wfsim.model.workflow import Assumption, Notice, Sites, Unpriced
from wfsim.notices import about_source
from wfsim.script.discover import gaps
from wfsim.script.discover.attempts import Attempt, Attempts, Fixed, Invocation
from wfsim.script.discover.finder import InputFinder, texts_taken_for_lists
from wfsim.script.discover.inputs import DECAY, SPENT, ScriptInput, named_inputs
from wfsim.script.discover.search import Search
from wfsim.script.discover.stages import Naming, name_stages
from wfsim.script.sandbox.execution import SPENT_PER_AGENT, Execution
from wfsim.script.sandbox.program import Program

_AN_ARG = re.compile(r"args(\.[^.\[\]]+)?")


@dataclass(frozen=True)
class Outline:
    """A script's stages and inputs, and what is missing from them."""

    program: Program
    args: Any
    fixed: Fixed
    """The shapes of inferred args, and the values of unknowns that no input covers."""
    naming: Naming
    inputs: tuple[ScriptInput, ...]
    sites: Sites
    unpriced: tuple[Unpriced, ...]
    inferred: tuple[Assumption, ...]
    """The args that the script needs and that are not sizes."""
    notices: tuple[Notice, ...]
    item_tokens: Mapping[str, float] = field(default_factory=dict)
    """By stage: the size, for each item, of the real files that its prompts name."""
    expected: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By stage: the keys of an Expectation that replace those of its calls."""
    figures: tuple[tuple[Any, str], ...] = ()
    """What is expected of it, as that was written, each with the name of its origin."""


def outline_of(program: Program, invocation: Invocation) -> Outline:
    """Return a script's outline. Raises InputError if it starts no agent, misuses the API or runs away."""
    attempts = Attempts(program, invocation)
    search = Search(attempts)
    best = search.best_path()
    gaps.refuse_useless(search, best.execution)

    finder = InputFinder(search, best)
    steady = finder.steady_origins()
    found = finder.inputs()
    fixed = {**search.settled(best), **steady}
    naming = name_stages(_executions(attempts, best, fixed))
    inputs = [*named_inputs(found, naming), *_inputs_of_loops(found, steady, attempts.program)]

    sites = gaps.sites_of(search)
    untried = finder.untried()
    unpriced = (*gaps.unpriced_in(search, best), *gaps.untried_parts(search, untried, finder.sites_priced()))
    notices = [
        *gaps.unreached_notices(search, unpriced, sites),
        *gaps.trouble_notices(search, best.execution),
    ]
    notices += [about_source.text_arg_as_list(key=key) for key in texts_taken_for_lists(search, best)]
    if untried:
        notices.append(about_source.search_ran_out(untried=[one.name for one in untried]))
    if attempts.is_inferring_args:
        are_defaults = best.fixed["args"] == "absent"
        notices.append(
            about_source.inferred_args(are_defaults=are_defaults, unpriced_args=search.optional_args)
        )
    return Outline(
        program=attempts.program,
        args=invocation.args,
        fixed=fixed,
        naming=naming,
        inputs=tuple(inputs),
        sites=sites,
        unpriced=unpriced,
        inferred=tuple(_inferred_args(best)),
        notices=tuple(notices),
    )


def _executions(attempts: Attempts, best: Attempt, fixed: Fixed) -> list[Execution]:
    """Return the executions from which stages are named, the most telling first."""
    executions = [best.execution]

    # Forcing a condition can lead to calls that no real run makes, so it counts only for the sites that it adds.
    sites_seen = set(best.execution.sites)
    for attempt in sorted(attempts.all, key=lambda one: not fixed.keys() >= set(one.forced)):
        is_plain = fixed.keys() >= set(attempt.forced)
        if is_plain or not attempt.execution.sites <= sites_seen:
            executions.append(attempt.execution)
            sites_seen |= attempt.execution.sites
    return executions


def _inputs_of_loops(inputs: Sequence[ScriptInput], steady: Fixed, program: Program) -> Iterator[ScriptInput]:
    """Yield the inputs that decide when loops end: how lists shrink, and how the budget is used up."""
    in_loops = [one for one in inputs if one.repeats and one.is_length and one.quantity.high]
    if any(f"steady {one.origin}" not in steady for one in in_loops):
        yield ScriptInput(DECAY, Quantity(DEFAULT_DECAY, DEFAULT_DECAY, Unit.SHARE), Source.GUESS, effect={})
    if any(source.analysis.tests_spending for source in program.sources):
        spent = Quantity(SPENT_PER_AGENT, SPENT_PER_AGENT, Unit.TOKENS)
        yield ScriptInput(SPENT, spent, Source.GUESS, effect={})


def _inferred_args(best: Attempt) -> Iterator[Assumption]:
    """Yield the args that were made up and that are not sizes."""
    unknowns = best.execution.unknowns
    for key, shape in best.fixed.items():
        if key not in unknowns or unknowns[key].kind != "shape" or not _AN_ARG.fullmatch(key):
            continue
        if isinstance(shape, dict):
            yield Assumption(key, json.dumps(shape["value"]), Source.INFERRED.value)
        elif shape == "text":
            yield Assumption(key, _text_of_arg(best, key), Source.INFERRED.value)
        elif shape == "thing" and key != "args":
            yield Assumption(key, "an object", Source.INFERRED.value)


def _text_of_arg(best: Attempt, arg: str) -> str:
    """Return the value that a made-up arg was found to stand for, or else say that it is any text."""
    for key, unknown in best.execution.unknowns.items():
        if unknown.kind == "match" and key.startswith(f"{arg} is "):
            value = unknown.options[best.fixed.get(key, unknown.usual)]
            if value is not None:
                return json.dumps(value)
    return "some text"
