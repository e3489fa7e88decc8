"""What one execution of a script is given, and what it records."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from wfsim.model.client import BUILT_IN_WORKFLOWS, MAX_AGENTS, MAX_ITEMS
from wfsim.model.inputs import DEFAULT_DECAY

ROOM = MAX_AGENTS + 100
"""The calls that are recorded. Timing decides which are the first thousand, so there are some to spare."""
NO_LIMIT = 2**31
MADE_UP = r"zq[0-9]{5}[0-9a-z]{6}"
"""A word of a made-up answer. Its last six characters name the call that gave it."""
SPENT_PER_AGENT = 18_000
"""What an agent adds to `budget.spent()`: about the output tokens of one with the general role."""
USUAL_LENGTH = 2
LONGEST_LIST = 20_000
LONGEST_LABEL = 200
"""As in calls.js."""
WAS_TRUE = 1
WAS_FALSE = 2
AFTER_AN_ANSWER = 4
WAS_FORCED = 8
"""The bits of `Execution.sides`, as in probes.js."""
_PROMPT_CHARS_PER_CALL = 1_500
_STEPS_PER_CALL = 50
_MOST_SAMPLES_OF_A_FORM = 12
_AFTER_A_BEGINNING = re.compile("[^a-yA-Y]")
"""A label's beginning ends at anything but a letter, or at the `z` with which a made-up word starts."""


@dataclass(frozen=True)
class Setup:
    """What an execution is given. The .js files read these fields by name."""

    args: Any = None
    """None has them inferred."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """By unknown: a length, an option's index (or two: the first draw's and the rest's), a number as
    `{"count": n}`, or a shape. Also `fails ORIGIN`, and `steady ORIGIN` for lists that do not decay."""
    odds: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By unknown: how to draw it."""
    edits: Mapping[str, float] = field(default_factory=dict)
    """By handle: another value for a constant, or the length that a list is cut to."""
    decay: float = DEFAULT_DECAY
    spent_per_agent: float = SPENT_PER_AGENT
    room: int = ROOM
    usual_length: int = USUAL_LENGTH
    longest_list: int = LONGEST_LIST
    max_items: int = MAX_ITEMS
    widest: int = MAX_ITEMS
    """A wider fan-out runs only this many branches, and each stands for several."""
    with_prompts: bool = False
    """For a Plan. Otherwise it is for the search: long prompts lose their middles, and unknowns are reported."""
    nulls: Sequence[str] = ()
    """The places of calls that end in null."""
    past: Sequence[Mapping[str, Any]] | None = None
    """A real run's calls, whose results answer the calls that repeat them. `Call.past` is the `index` of one,
    which is its place here unless it has its own."""
    only_past: bool = False
    """No answer is made up: a call with no real result never ends."""
    built_in_workflows: Sequence[str] = BUILT_IN_WORKFLOWS


def sites_on(origin: str) -> list[int]:
    """Return the path of sites that an origin names, the outermost first. That of args is empty."""
    return [int(site) for site in re.findall(r"\d+", origin.partition("|")[0])]


class Unknown(NamedTuple):
    """Something that a script asked of an answer or of its args."""

    kind: Literal["list", "number", "choice", "match", "pattern", "branch", "shape"]
    """The length of a list; a count or a score; a flag or an enum; which of some texts a free one is; whether a
    free text holds a pattern; whether a side is forced on a condition; the type of something with no schema."""
    origin: str
    """Of the call that answers it. Empty for args."""
    name: str
    draws: int
    """How often it came up, later rounds of a loop aside."""
    repeats: bool = False
    least: int = 0
    most: int | None = None
    description: str = ""
    is_nested: bool = False
    is_count: bool = False
    """A list that is only a number, as an arg that says how many."""
    enum_size: int | None = None
    """For a list of an enum's values: how many different ones there are."""
    options: Sequence[Any] = ()
    moods: Sequence[int] = (0,)
    """For each option, or for a list's name: 1 if it sounds like success, -1 if like trouble."""
    usual: int | None = None
    pattern: str = ""
    is_read: bool = True
    is_whole: bool = False
    """A pattern in a whole answer in free text, and not of one field."""

    @property
    def is_lone(self) -> bool:
        """Whether there is one such value, and not one for each of several agents or entries."""
        return self.draws <= 1 and not self.is_nested


class Form(NamedTuple):
    """What calls from one place in the script have in common."""

    origin: str
    """The path of sites that leads there, and the schema's fields."""
    site: int
    phase: str | None
    model: str | None
    effort: str | None
    agent_type: str | None
    isolation: str | None
    schema: str | None
    opening: str
    """Of the first prompt."""

    @property
    def fields(self) -> str:
        """Return the names at the root of its schema."""
        return self.origin.partition("|")[2]


class Call(NamedTuple):
    """One `agent()` call."""

    form: int
    label: str | None
    place: str
    """The same in any execution that makes this call."""
    lane: int
    round: int
    then: list[int]
    code: str
    """How the words of its answer end."""
    is_caught: bool
    is_passed_on: bool
    """Its answer is what a pipeline stage returned."""
    past: int
    expect: str | None
    """Its `expect` option, as JSON."""


class Lane(NamedTuple):
    """A branch of a fan-out. Lane 0 is the script's own, and is in none."""

    end: int
    """The node that ends it. Like its parent, that means nothing for lane 0."""
    parent: int
    fan_out: int
    is_item: bool
    weight: float


