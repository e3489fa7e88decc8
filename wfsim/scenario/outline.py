"""What can be said of a scenario without running it: its steps as a flat list, and its stages, inputs and unknowns.

That includes its `glob:` counts: how many files they come to, and which agents read those files.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import inf, prod
from typing import Any, TypeAlias

from pydantic import BaseModel

from wfsim.model.draws import RUN_PACE
from wfsim.model.errors import BadValueError, InputError
from wfsim.model.fields import KeyPath, Locate, fold
from wfsim.model.inputs import Input, Source
from wfsim.model.quantity import CountFiles, FileCount, Quantity, pattern_in
from wfsim.model.stage import AgentOptions, Stage
from wfsim.scenario.language import (
    AgentStep,
    Amount,
    ParallelStep,
    PipelineStep,
    RepeatStep,
    ScenarioFile,
    Step,
    StopStep,
)

Located: TypeAlias = list[tuple[Step, KeyPath]]
"""A sequence of steps, each with its path in the file."""

_COUNT_KEYS = ("count", "pipeline", "cap", "repeat", "peragent")
_SECTIONS_OF_COUNTS = ("inputs", "returns")


@dataclass(frozen=True)
class Placed:
    """A step, and where it stands in the file."""

    step: Step
    path: KeyPath
    within: tuple[Placed, ...]
    """The steps around it, the outermost first."""


class StepIndex:
    """Every step of a scenario. Names of lists, and those that `reads` gives, are folded.

    It knows steps by their `id()`, so it must be built anew in each process and never pickled.
    """

    def __init__(self, steps: tuple[Step, ...]) -> None:
        self.top_level = steps
        self.placed = list(_walk(located(steps), within=()))
        """Every step, nested ones included, in the order of the file."""
        self.steps = [placed.step for placed in self.placed]
        self.placed_agents = [
            (placed.step, placed) for placed in self.placed if isinstance(placed.step, AgentStep)
        ]
        self.agents = [agent for agent, _ in self.placed_agents]
        """The agent steps, in the order of the workflow's stages."""

    @cached_property
    def stage_of(self) -> dict[str, int]:
        """The number of each agent's stage."""
        return {step.agent: stage for stage, step in enumerate(self.agents)}

    @cached_property
    def source_of(self) -> dict[str, int]:
        """The stage behind each name that `reads` can give."""
        sources = {}
        for stage, step in enumerate(self.agents):
            for name in (*step.returns, step.agent):
                sources[fold(name)] = stage
        return sources

    @cached_property
    def read_names(self) -> set[str]:
        """The agents and lists that some agent reads."""
        return {fold(name) for step in self.agents for name in step.reads}

    @cached_property
    def exact_lists(self) -> set[str]:
        """The lists to which every agent adds a fixed number of entries."""
        exact = set()
        varying = set()
        for step in self.agents:
            for name, per_agent in step.returns.items():
                if is_whole(per_agent):
                    exact.add(fold(name))
                else:
                    varying.add(fold(name))
        return exact - varying

    @cached_property
    def deciding_lists(self) -> set[str]:
        """The lists that a `chance` or a `stop` names."""
        return {fold(chance.name) for step in self.steps for chance in chances_of(step) if chance.name}

    def draw_name(self, step: Step, key: str) -> str:
        """Return the name under which the value of a step's key is drawn."""
        return f"{self._step_names[id(step)]}.{key}"

    @cached_property
    def _step_names(self) -> dict[int, str]:
        """A name for each step that survives edits elsewhere: that of the next agent, and its own kind."""
        names = {}
        seen: Counter[str] = Counter()
        next_agent = "end"
        for step in reversed(self.steps):
            if isinstance(step, AgentStep):
                next_agent = step.agent
                names[id(step)] = step.agent
            else:
                name = f"{next_agent} {type(step).__name__}"
                seen[name] += 1
                names[id(step)] = f"{name} {seen[name]}"
        return names


