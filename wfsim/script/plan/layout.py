"""Turns one execution into the arrays of one trial's Plan, and lays a batch of those end to end.

A layout has the execution's calls, the gates that wire them together, and what the journal knows each call by: an
identity and a lane, as `journal.Positions` takes them.

As observed on 2.1.358, a position covers all that came before along its path: each call, the kind of each
fan-out, and, once a fan-out has ended, all that its branches called. So each fan-out gives its lane a new key.
"""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from zlib import adler32, crc32

import numpy as np

from wfsim.model.arrays import Bools, Floats, Ints, Keys, starts, totals
from wfsim.model.draws import Draws, key_of, mix
from wfsim.model.failures import Failures
from wfsim.model.plan import Calls, Gate, Gates, Plan, PlanTooLargeError
from wfsim.model.quantity import BYTES_PER_TOKEN
from wfsim.model.workflow import Workflow
from wfsim.script.discover.stages import Naming
from wfsim.script.sandbox.execution import MADE_UP, Call, Execution, Form, Move

USUAL_PROMPT_CHARS = 20_000
"""Roles allow for a prompt up to this long."""
_MADE_UP = re.compile(MADE_UP)
_CODE_CHARS = 6
_KEY_MASK = 2**64 - 1
MAX_CALLS_IN_BATCH = 1_000_000


@dataclass(frozen=True)
class Layout:
    """One trial's calls and gates.

    Nodes are numbered as in a Plan of this trial alone. Arrays have a column for each call or gate.
    """

    entry: int
    ids_json: str
    """The calls' ids by their places, as JSON, which is much quicker to send to a worker process than a dict."""
    keys: Keys
    """Rows: the key of the id, the identity, the lane."""
    stage: Ints
    is_lone: Bools
    """Outside any fan-out."""
    links: Ints
    """Rows: then, on null, on throw."""
    sizes: Floats
    """Rows: rank, weight, the tokens of an unusually long prompt, items."""
    reads: Floats
    """Rows: a call, a stage, and how many of that stage's results are in the call's prompt."""
    gates: Ints
    """Rows: kind, then, count, first."""
    branches: Ints
    lengths: Mapping[str, int]
    """As in its Execution."""
    effort: int
    is_cut: bool
    """A limit on agents or items left calls out."""

    @property
    def ids(self) -> dict[str, str]:
        """Return the calls' ids by their places, in the order of the calls."""
        return dict(json.loads(self.ids_json))

    @cached_property
    def job_items(self) -> float:
        """The items of the first stage that has more than one, or 0 if none has."""
        _, weight, _, items = self.sizes
        by_stage = np.bincount(self.stage, weight * items)[self.stage]
        return float(next(iter(by_stage[by_stage > 1]), 0))


def layout_of(execution: Execution, naming: Naming, known_ids: Mapping[str, str] | None = None) -> Layout:
    """Return the layout of an execution. Calls at the places of `known_ids` keep those ids."""
    calls = execution.calls
    stages = naming.stages_of(execution)
    ids = naming.ids([call.label for call in calls], stages)
    if known_ids:
        ids = _with_known_ids(execution, ids, known_ids)
    id_keys = [key_of(agent_id) for agent_id in ids]
    items = naming.items_of(execution)
    identities, lanes = identities_and_lanes(execution)
    weights = [execution.weight_of(call) for call in calls]
    rounds = [(stage, call.round) for stage, call in zip(stages, calls, strict=True)]
    ranks = ranks_in(rounds, np.round(weights) * items)
    prompt_tokens = [
        max(len(prompt) - USUAL_PROMPT_CHARS, 0) / BYTES_PER_TOKEN for prompt in execution.prompts
    ]

    # Finding a node may add a gate, so the gates are read last.
    wiring = _Wiring(execution)
    links = [wiring.links(call) for call in calls]
    entry = wiring.node(execution.entry)
    has_too_many_items = any(kind == Gate.TOO_MANY_ITEMS for kind, *_ in execution.gates)
    return Layout(
        entry=entry,
        ids_json=json.dumps({call.place: agent_id for call, agent_id in zip(calls, ids, strict=True)}),
        keys=np.array([id_keys, identities, lanes], np.uint64),
        stage=np.array(stages, np.int64),
        is_lone=np.array([not call.lane for call in calls], np.bool_),
        links=_as_columns(links, np.int64, rows=3),
        sizes=np.array([ranks, weights, prompt_tokens, items], np.float64),
        reads=_as_columns(_reads(execution, stages, items), np.float64, rows=3),
        gates=_as_columns(wiring.gates, np.int64, rows=4),
        branches=np.array(wiring.branches, np.int64),
        lengths=execution.lengths,
        effort=execution.effort,
        is_cut=execution.is_full or has_too_many_items,
    )


