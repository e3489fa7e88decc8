"""What executing a script many times says of it, and what the forecast then leaves out and why.

It is found once, and kept whatever `--set` changes.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from wfsim.model import units
from wfsim.model.errors import InputError, Problem
from wfsim.model.inputs import DEFAULT_DECAY, Assumption, Source
from wfsim.model.naming import stem_of
from wfsim.model.notice import Notice
from wfsim.model.quantity import Quantity, Unit
from wfsim.model.workflow import Cause, Sites, Unpriced
from wfsim.notices import about_source
from wfsim.script.discover.attempts import Attempt, Attempts, Fixed, Invocation
from wfsim.script.discover.finder import InputFinder, texts_taken_for_lists
from wfsim.script.discover.inputs import DECAY, SPENT, ScriptInput, named_inputs
from wfsim.script.discover.search import Search
from wfsim.script.discover.stages import Naming, name_stages
from wfsim.script.sandbox.execution import MADE_UP, SPENT_PER_AGENT, Ending, Execution, Unknown, sites_on
from wfsim.script.sandbox.program import Program
from wfsim.script.syntax.sites import Site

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
    _refuse_useless(search, best.execution)

    finder = InputFinder(search, best)
    steady = finder.steady_origins()
    found = finder.inputs()
    fixed = {**search.settled(best), **steady}
    naming = name_stages(_executions(attempts, best, fixed))
    inputs = [*named_inputs(found, naming), *_inputs_of_loops(found, steady, attempts.program)]

    sites = _sites_of(search)
    untried = finder.untried()
    unpriced = (*_unpriced_in(search, best), *_untried_parts(search, untried, finder.sites_priced()))
    notices = [
        *_unreached_notices(search, unpriced, sites),
        *_trouble_notices(search, best.execution),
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


# What the forecast leaves out: the calls that have no price, and the warnings that tell of them.


def _sites_of(search: Search) -> Sites:
    """Return how many sites were reached. One that only passes a call on counts as part of its callers."""
    program = search.attempts.program
    reached = [number for number in search.attempts.reached if not program.sites[number].is_step]
    missed = _telling(search, program.counted_sites - search.attempts.reached)
    return Sites(len(reached), len(reached) + len(missed))


def _unpriced_in(search: Search, best: Attempt) -> Iterator[Unpriced]:
    """Yield the calls whose agents the forecast leaves out."""
    attempts = search.attempts
    program = attempts.program
    for key in sorted(attempts.missing_children):
        yield Unpriced(Cause.MISSING_WORKFLOW, program.main.name, None, name=key.partition(" ")[2])

    switched_off = search.forcing.switched_off()
    has_thrown = bool(_throws_in(best.execution))
    with_these_args = {
        site for one in attempts.all if _has_args_of(one, best, search) for site in one.execution.sites
    }
    optional = search.optional_sites - with_these_args
    for site in _telling(search, (program.counted_sites - attempts.reached) | optional):
        if site.number in optional:
            cause = Cause.NEEDS_ARGS
        elif site.number in switched_off:
            cause = Cause.SWITCHED_OFF
        elif has_thrown:
            cause = Cause.THROWS
        else:
            cause = Cause.UNREACHED
        yield _unpriced_at(search, site, cause)


def _untried_parts(search: Search, untried: Sequence[Unknown], sites_priced: set[int]) -> list[Unpriced]:
    """Return what a forecast leaves out because the search ran out.

    That is each untried list or number, at the call that answers it. An untried choice keeps the value that led
    furthest, so what it leaves out is the sites that only other paths come to.
    """
    if not untried:
        return []
    program = search.attempts.program
    parts = []
    for unknown in untried:
        if unknown.kind in ("list", "number"):
            path = sites_on(unknown.origin)
            file = program.source_of(path[0]).name if path else program.main.name
            line = program.sites[path[0]].line if path else None
            parts.append(Unpriced(Cause.UNTRIED, file, line, name=unknown.name))

    ordinary = {site for one in search.attempts.all if not one.has_mishap for site in one.execution.sites}
    elsewhere = ordinary - sites_priced - search.optional_sites
    parts += [_unpriced_at(search, site, Cause.UNTRIED) for site in _telling(search, elsewhere)]
    return list(dict.fromkeys(parts))


def _unpriced_at(search: Search, site: Site, cause: Cause) -> Unpriced:
    file = search.attempts.program.source_of(site.number).name
    return Unpriced(cause, file, site.line, name=stem_of(site.label) or None)


def _throws_in(execution: Execution) -> list[Ending]:
    """Return the throws that may have kept an execution from going on: at its end, and in its fan-outs.

    The client's limits, and what it refuses, are reported as such.
    """
    refused = {message for message, _ in execution.refusals}
    throws = list(execution.throws)
    ending = execution.ending
    if ending and ending.error and not ending.error.startswith("Workflow"):
        throws.insert(0, ending)
    return [thrown for thrown in throws if thrown.message not in refused]


def _telling(search: Search, numbers: frozenset[int] | set[int]) -> list[Site]:
    """Return these sites in order, but for a helper's only one where its callers are among them and say more."""
    sites = [search.attempts.program.sites[number] for number in sorted(numbers)]
    return [
        site for site in sites if not (site.is_step and numbers.intersection(site.callers) - {site.number})
    ]