def located(steps: tuple[Step, ...], path: KeyPath = ("steps",)) -> Located:
    """Return the steps of the list at a path, each with its own path."""
    return [(step, (*path, place)) for place, step in enumerate(steps)]


def children(step: Step, path: KeyPath) -> list[Located]:
    """Return the sequences of steps inside a step: one for a pipeline or a repeat, and one for each branch."""
    if isinstance(step, PipelineStep | RepeatStep):
        return [located(step.steps, (*path, "steps"))]
    sequences = []
    if isinstance(step, ParallelStep):
        for place, branch in enumerate(step.parallel):
            branch_path = (*path, "parallel", place)
            if isinstance(branch, tuple):
                sequences.append(located(branch, branch_path))
            else:
                sequences.append([(branch, branch_path)])
    return sequences


def branches(step: ParallelStep) -> list[tuple[Step, ...]]:
    """Return each branch as a sequence of steps, even one that is written as a lone step."""
    return [branch if isinstance(branch, tuple) else (branch,) for branch in step.parallel]


def size_of(step: Step) -> Amount | None:
    """Return how many agents, items or rounds a step asks for, if it says."""
    if isinstance(step, AgentStep):
        return step.count
    if isinstance(step, PipelineStep):
        return step.pipeline
    if isinstance(step, RepeatStep):
        return step.repeat
    return None


def chances_of(step: Step) -> Iterator[Amount]:
    """Yield a step's `chance` and its `stop`, where it has them."""
    if step.chance:
        yield step.chance
    if isinstance(step, StopStep):
        yield step.stop


def can_resize(step: Step) -> bool:
    """Return whether a step is a pipeline or has a named count. A literal one, such as three votes, stays."""
    if isinstance(step, AgentStep):
        return step.count is not None and bool(step.count.name)
    return isinstance(step, PipelineStep)


def can_end_early(step: RepeatStep) -> bool:
    """Return whether a loop may end before its last round, by running dry or by a `stop`."""
    if step.until_dry:
        return True
    return any(isinstance(inner, StopStep) for inner in StepIndex(step.steps).steps)


def is_whole(per_agent: Quantity) -> bool:
    """Return whether each agent returns just this many entries, and not this many on average."""
    return per_agent.is_exact and per_agent.low.is_integer()


def _walk(steps: Located, within: tuple[Placed, ...]) -> Iterator[Placed]:
    """Yield each step, and after it those inside it."""
    for step, path in steps:
        placed = Placed(step, path, within)
        yield placed
        for sequence in children(step, path):
            yield from _walk(sequence, (*within, placed))


