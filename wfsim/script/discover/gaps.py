"""Which call sites a forecast leaves out, and why."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from wfsim.model.naming import stem_of
from wfsim.model.sizes import Cause, Unpriced
from wfsim.model.workflow import Sites
from wfsim.script.discover.attempts import Attempt
from wfsim.script.discover.forcing import forced_keys
from wfsim.script.discover.search import Search
from wfsim.script.sandbox.execution import Ending, Execution, Unknown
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
    has_thrown = bool(throws_in(best.execution))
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
            site = None if unknown.site is None else program.sites[unknown.site]
            file = program.source_of(site.number).name if site else program.main.name
            parts.append(Unpriced(Cause.UNTRIED, file, site.line if site else None, name=unknown.name))

    ordinary = [one for one in search.attempts.all if not one.has_mishap]
    elsewhere = (
        {site for one in ordinary for site in one.execution.sites} - sites_priced - search.optional_sites
    )
    parts += [_unpriced_at(search, site, Cause.UNTRIED) for site in _telling(search, elsewhere)]
    return list(dict.fromkeys(parts))


def _unpriced_at(search: Search, site: Site, cause: Cause) -> Unpriced:
    file = search.attempts.program.source_of(site.number).name
    return Unpriced(cause, file, site.line, name=stem_of(site.label) or None)


def throws_in(execution: Execution) -> list[Ending]:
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
    extra_keys = set(forced_keys(attempt.fixed)) - set(forced_keys(best.fixed))
    return all(search.is_about_answers(key) for key in extra_keys)