def _as_columns(records: Sequence[Sequence[float]], dtype: Any, rows: int) -> Any:
    """Return an array with a column for each record. It has the right number of rows even with no record."""
    return np.array(records, dtype).reshape(-1, rows).T


def _with_known_ids(execution: Execution, ids: list[str], known_ids: Mapping[str, str]) -> list[str]:
    """Return the ids with the known ones in their places. A new call whose id is taken gets a `+`."""
    taken = set(known_ids.values())
    merged = []
    for call, agent_id in zip(execution.calls, ids, strict=True):
        if call.place in known_ids:
            merged.append(known_ids[call.place])
        elif agent_id in taken:
            merged.append(f"{agent_id}+")
        else:
            merged.append(agent_id)
    return merged


def ranks_in(groups: Sequence[Hashable], items: Floats) -> list[float]:
    """Return, for each call, the items of its group that come before its own."""
    earlier: dict[Hashable, float] = defaultdict(float)
    ranks = []
    for group, count in zip(groups, items.tolist(), strict=True):
        ranks.append(earlier[group])
        earlier[group] += count
    return ranks


def _reads(execution: Execution, stages: list[int], items: list[float]) -> list[tuple[int, int, float]]:
    """Return a call, a stage, and how many of that stage's results the call reads.

    A prompt reads a share of an answer: that of its made-up words, among those that the script passes on at all.
    """
    words_in_prompts = [set(_MADE_UP.findall(prompt)) for prompt in execution.prompts]
    passed_on = Counter(word[-_CODE_CHARS:] for word in set().union(*words_in_prompts))
    authors = {}
    for call, stage, item_count in zip(execution.calls, stages, items, strict=True):
        if call.code in passed_on:
            authors[call.code] = (stage, item_count / passed_on[call.code])  # a result for each item

    reads = []
    for reader, words in enumerate(words_in_prompts):
        results: dict[int, float] = defaultdict(float)
        for word in words:
            code = word[-_CODE_CHARS:]
            if code in authors:
                stage, results_per_word = authors[code]
                results[stage] += results_per_word
        reads += [(reader, stage, round(count, 6)) for stage, count in sorted(results.items())]
    return reads


class _Wiring:
    """Turns an execution's graph into a Plan's, which has one node wherever the execution has a list of them."""

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        # The execution's own gates keep their numbers, so their rows are reserved before any is added.
        self.gates: list[tuple[int, ...]] = [(Gate.SPLIT, 0, 0, 0)] * len(execution.gates)
        """Each has a kind, a then, a count and a first."""
        self.branches: list[int] = []
        self._nowhere = self._add_gate(Gate.SPLIT)
        self._crash = self._add_gate(Gate.CRASH)
        for number, (kind, size, followers, heads) in enumerate(execution.gates):
            branch_nodes = [self.node(head) for head in heads]
            then = self.node(followers)
            self.gates[number] = (kind, then, size, len(self.branches))
            self.branches += branch_nodes

    def node(self, nodes: list[int]) -> int:
        """Return one node that leads to all of these."""
        if not nodes:
            return self._nowhere
        if len(nodes) == 1:
            return nodes[0]
        split = self._add_gate(Gate.SPLIT, size=len(nodes), first=len(self.branches))
        self.branches += nodes
        return split

    def links(self, call: Call) -> tuple[int, int, int]:
        """Return where a call leads when it succeeds, gives null or throws."""
        lane = self._execution.lanes[call.lane]
        lane_end = lane.end if call.lane else self._crash
        then = on_null = self.node(call.then)
        # A stage that hands on a null ends its item, and so does one that reads a field of it.
        if lane.is_item and (call.is_passed_on or self._execution.forms[call.form].schema):
            on_null = lane_end
        return then, on_null, on_null if call.is_caught else lane_end

    def _add_gate(self, kind: Gate, size: int = 0, first: int = 0) -> int:
        """Add a gate that nothing follows, and return its node."""
        self.gates.append((kind, 0, size, first))
        return -len(self.gates)