class Outliner:
    """Works out the fields of a Workflow from a scenario's file."""

    def __init__(self, file: ScenarioFile) -> None:
        self._file = file
        self._index = StepIndex(file.steps)
        self._quantities = list(self._keyed_quantities())

    def stages(self, as_written: ScenarioFile) -> tuple[Stage, ...]:
        """Return a stage for each agent step. What is expected of one is for its batch and effort `as_written`."""
        stages = []
        written_agents = StepIndex(as_written.steps).placed_agents
        for (step, placed), (written, written_place) in zip(
            self._index.placed_agents, written_agents, strict=False
        ):
            options = {key: getattr(step, key) for key in AgentOptions.model_fields}
            options["usage"] = step.usage.over(self._file.settings.usage)
            if files := files_given_to(placed, self._index):
                options["usage"] = options["usage"].with_file_tokens(files.tokens_each)
            if step.returns and step.output_schema is None:
                options["output_schema"] = f"returned by {step.agent}"
            stage = Stage(step.agent, AgentOptions.model_construct(**options))
            stages.append(stage.expected_for(_usual_batch(written_place), written.effort))
        return tuple(stages)

    def inputs(self) -> list[Input]:
        """Return the named inputs in use, the lengths of lists, and every range or count of files.

        The size of the first fan-out comes first. A named input has the unit of a fan-out that it sizes, or else that
        of its first use.
        """
        sizes = [size.quantity for size in map(size_of, self._index.steps) if size and size.quantity]
        named_sizes = {size.input: size for size in sizes if size.input}
        quantities = dict(islice(named_sizes.items(), 1))
        for path, quantity in self._quantities:
            if quantity.input:
                quantities.setdefault(quantity.input, named_sizes.get(quantity.input, quantity))
            elif quantity.files or not quantity.is_exact or ".returns." in path:
                quantities[path] = quantity

        inputs = {
            key: Input(key, quantity, Source.SCENARIO, is_named=quantity.input is not None)
            for key, quantity in quantities.items()
        }
        followers = self._followers()
        # Where several stages return one input, the widest shows most of it.
        for step, _ in sorted(self._index.placed_agents, key=lambda agent: _depth(agent[1])):
            for name, length in step.returns.items():
                key = length.input or f"{step.agent}.returns.{name}"
                follower, agents_per_item = followers.get(fold(name), (None, 1.0))
                inputs[key] = replace(
                    inputs[key],
                    stage=step.agent,
                    name=name,
                    is_per_item=True,
                    follower=follower,
                    agents_per_item=agents_per_item,
                )
        return list(inputs.values())

    def work_unit(self) -> str:
        """Return what the first step that can be resized counts, in the plural."""
        for step in self._index.steps:
            if isinstance(step, RepeatStep):
                return "rounds"
            size = size_of(step)
            if size and can_resize(step):
                return size.name or "items"
        return "items"

    def factors(self) -> tuple[str, ...]:
        """Return the names of the per-trial draws, those that matter most first.

        The order depends on the steps alone, so that changing a value changes no one's luck.
        """
        agents = self._index.agents
        depths = {step.agent: _depth(placed) for step, placed in self._index.placed_agents}
        deepest_first = sorted(depths, key=depths.__getitem__, reverse=True)
        numerous = [f"{name}.size" for name in deepest_first if depths[name]]
        lists = [f"{step.agent}.returns.{name}" for step in agents for name in step.returns]
        everyone = [f"{step.agent}.size" for step in agents]
        by_importance = [*numerous[:2], *lists, *self._file.inputs, *numerous, RUN_PACE, *everyone]
        return tuple(dict.fromkeys(by_importance))  # each name keeps its first place

    def is_fixed(self) -> bool:
        """Return whether nothing about the calls is left to chance."""
        if any(_depends_on_luck(step) for step in self._index.steps):
            return False
        return all(quantity.is_exact for _, quantity in self._quantities)

    def _followers(self) -> dict[str, tuple[str, float]]:
        """Return, by list, the first stage whose agents grow with it, and its agents for each entry."""
        followers: dict[str, tuple[str, float]] = {}
        for step, placed in self._index.placed_agents:
            for name, agents_per_item in _lists_behind(placed):
                followers.setdefault(fold(name), (step.agent, agents_per_item))
        return followers

    def _keyed_quantities(self) -> Iterator[tuple[str, Quantity]]:
        """Yield every quantity in the file, with the key that `--set` knows it by."""
        yield from _quantities_in(vars(self._file.settings), prefix="")
        agents = self._index.agents
        agents_passed = 0
        for step in self._index.steps:
            # A step goes by the name of the next agent, or of the last if none follows.
            namesake = agents[min(agents_passed, len(agents) - 1)]
            yield from _quantities_in(vars(step), prefix=f"{namesake.agent}.")
            if isinstance(step, AgentStep):
                agents_passed += 1


def _usual_batch(agent: Placed) -> float:
    """Return the items that an agent has. Votes and retries, which have a plain number, each get the whole batch."""
    for around in reversed((*agent.within, agent)):
        step = around.step
        size = size_of(step)
        if size and isinstance(step, AgentStep | PipelineStep) and step.per_agent:
            most = size.quantity.median if size.quantity and not size.quantity.files else inf
            return max(min(step.per_agent.median, most), 1)
        if size and size.quantity is None:
            break
    return 1


def _depth(placed: Placed) -> int:
    """Return how many counts, pipelines and loops multiply a step."""
    return sum(size_of(around.step) is not None for around in (*placed.within, placed))


