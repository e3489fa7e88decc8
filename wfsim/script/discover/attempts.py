"""The executions that a search has made, and the effort that it has left."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any, NamedTuple, TypeAlias

from wfsim.model.client import MAX_ITEMS
from wfsim.script.sandbox.engine import RunawayError, execute
from wfsim.script.sandbox.execution import NO_LIMIT, Execution, Setup, Unknown
from wfsim.script.sandbox.program import Program

Fixed: TypeAlias = Mapping[str, Any]
FindWorkflow: TypeAlias = Callable[[str], tuple[bytes, str] | None]
"""Gives the content and the file name of a workflow, or None if there is none."""

FORCED = 0
NATURAL = 1
"""The options of a `branch` unknown."""
_WIDEST = 40
"""Of a wider fan-out, a search runs only so many branches, since most are alike."""
_MOST_CHILDREN = 20
_MOST_RUNAWAYS = 2
"""Each takes as long as the sandbox allows, so the search ends after this many."""
_MOST_FIXED = 200


class Invocation(NamedTuple):
    """What a script is started with."""

    args: Any = None
    infers_args: bool = True
    """Args that were not given are worked out from the script. Otherwise it has none."""
    find_workflow: FindWorkflow | None = None
    find_script: FindWorkflow | None = None


class Progress(NamedTuple):
    """How far an execution got. Without a new site, more unknowns met or a later throw shows a check passed."""

    sites: int
    is_finished: bool
    unknowns_met: int = 0
    ended_at: float = 0


@dataclass(frozen=True, eq=False)
class Attempt:
    """An execution, and the values that it was given."""

    fixed: Fixed
    execution: Execution
    has_other_args: bool = False
    """One of the launch's args was changed for it."""

    @cached_property
    def progress(self) -> Progress:
        """How far it got."""
        execution = self.execution
        sites = len(execution.sites) if execution.calls else 0
        if execution.calls and execution.returns:
            return Progress(sites, is_finished=True)
        met = sum(unknown.kind != "list" for unknown in execution.unknowns.values())
        ended_at: float = 0
        if execution.returns:
            ended_at = inf
        elif execution.ending and execution.ending.at:
            ended_at = execution.ending.at
        return Progress(sites, is_finished=False, unknowns_met=met, ended_at=ended_at)

    @property
    def reach(self) -> tuple[int, bool]:
        """The part of its progress that shows in a forecast."""
        return self.progress.sites, self.progress.is_finished

    @property
    def forced(self) -> list[str]:
        """The keys with which it forces a side on a condition."""
        return [key for key, option in self.fixed.items() if key.startswith("branch ") and option == FORCED]

    @property
    def has_mishap(self) -> bool:
        """Whether it has what no typical run meets: agents that all fail, or one that differs from the rest."""
        return any(key.startswith("fails ") or isinstance(value, list) for key, value in self.fixed.items())