def _has_args_of(attempt: Attempt, best: Attempt, search: Search) -> bool:
    """Return whether an attempt has no inferred arg that the best one leaves out."""
    if any(attempt.fixed.get(key, "absent") != "absent" for key in search.optional_args):
        return False
    extra_keys = set(attempt.forced) - set(best.forced)
    return all(search.forcing.is_about_answers(key) for key in extra_keys)


def _refuse_useless(search: Search, best: Execution) -> None:
    """Raise InputError if a script starts no agent, or if what the client refuses ends it."""
    for message, position in best.refusals:
        if not best.calls or (best.ending and best.ending.message == message):
            raise InputError(search.attempts.program.problem(message, position))
    if not best.calls:
        raise InputError(_no_agent(search))


def _unreached_notices(search: Search, unpriced: Sequence[Unpriced], sites: Sites) -> Iterator[Notice]:
    """Yield a warning for each file that has call sites that are not priced."""
    causes = [Cause.UNREACHED, Cause.THROWS, Cause.SWITCHED_OFF]
    if not search.optional_args:  # otherwise the warning about args names them
        causes.append(Cause.NEEDS_ARGS)
    missed = [one for one in unpriced if one.cause in causes]
    for file in dict.fromkeys(one.file for one in missed):
        own = [one for one in missed if one.file == file]
        may_run = any(one.may_run for one in own)
        lines = [one.line for one in own]
        yield about_source.unreached_sites(file=file, lines=lines, total=sites.total, may_run=may_run)


def _trouble_notices(search: Search, best: Execution) -> Iterator[Notice]:
    """Yield a warning for each thing that went wrong on the best path."""
    program = search.attempts.program
    for key in sorted(search.attempts.missing_children):
        yield about_source.missing_workflow(name=_child_name(key))
    for message, position in best.refusals:
        yield about_source.refused_call(error=_located(program, message, position))
    if best.ending is None:
        yield about_source.script_hangs()
    elif best.returns and best.unanswered:
        yield about_source.not_awaited(agents=best.unanswered)

    for thrown in _throws_in(best)[:3]:
        located = _located(program, f"{thrown.error}: {thrown.message}", thrown.at)
        if thrown is not best.ending:
            yield about_source.branch_throws(error=located)
        elif not best.is_full and not search.attempts.missing_children:
            yield about_source.script_throws(error=located)


def _no_agent(search: Search) -> Problem:
    attempts = search.attempts
    program = attempts.program
    ending = attempts.all[0].execution.ending
    position = ending.at if ending else None
    if any(not re.search(MADE_UP, key) for key in attempts.missing_children):  # a made-up name came from args
        names = units.listed([f"`{_child_name(key)}`" for key in sorted(attempts.missing_children)])
        return program.problem(f"the script calls the workflow {names}, which is not saved here.", position)
    if not program.counted_sites and not (ending and ending.error):
        return program.problem("the script never calls `agent()`, so there is nothing to estimate.", None)

    outcome = _outcome(attempts.all[0].execution)
    analysis = program.main.analysis
    if not analysis.reads_args:
        return program.problem(f"the script starts no agent: {outcome}.", position)
    if attempts.invocation.args is not None:
        given = "with these args"
    elif attempts.is_inferring_args:
        given = "with no args, nor with any that wfsim tried"
    else:
        given = "with no args"
    reads = units.listed([f"args.{name}" for name in analysis.arg_names] or ["args"])
    problem = program.problem(f"the script starts no agent {given}: {outcome}. It reads {reads}.", position)
    return problem.with_flag_remedy("Pass what it needs as JSON, with --args.")


def _outcome(execution: Execution) -> str:
    ending = execution.ending
    if ending is None:
        return "it waits for something that never comes"
    if ending.error:
        return f"it throws {ending.error}: {_plain(ending.message)}"
    if execution.throws:
        return f"its branches throw {execution.throws[0].error}: {_plain(execution.throws[0].message)}"
    if ending.message:
        return f"it returns first, saying: {_plain(ending.message)}"
    return "it returns first"


def _located(program: Program, message: str, position: int | None) -> str:
    return str(replace(program.problem(_plain(message), position), written=None))


def _child_name(key: str) -> str:
    return _plain(key.partition(" ")[2])


def _plain(message: str) -> str:
    """Return a script's message on one line, without made-up words or a closing full stop."""
    return re.sub(MADE_UP, "…", " ".join(message.split())).rstrip(".")