def _lists_behind(agent: Placed) -> Iterator[tuple[str, float]]:
    """Yield each name that an agent's number is in proportion to, and its agents for each entry.

    The search goes outwards, and ends at a step that spoils the proportion.
    """
    multipliers: list[float] = []
    for around in reversed((*agent.within, agent)):
        step = around.step
        if step.chance:
            return
        if isinstance(step, AgentStep | PipelineStep) and step.per_agent:
            return
        if isinstance(step, PipelineStep):
            if step.cap:
                return
            if step.keep:
                multipliers.append(step.keep.median)
        size = size_of(step)
        if size is None:
            continue
        if size.name:
            yield size.name, prod(multipliers)
        if size.quantity is None:
            return
        multipliers.append(size.quantity.median)


def _depends_on_luck(step: Step) -> bool:
    """Return whether a step's calls can differ between trials, even if all its values are exact."""
    if isinstance(step, AgentStep | PipelineStep) and step.per_agent:
        return True
    if isinstance(step, PipelineStep) and step.keep:
        return True
    if isinstance(step, RepeatStep) and (step.decay or step.until_dry):
        return True
    quantities = [chance.quantity for chance in chances_of(step) if chance.quantity]
    if isinstance(step, AgentStep):
        quantities += step.returns.values()
    return any(quantity.high % 1 != 0 for quantity in quantities)


def _quantities_in(values: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Quantity]]:
    """Yield the quantities among a section's values, and in the sections inside it, with dotted keys."""
    for key, value in values.items():
        if isinstance(value, Quantity):
            yield prefix + key, value
        elif isinstance(value, Amount) and value.quantity:
            yield prefix + key, value.quantity
        elif isinstance(value, BaseModel):
            yield from _quantities_in(vars(value), f"{prefix}{key}.")
        elif isinstance(value, dict):
            yield from _quantities_in(value, f"{prefix}{key}.")


def with_file_counts(tree: Any, count_files: CountFiles, locate: Locate, path: KeyPath = ()) -> Any:
    """Return a copy of a scenario's tree with a FileCount for each `glob:`. Raises InputError."""
    pattern = pattern_in(tree)
    if pattern is not None and _holds_a_count(path):
        try:
            return count_files(pattern)
        except BadValueError as error:
            raise InputError(locate(path, error)) from None
    if isinstance(tree, dict):
        return {key: with_file_counts(part, count_files, locate, (*path, key)) for key, part in tree.items()}
    if isinstance(tree, list):
        return [with_file_counts(part, count_files, locate, (*path, n)) for n, part in enumerate(tree)]
    return tree


def files_given_to(agent: Placed, index: StepIndex) -> FileCount | None:
    """Return the files that are an agent's items, if they are files.

    Its items are those of the nearest fan-out. Votes and retries on a file, which have a plain number, leave it so.
    """
    for around in reversed((*agent.within, agent)):
        size = size_of(around.step)
        if size is None:
            continue
        if files := _files_behind(size, index):
            return files
        is_repetition = isinstance(around.step, AgentStep | RepeatStep) and size.quantity is not None
        if not is_repetition:
            break
    return None


def _files_behind(size: Amount, index: StepIndex) -> FileCount | None:
    """Return the files that a count comes from: directly, through an input, or through a returned list."""
    if size.quantity and size.quantity.files:
        return size.quantity.files
    if size.name and fold(size.name) in index.source_of:
        lister = index.agents[index.source_of[fold(size.name)]]
        for name, length in lister.returns.items():
            if fold(name) == fold(size.name):
                return length.files
    return None


def _holds_a_count(path: KeyPath) -> bool:
    """Return whether a path leads to a count. Elsewhere, as in a description, `glob:` is plain text."""
    keys = [fold(str(key)) for key in path[-2:]]
    return len(keys) == 2 and (keys[0] in _SECTIONS_OF_COUNTS or keys[1] in _COUNT_KEYS)
