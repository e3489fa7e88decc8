"""The steps that a real run seems to have had.

Its calls are sorted into groups, each of which a scenario would write as one `agent` step. How those nest follows from
when the agents were called and what they returned.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from wfsim.model import units
from wfsim.model.arrays import Floats, Ints
from wfsim.model.fields import fold
from wfsim.model.ledger import Ledger, State
from wfsim.model.run import RealCall, Run
from wfsim.model.settings import Settings, Usage

LEAST_SIBLINGS = 3
"""This many differently named agents, called together, are taken for the items of one fan-out."""
SLACK_S = 0.05
"""A call can be logged this long before the end of the agent that it waited for."""
_FAN_OUT = re.compile(r"\b(?:parallel|pipeline|Promise\.all\w*)\s*\(")
MOST_VOTES = 5
"""The most agents for each entry of a list that are taken for a `count`."""
_LONGEST_KEY = 24
_LONGEST_NAME = 40


@dataclass(eq=False)
class Group:
    """The calls of one stage that ran on one model, in the order in which they were made."""

    name: str
    model: str | None
    calls: list[RealCall]
    first_attempts: Ints
    """Each call's first row in the Ledger's agents."""
    queued_s: Floats
    ended_s: Floats
    """Of those first attempts."""
    samples: Ints
    """The attempts that show its size: those that completed or, if none did, those that made a request."""
    returns: dict[str, float] = field(default_factory=dict)
    count: int = 1

    def follows(self, earlier: Group) -> bool:
        """Return whether it was first called only after an agent of the earlier group had ended."""
        return bool(self.queued_s.min() >= earlier.ended_s.min() - SLACK_S)


def _groups_of(run: Run) -> list[Group]:
    """Return the run's groups, in the order of their first calls."""
    ledger = run.ledger
    agents = ledger.agents
    first_attempts = np.searchsorted(agents.call, np.arange(len(run.calls)))
    last_attempts = np.searchsorted(agents.call, np.arange(len(run.calls)), side="right") - 1
    queued_s = np.nan_to_num(agents.queued_s[first_attempts])
    ended_s = np.nan_to_num(agents.ended_s[first_attempts], nan=ledger.seconds[0])
    models = _models(ledger, last_attempts)

    def group_of(name: str, calls: list[int]) -> Group:
        billed = last_attempts[calls][agents.requests[last_attempts[calls]] > 0]
        completed = billed[agents.state[billed] == State.COMPLETED]
        return Group(
            name=name,
            model=models[calls[0]],
            calls=[run.calls[call] for call in calls],
            first_attempts=first_attempts[calls],
            queued_s=queued_s[calls],
            ended_s=ended_s[calls],
            samples=completed if len(completed) else billed,
        )

    members: dict[tuple[int, str | None], list[int]] = defaultdict(list)
    for call in np.argsort(queued_s, kind="stable"):
        if not run.calls[call].dropped:
            members[agents.stage[last_attempts[call]], models[call]].append(call)

    models_by_stage = Counter(stage for stage, _ in members)
    families: list[dict[Group, int]] = []  # each group with its first call
    for (stage, model), calls in members.items():
        name = ledger.stages[stage]
        if models_by_stage[stage] > 1:
            name += f" {units.model(model or '')}"
        group = group_of(name, calls)
        if not families or not _are_siblings(next(iter(families[-1])), group):
            families.append({})
        families[-1][group] = calls[0]

    groups: list[Group] = []
    for family in families:
        groups += family if len(family) < LEAST_SIBLINGS else [group_of("work", list(family.values()))]
    return groups


def _are_siblings(eldest: Group, group: Group) -> bool:
    """Return whether two groups are single calls outside any phase, which were made together."""
    if any(len(own.calls) > 1 or own.calls[0].phase for own in (eldest, group)):
        return False
    return group.model in (eldest.model, None) and not group.follows(eldest)


def _is_serial(group: Group, run: Run) -> bool:
    """Return whether each of a group's calls waited for the one before it.

    A replay takes no time, so its end says nothing. If replays are all there is, only the script can tell.
    """
    has_run = run.ledger.agents.state[group.first_attempts[:-1]] != State.REPLAYED
    if not has_run.any():
        return run.script is not None and not _FAN_OUT.search(run.script)
    has_waited = group.queued_s[1:] >= group.ended_s[:-1] - SLACK_S
    return bool(has_waited[has_run].all())


def _models(ledger: Ledger, attempts: Ints) -> list[str | None]:
    """Return the model of each attempt. One that made no request is given that of its stage."""
    agents = ledger.agents
    last_rows = agents.requests.cumsum() - 1  # An earlier row may be the advisor's.
    by_attempt = {
        attempt: ledger.tariffs[ledger.requests.tariff[last_rows[attempt]]].model
        for attempt in attempts
        if agents.requests[attempt]
    }
    by_stage = {agents.stage[attempt]: model for attempt, model in by_attempt.items()}
    return [by_attempt.get(attempt, by_stage.get(agents.stage[attempt])) for attempt in attempts]


@dataclass
class Compound:
    """`pipeline` or `repeat` over a size, or `parallel` over its steps."""

    kind: str
    size: str | None
    steps: list[Step]