def identities_and_lanes(execution: Execution) -> tuple[list[int], list[int]]:
    """Return each call's identity, and the key of its lane at the time of the call.

    A lane's history is a hash of all that has happened along it. Its key is that hash as of its latest fan-out.
    """
    histories = [0] * len(execution.lanes)
    keys = histories.copy()
    lanes_by_fan_out = defaultdict(list)
    for number, lane in enumerate(execution.lanes):
        lanes_by_fan_out[lane.fan_out].append(number)

    def follow(move: Move) -> None:
        branches = lanes_by_fan_out[move.fan_out]
        if move.kind == "join":
            after = hash((histories[move.lane], *(histories[branch] for branch in branches)))
        else:
            after = hash((histories[move.lane], int(key_of(move.kind))))
            for index, branch in enumerate(branches):
                keys[branch] = histories[branch] = hash((after, index))
        keys[move.lane] = histories[move.lane] = after

    options_keys = [_options_key(form) for form in execution.forms]
    moves = deque(execution.moves)
    identities = []
    lanes = []
    for number, (call, prompt) in enumerate(zip(execution.calls, execution.prompts, strict=True)):
        while moves and moves[0].calls_before <= number:
            follow(moves.popleft())
        text = prompt.encode()  # two checksums are far quicker than a hash on long prompts
        identity = (crc32(text) << 32 | adler32(text)) ^ options_keys[call.form]
        identities.append(identity)
        lanes.append(keys[call.lane] & _KEY_MASK)
        histories[call.lane] = hash((histories[call.lane], identity))
    return identities, lanes


def _options_key(form: Form) -> int:
    """Return a key of the options that the journal compares. The order of a schema's keys does not count."""
    schema = None
    if form.schema:
        schema = json.dumps(json.loads(form.schema), sort_keys=True)
    options = (form.model, form.effort, form.agent_type, form.isolation, schema)
    return int(key_of(repr(options)))


def tile(workflow: Workflow, layouts: Sequence[Layout], draws: Draws, failures: Failures) -> Plan:
    """Return the Plan of a batch, given a layout for each of its trials. Raises PlanTooLargeError."""
    if sum(len(layout.stage) for layout in layouts) > MAX_CALLS_IN_BATCH:
        raise PlanTooLargeError(f"lays out more than {MAX_CALLS_IN_BATCH:,} calls")
    trials = np.arange(len(layouts))

    def joined(field: str) -> Any:
        """Return one array of every layout, end to end."""
        return np.concatenate([getattr(layout, field) for layout in layouts], axis=-1)

    def rows_and_starts(field: str) -> tuple[Ints, Ints]:
        """Return the trial of each column of that array, and the first column of each trial."""
        counts = np.array([getattr(layout, field).shape[-1] for layout in layouts])
        return trials.repeat(counts), starts(counts)

    row, first_call = rows_and_starts("stage")
    gate_rows, first_gate = rows_and_starts("gates")
    branch_rows, first_branch = rows_and_starts("branches")
    read_rows, _ = rows_and_starts("reads")

    def renumbered(nodes: Ints, rows: Ints) -> Ints:
        """Return nodes of these trials' layouts as the whole Plan numbers them."""
        return np.where(nodes >= 0, nodes + first_call[rows], nodes - first_gate[rows])

    stage = joined("stage")
    id_key, identity, lane = joined("keys")
    rank, weight, prompt_tokens, items = joined("sizes")
    then, on_null, on_throw = renumbered(joined("links"), row)
    kind, after_gate, count, first = joined("gates")
    readers, authors, results = joined("reads")
    key = mix(draws.keys[row], id_key)

    fate = np.zeros(len(row), np.int64)
    for number in _stages_among(stage):
        own = np.flatnonzero(stage == number)
        fate[own] = failures.fates(workflow.stages[number], draws, row[own], key[own])

    authors = authors.astype(np.int64)
    tokens_per_result = np.zeros((len(workflow.stages), len(draws)))
    for number in _stages_among(authors):
        tokens_per_result[number] = workflow.result_tokens(number, draws)
    readers = readers.astype(np.int64) + first_call[read_rows]
    result_tokens = totals(readers, results * tokens_per_result[authors, read_rows], len(row))

    calls = Calls(
        row=row,
        stage=stage,
        key=key,
        identity=identity,
        lane=lane,
        fate=fate,
        items=items,
        rank=rank,
        read_tokens=prompt_tokens + result_tokens,
        weight=weight,
        then=then,
        on_null=on_null,
        on_throw=on_throw,
    )
    return Plan(
        entry=renumbered(np.array([layout.entry for layout in layouts]), trials),
        calls=calls,
        gates=Gates(kind, renumbered(after_gate, gate_rows), count, first + first_branch[gate_rows]),
        branches=renumbered(joined("branches"), branch_rows),
        ids=partial(_ids, layouts),  # a lambda would keep results that hold the Plan from pickling
        work=np.zeros((0, len(draws))),
    )


def _stages_among(stages: Ints) -> list[int]:
    """Return the distinct stages. Counting is much quicker than `np.unique`, which sorts."""
    return list(np.flatnonzero(np.bincount(stages)).tolist())


def _ids(layouts: Sequence[Layout]) -> list[str]:
    return [agent_id for layout in layouts for agent_id in layout.ids.values()]
