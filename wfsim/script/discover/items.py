"""How many items each agent of an execution handles, from the lists that its prompt carries.

A role is the size of a real agent, whose prompt often lists a few files or findings. So a list counts in full only
where the script shares it out among a stage's agents, or a fan-out of one gets it all.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple, TypeVar

from wfsim.script.prompts.nouns import holds_a_path, names_files
from wfsim.script.sandbox.execution import Carried, Execution

Stage = TypeVar("Stage", bound=Hashable)

ORDINARY_ENTRIES = 20
"""So many files may be named in the prompt of an ordinary agent."""
_LEAST_IN_A_GROUP = 8
"""Groups of uneven size that a script or an agent spells out are batches from this mean size on."""
_LEAST_NAMES_IN_A_BATCH = 5
_MOST_WORDS_IN_A_NAME = 4
_ROLES_THAT_ONLY_GLANCE = ("synthesize", "design", "operate", "command")


class _PromptItems(NamedTuple):
    """The items that one list in a call's prompt comes to."""

    call: int
    items: float
    is_batch: bool
    """The list is the call's part of the job, and not its context."""


def items_of(execution: Execution, stages: Sequence[Stage], role_of: Callable[[Stage], str]) -> list[float]:
    """Return the items of each call, given each call's stage."""
    return _most_in_each_call(execution, _loads(execution, stages, role_of))


def mean_batches(execution: Execution, role_at: Callable[[str], str]) -> dict[str, float]:
    """Return, for each origin whose calls get batches of the job, the mean number of items in one."""
    origins = [execution.origin_of(call) for call in execution.calls]
    batches = [load for load in _loads(execution, origins, role_at) if load.is_batch]
    sizes = defaultdict(list)
    for origin, items in zip(origins, _most_in_each_call(execution, batches), strict=True):
        sizes[origin].append(items)
    return {origin: fmean(own) for origin, own in sizes.items() if max(own) > 1}


def _loads(
    execution: Execution, stages: Sequence[Stage], role_of: Callable[[Stage], str]
) -> Iterator[_PromptItems]:
    """Yield the items that each list in a prompt gives its agent."""
    if not execution.carried:
        return
    calls_in_stage = Counter(stages)

    for (stage, *_), lists in _by_stage_and_list(execution, stages).items():
        is_shared_out = _is_shared_out(lists)
        for carried in lists:
            if is_shared_out:
                yield _PromptItems(carried.call, carried.entries, is_batch=True)
            elif _lists_files(carried) and role_of(stage) not in _ROLES_THAT_ONLY_GLANCE:
                is_alone = calls_in_stage[stage] == 1 and not carried.is_nested
                if is_alone and execution.is_only_branch(execution.calls[carried.call]):
                    yield _PromptItems(carried.call, carried.entries, is_batch=True)
                else:
                    yield _PromptItems(carried.call, carried.entries / ORDINARY_ENTRIES, is_batch=False)


def _most_in_each_call(execution: Execution, loads: Iterable[_PromptItems]) -> list[float]:
    """Return the items of each call: those of its largest load, or of its pipeline's batch, or else one."""
    items = [1.0] * len(execution.calls)
    for load in loads:
        items[load.call] = max(items[load.call], load.items)
    _hand_batches_on(execution, items)
    return items


def _by_stage_and_list(
    execution: Execution, stages: Sequence[Stage]
) -> dict[tuple[Stage, str, int], list[Carried]]:
    """Return what the calls of each stage carry of each list. Real lists go by their order in the prompt."""
    groups = defaultdict(list)
    real_lists_seen: Counter[int] = Counter()
    distinct = {(one.call, one.key, one.entries, one.last.lstrip("-*• ")): one for one in execution.carried}
    for carried in distinct.values():
        order = 0
        if not carried.key:
            order = real_lists_seen[carried.call]
            real_lists_seen[carried.call] += 1
        groups[stages[carried.call], carried.key, order].append(carried)
    return groups


def _is_shared_out(lists: list[Carried]) -> bool:
    """Return whether these calls get different parts of one list, and none of them overlap."""
    parts = list({(one.first, one.last): one for one in lists}.values())
    if len(parts) < 2:
        return False
    ends = Counter(end for part in parts for end in {part.first, part.last})
    if max(ends.values()) > 1:
        return False
    sizes = [part.entries for part in parts]
    are_large = sum(sizes) >= _LEAST_IN_A_GROUP * len(sizes)
    first = parts[0]
    if first.key:
        if first.is_nested and _lists_files(first) and are_large:
            return True
        # Handing each agent's whole list on to another agent shares nothing out.
        lists_touched = Counter(made_up for part in parts for made_up in _made_up_lists(part))
        return max(lists_touched.values()) > 1
    if first.is_cut:
        return True
    are_even = max(sizes[:-1]) - min(sizes[:-1]) <= 1 and sizes[-1] <= max(sizes[:-1])
    if holds_a_path(first.first):
        return are_large or (are_even and len(sizes) > 2)
    are_names = len(first.first.split()) <= _MOST_WORDS_IN_A_NAME
    has_second_batch = sizes[1] > 1  # otherwise it is more likely one list, and a stray entry of another
    return are_names and has_second_batch and are_even and sizes[0] >= _LEAST_NAMES_IN_A_BATCH


def _made_up_lists(part: Carried) -> set[str]:
    return {part.first.partition("#")[0], part.last.partition("#")[0]}


def _lists_files(carried: Carried) -> bool:
    if carried.key:
        return names_files(carried.name)
    return all(
        holds_a_path(end) and len(end.split()) <= _MOST_WORDS_IN_A_NAME
        for end in (carried.first, carried.last)
    )


def _hand_batches_on(execution: Execution, items: list[float]) -> None:
    """Give a batch's items to the later stages of its pipeline too, which work on the same items."""
    batch_in_lane: dict[int, float] = {}
    for number, call in enumerate(execution.calls):
        if call.lane and execution.lanes[call.lane - 1].is_item:
            items[number] = max(items[number], batch_in_lane.get(call.lane, 1))
            batch_in_lane[call.lane] = items[number]