Step: TypeAlias = "Group | Compound | list[Step]"
_Chain: TypeAlias = list[Group]
"""Groups that feed one another."""


class _FeedingList(NamedTuple):
    """A list whose entries each got the same number of a group's agents."""

    key: str
    agents_per_entry: int


class Reconstruction:
    """A run as `steps` over `inputs`. Building it names its `groups` and fills in their lists and counts."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._taken_names = {*Settings.key_names(), *Usage.key_names()}
        self._input_of: dict[Group, str] = {}
        self.inputs: dict[str, int] = {}
        self.groups = _groups_of(run)
        for group in self.groups:
            group.name = self._unique(group.name, "-")

        self.steps: list[Step] = []
        for chains in _between_barriers(self.groups):
            branches = [self._steps_of(chain) for chain in chains]
            if len(branches) == 1:
                self.steps += branches[0]
            else:
                self.steps.append(Compound("parallel", None, [*branches]))

    def _steps_of(self, chain: _Chain) -> list[Step]:
        """Return a chain as steps, with each group of many calls inside the block that repeats it."""
        steps: list[Step] = []
        innermost = steps
        feeder = None  # the group before this one, if that has many calls
        for group in chain:
            if len(group.calls) == 1:
                steps.append(group)
                feeder = None
                continue
            if feeder is None:
                kind = "repeat" if _is_serial(group, self._run) else "pipeline"
                block = Compound(kind, self._size_after_barrier(group, kind), [])
                steps.append(block)
                innermost = block.steps
            elif len(group.calls) % len(feeder.calls) == 0 and not _list_behind(group, feeder):
                group.count = len(group.calls) // len(feeder.calls) * feeder.count
            else:
                block = Compound("pipeline", self._feed(group, feeder), [])
                innermost.append(block)
                innermost = block.steps
            innermost.append(group)
            feeder = group
        return steps

    def _size_after_barrier(self, group: Group, kind: str) -> str:
        """Return the list or the input that counts a group which starts after a barrier."""
        nearest_first = self.groups[: self.groups.index(group)][::-1]
        if kind == "pipeline":
            for earlier in nearest_first:
                if len(earlier.calls) > 1 and _list_behind(group, earlier):
                    return self._feed(group, earlier)
                if len(earlier.calls) == len(group.calls) and earlier in self._input_of:
                    self._input_of[group] = self._input_of[earlier]
                    return self._input_of[group]

        for earlier in nearest_first:
            source = _list_behind(group, earlier)
            if source:
                return self._add_input(group, source)
        return self._add_input(group, _FeedingList("rounds" if kind == "repeat" else "items", 1))

    def _add_input(self, group: Group, source: _FeedingList) -> str:
        """Make an input that counts a group, and return its name."""
        key = source.key
        if fold(key) in self._taken_names:
            key = f"{group.name} {key}"
        name = self._unique(key, "_")
        group.count = source.agents_per_entry
        self.inputs[name] = len(group.calls) // group.count
        if group.count == 1:
            self._input_of[group] = name
        return name

    def _feed(self, group: Group, feeder: Group) -> str:
        """Make the feeder return a list that counts a group, and return the list's name."""
        source = _list_behind(group, feeder) or _FeedingList(f"for {group.name}", 1)
        name = self._unique(source.key, "_")
        group.count = source.agents_per_entry
        feeder.returns[name] = len(group.calls) / group.count / len(feeder.calls)
        return name

    def _unique(self, text: str, joint: str) -> str:
        """Return a name that needs no quotes in a shell, and that nothing else has."""
        stem = re.sub(r"[\W_]+", joint, text.lower())[:_LONGEST_NAME].strip(joint)
        if not stem[:1].isalpha():
            stem = f"stage{joint}{stem}".strip(joint)
        name = stem
        serial = 1
        while fold(name) in self._taken_names:
            serial += 1
            name = f"{stem}{joint}{serial}"
        self._taken_names.add(fold(name))
        return name


def _between_barriers(groups: list[Group]) -> list[list[_Chain]]:
    """Return, for each stretch between two moments at which nothing ran, the chains that ran side by side."""
    stretches: list[list[_Chain]] = []
    busy_until_s = -math.inf
    for group in groups:
        if group.queued_s.min() >= busy_until_s - SLACK_S:
            stretches.append([])
        chains = stretches[-1]
        feeding = [chain for chain in chains if group.follows(chain[-1])]
        if feeding:
            feeding[-1].append(group)
        else:
            chains.append([group])
        busy_until_s = max(busy_until_s, group.ended_s.max())
    return stretches


def _list_behind(group: Group, feeder: Group) -> _FeedingList | None:
    """Return the longest list in the feeder's results that could have set the number of a group's calls."""
    entries: Counter[str] = Counter()
    for call in feeder.calls:
        for key, length in call.lists.items():
            if length and key.isidentifier() and len(key) <= _LONGEST_KEY:
                entries[key] += length

    for key, total in entries.most_common():
        agents_per_entry, left_over = divmod(len(group.calls), total)
        if not left_over and agents_per_entry <= MOST_VOTES:
            return _FeedingList(key, agents_per_entry)
    return None
