"""What a forecast leaves out and why: the calls that have no price, and the warnings that tell of them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wfsim.model import units
from wfsim.model.errors import InputError, Problem
from wfsim.model.naming import stem_of
from wfsim.model.workflow import Cause, Notice, Sites, Unpriced
from wfsim.notices import about_source
from wfsim.script.discover.attempts import Attempt
from wfsim.script.discover.search import Search
from wfsim.script.sandbox.execution import MADE_UP, Ending, Execution, Unknown, sites_on
from wfsim.script.sandbox.program import Program
from wfsim.script.syntax.sites import Site


def sites_of(search: Search) -> Sites:
    """Return how many sites were reached. One that only passes a call on counts as part of its callers."""
    program = search.attempts.program
    reached = [number for number in search.attempts.reached if not program.sites[number].is_step]
    missed = _telling(search, program.counted_sites - search.attempts.reached)
    return Sites(len(reached), len(reached) + len(missed))


def unpriced_in(search: Search, best: Attempt) -> Iterator[Unpriced]:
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


def untried_parts(search: Search, untried: Sequence[Unknown], sites_priced: set[int]) -> list[Unpriced]:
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


def refuse_useless(search: Search, best: Execution) -> None:
    """Raise InputError if a script starts no agent, or if what the client refuses ends it."""
    for message, position in best.refusals:
        if not best.calls or (best.ending and best.ending.message == message):
            raise InputError(search.attempts.program.problem(message, position))
    if not best.calls:
        raise InputError(_no_agent(search))


def unreached_notices(search: Search, unpriced: Sequence[Unpriced], sites: Sites) -> Iterator[Notice]:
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


def trouble_notices(search: Search, best: Execution) -> Iterator[Notice]:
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