class Attempts:
    """Executes a script with the values that it is asked to, once each."""

    def __init__(self, program: Program, invocation: Invocation) -> None:
        self.program = program
        self.invocation = invocation
        self.effort_left = 0
        self.reached: set[int] = set()
        self.sides: dict[int, int] = {}
        """By condition: the bits of how it has gone in any attempt."""
        self.missing_children: set[str] = set()
        self._made: dict[str, Attempt] = {}
        self._shapes: dict[str, tuple[Any, ...]] = {}
        self._runaways = 0
        self._widest = _WIDEST

    @property
    def all(self) -> list[Attempt]:
        """Every attempt so far, in order."""
        return list(dict.fromkeys(self._made.values()))

    @property
    def can_go_on(self) -> bool:
        """Whether any effort is left."""
        return self.effort_left > 0 and self._runaways < _MOST_RUNAWAYS

    @property
    def is_inferring_args(self) -> bool:
        """Whether the script reads args that have to be made up."""
        invocation = self.invocation
        return invocation.args is None and invocation.infers_args and self.program.main.analysis.reads_args

    def attempt(self, fixed: Fixed, args: Any = None) -> Attempt | None:
        """Return the attempt with these values, or None if they send the script into a loop without end."""
        if self._runaways >= _MOST_RUNAWAYS:
            return None
        try:
            return self.insist(fixed, args)
        except RunawayError:
            if not any(attempt.execution.calls for attempt in self._made.values()):
                raise
            self._runaways += 1
            return None

    def insist(self, fixed: Fixed, args: Any = None) -> Attempt:
        """Return the attempt with these values. Raises RunawayError."""
        if made := self._made.get(_key_of(fixed, args)):
            return made
        return self._keep(self.trial(fixed, args), fixed, args)

    def _keep(self, execution: Execution, fixed: Fixed, args: Any = None) -> Attempt:
        """Return the attempt that a trial with these values is, and count it as something that the script can do."""
        key = _key_of(fixed, args)
        self.reached |= execution.sites
        for number, bits in execution.sides.items():
            self.sides[number] = self.sides.get(number, 0) | bits

        # What has no schema was text so far. The code may suggest better.
        guesses = {}
        for name, unknown in execution.unknowns.items():
            if unknown.kind == "shape" and name not in fixed:
                guesses[name] = self.shapes_for(unknown)[0]
        if any(shape != "text" for shape in guesses.values()) and len(fixed) < _MOST_FIXED:
            self._made[key] = self.insist({**fixed, **guesses}, args)
        else:
            self._made[key] = Attempt({**fixed, **guesses}, execution, has_other_args=args is not None)
        return self._made[key]

    def widen(self, attempt: Attempt) -> Attempt:
        """Return an attempt with every branch of its fan-outs. If that reaches new sites, all later ones are so."""
        widest_before = self._widest
        self._widest = MAX_ITEMS
        with suppress(RunawayError):
            whole = self.trial(attempt.fixed)
            if not whole.sites <= self.reached:
                self._made = {key: one for key, one in self._made.items() if not one.execution.is_thinned}
                return self._keep(whole, attempt.fixed)
        self._widest = widest_before
        return attempt

    def without_idle(self, attempt: Attempt, keys: Collection[str]) -> Attempt:
        """Return an attempt without some values that changed nothing in it. That needs no new execution."""
        if not keys:
            return attempt
        fixed = {key: value for key, value in attempt.fixed.items() if key not in keys}
        unknowns = {key: one for key, one in attempt.execution.unknowns.items() if key not in keys}
        same = Attempt(fixed, replace(attempt.execution, unknowns=unknowns))
        return self._made.setdefault(_key_of(fixed, None), same)

    def trial(self, fixed: Fixed, args: Any = None) -> Execution:
        """Return an execution that does not count as something the script can do. Raises RunawayError."""
        given = self.invocation.args if args is None else args
        while True:
            execution = execute(self.program, Setup(given, fixed, widest=self._widest, max_items=NO_LIMIT))
            self.effort_left -= self.effort_of(execution)
            if not self._add_children(execution):
                return execution

    def effort_of(self, execution: Execution) -> int:
        """Return what an execution takes from the effort that is left."""
        return self.program.effort_of_starting + execution.effort

    def shapes_for(self, unknown: Unknown) -> tuple[Any, ...]:
        """Return what something with no schema could be, the likeliest first."""
        if unknown.name == "json":
            return ("thing", "things", "texts")
        if unknown.name not in self._shapes:
            self._shapes[unknown.name] = self.program.main.hints.shapes(unknown.name)
        return self._shapes[unknown.name]

    def _add_children(self, execution: Execution) -> bool:
        """Look for the workflows that an execution called in vain. Return whether any was found."""
        has_found_any = False
        for key in sorted(set(execution.missing_children) - self.missing_children):
            kind, _, name = key.partition(" ")
            find = self.invocation.find_script if kind == "path" else self.invocation.find_workflow
            if find and len(self.program.children) < _MOST_CHILDREN and (found := find(name)):
                self.program = self.program.with_child(key, *found)
                has_found_any = True
            else:
                self.missing_children.add(key)
        return has_found_any


def _key_of(fixed: Fixed, args: Any) -> str:
    return json.dumps([sorted(fixed.items()), args])
