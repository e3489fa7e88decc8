"""How many items each agent of an execution handles, from the lists that its prompt carries.

A role is the size of a real agent, whose prompt often lists a few files or findings. So a list counts in full only
where the script shares it out among a stage's agents, or a fan-out of one gets it all.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from statistics import fmean
from typing import TypeVar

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


def items_of(
    execution: Execution,
    stages: Sequence[Stage],
    role_of: Callable[[Stage], str],
    *,
    only_batches: bool = False,
) -> list[float]:
    """Return the items of each call, given each call's stage: those of the largest list in its prompt, or else one.

    A batch is the call's part of the job. Any other list of files is its context, and counts for less.
    """
    items = [1.0] * len(execution.calls)
    calls_in_stage = Counter(stages)
    for (stage, *_), lists in _by_stage_and_list(execution, stages).items():
        is_shared_out = _is_shared_out(lists)
        for carried in lists:
            is_read = (
                not is_shared_out and _lists_files(carried) and role_of(stage) not in _ROLES_THAT_ONLY_GLANCE
            )
            is_alone = calls_in_stage[stage] == 1 and not carried.is_nested
            if is_shared_out or (
                is_read and is_alone and execution.is_only_branch(execution.calls[carried.call])
            ):
                items[carried.call] = max(items[carried.call], carried.entries)
            elif is_read and not only_batches:
                items[carried.call] = max(items[carried.call], carried.entries / ORDINARY_ENTRIES)

    # The later stages of a pipeline work on the same items.
    batch_in_lane: dict[int, float] = {}
    for number, call in enumerate(execution.calls):
        if execution.lanes[call.lane].is_item:
            items[number] = max(items[number], batch_in_lane.get(call.lane, 1))
            batch_in_lane[call.lane] = items[number]
    return items


def mean_batches(execution: Execution, role_at: Callable[[str], str]) -> dict[str, float]:
    """Return, for each origin whose calls get batches of the job, the mean number of items in one."""
    batches = items_of(execution, execution.origins, role_at, only_batches=True)
    sizes = defaultdict(list)
    for origin, items in zip(execution.origins, batches, strict=True):
        sizes[origin].append(items)
    return {origin: fmean(own) for origin, own in sizes.items() if max(own) > 1}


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
        lists_touched: Counter[str] = Counter()
        for part in parts:
            lists_touched.update({end.partition("#")[0] for end in (part.first, part.last)})
        return max(lists_touched.values()) > 1
    if first.is_cut:
        return True
    are_even = max(sizes[:-1]) - min(sizes[:-1]) <= 1 and sizes[-1] <= max(sizes[:-1])
    if holds_a_path(first.first):
        return are_large or (are_even and len(sizes) > 2)
    are_names = len(first.first.split()) <= _MOST_WORDS_IN_A_NAME
    has_second_batch = sizes[1] > 1  # otherwise it is more likely one list, and a stray entry of another
    return are_names and has_second_batch and are_even and sizes[0] >= _LEAST_NAMES_IN_A_BATCH


def _lists_files(carried: Carried) -> bool:
    if carried.key:
        return names_files(carried.name)
    return all(
        holds_a_path(end) and len(end.split()) <= _MOST_WORDS_IN_A_NAME
        for end in (carried.first, carried.last)
    )