class Move(NamedTuple):
    """A fan-out's start or end, which changes the position of its lane's later calls."""

    calls_before: int
    lane: int
    fan_out: int
    kind: Literal["parallel", "pipeline", "join"]


class Carried(NamedTuple):
    """Entries of a list that are in a call's prompt."""

    call: int
    key: str
    """The unknown of a made-up list. Empty for a real one: one from the script or its args."""
    name: str
    entries: int
    first: str
    """The first of them: its text or, for a made-up one, `LIST#INDEX`."""
    last: str
    is_cut: bool
    """The script cut this real list out of a longer one."""
    is_nested: bool


class Ending(NamedTuple):
    """How a script ended: by returning, or with the error that it threw."""

    error: str | None = None
    message: str = ""
    at: int | None = None
    shape: str | None = None
    """The keys of what it returned."""


@dataclass(frozen=True)
class Execution:
    """All that one execution recorded. Nodes are numbered as in a Plan."""

    entry: list[int]
    calls: list[Call]
    gates: list[tuple[int, int, list[int], list[list[int]]]]
    """Kind, count, the nodes that follow, and those that start each branch."""
    lanes: list[Lane]
    moves: list[Move]
    forms: list[Form]
    unknowns: dict[str, Unknown]
    prompts: list[str]
    prompt_chars: int
    carried: list[Carried]
    caps: list[int]
    """Each N of a `slice(0, N)` on a list."""
    lengths: dict[str, int]
    """By handle: the longest that its list was, before any edit."""
    sites: frozenset[int]
    """The call sites that it reached."""
    sides: dict[int, int]
    """By condition: the bits of how it went."""
    steps: int
    """A measure of the conditions that it tested and the values that it made up."""
    throws: list[Ending]
    """What branches of fan-outs threw, once for each place."""
    refusals: list[tuple[str, int | None]]
    """Misuses of the script API, with their positions."""
    missing_children: list[str]
    """Each is `name NAME` or `path PATH`."""
    unanswered: int
    """The calls that were still open at its end."""
    is_full: bool
    """It ran out of room for calls."""
    ending: Ending | None
    """None if it waits for something that never comes."""

    @classmethod
    def from_record(cls, record: dict[str, Any], counted_sites: frozenset[int]) -> Execution:
        """Return the execution that host.js reported."""
        typed = {
            "calls": [Call(*call) for call in record["calls"]],
            "lanes": [Lane(*lane) for lane in record["lanes"]],
            "moves": [Move(*move) for move in record["moves"]],
            "forms": [Form(*form) for form in record["forms"]],
            "unknowns": {key: Unknown(**facts) for key, facts in record["unknowns"].items()},
            "carried": [Carried(*row) for row in record["carried"]],
            "sites": counted_sites.intersection(record["sites"]),
            "sides": {int(number): bits for number, bits in record["sides"].items()},
            "throws": [Ending(**thrown) for thrown in record["throws"]],
            "ending": Ending(**record["ending"]) if record["ending"] else None,
        }
        return cls(**{**record, **typed})

    def weight_of(self, call: Call) -> float:
        """Return how many calls this one stands for. It is more than 1 in a thinned fan-out."""
        return self.lanes[call.lane].weight

    def is_only_branch(self, call: Call) -> bool:
        """Return whether a call is in a fan-out of one branch."""
        return call.lane > 0 and self._fan_out_widths[self.lanes[call.lane].fan_out] == 1

    @cached_property
    def _fan_out_widths(self) -> Counter[int]:
        return Counter(lane.fan_out for lane in self.lanes)

    @cached_property
    def origins(self) -> list[str]:
        """The origin of each call."""
        return [self.forms[call.form].origin for call in self.calls]

    @cached_property
    def samples(self) -> dict[str, list[str]]:
        """By origin, enough prompts to tell what it asks: two for each way in which a form's labels begin."""
        beginnings_by_form: list[list[str]] = [[] for _ in self.forms]
        samples: dict[str, list[str]] = {}
        for call, prompt in zip(self.calls, self.prompts, strict=True):
            beginnings = beginnings_by_form[call.form]
            beginning = _AFTER_A_BEGINNING.split(call.label or "", maxsplit=1)[0]
            if len(beginnings) < _MOST_SAMPLES_OF_A_FORM and beginnings.count(beginning) < 2:
                beginnings.append(beginning)
                samples.setdefault(self.forms[call.form].origin, []).append(prompt)
        return samples

    @cached_property
    def counts(self) -> Counter[str]:
        """Return the number of calls from each origin, those that a thinned fan-out skipped included."""
        counts: Counter[str] = Counter()
        for call, origin in zip(self.calls, self.origins, strict=True):
            counts[origin] += round(self.weight_of(call))
        return counts

    @property
    def effort(self) -> int:
        """Return about how long it took, counted in calls: a measure that is the same on any machine."""
        writing = self.prompt_chars // _PROMPT_CHARS_PER_CALL
        computing = self.steps // _STEPS_PER_CALL
        return len(self.calls) + writing + computing

    @property
    def returns(self) -> bool:
        """Return whether the script came to its end without a throw."""
        return self.ending is not None and self.ending.error is None

    @property
    def is_complete(self) -> bool:
        """Return whether the script got as far as can be followed: to its end, or to a workflow that is not here."""
        return self.ending is not None and self.ending.error in (None, "WorkflowMissingError")

    @property
    def is_thinned(self) -> bool:
        """Return whether a wide fan-out ran only some of its branches."""
        return any(lane.weight > 1 for lane in self.lanes)
