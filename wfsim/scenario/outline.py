"""What can be said of a scenario without running it: where each step stands, and its stages, inputs and unknowns."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice
from math import inf
from typing import Any

from pydantic import BaseModel

from wfsim.model.draws import RUN_PACE
from wfsim.model.fields import KeyPath, fold, spelled
from wfsim.model.inputs import Input, Source
from wfsim.model.quantity import FileCount, Quantity
from wfsim.model.stage import AgentOptions, Stage
from wfsim.scenario.language import (
    AgentStep,
    Amount,
    Branch,
    ParallelStep,
    PipelineStep,
    RepeatStep,
    ScenarioFile,
    Step,
    StopStep,
)


class Outline:
    """A scenario's file, with its steps as a flat list. Names of lists, and those that `reads` gives, are folded.

    It knows steps by their `id()`, so it must be built anew in each process and never pickled.
    """

    def __init__(self, file: ScenarioFile) -> None:
        self.file = file
        self.steps: list[Step] = []
        """Every step, nested ones included, in the order of the file."""
        self._paths: dict[int, KeyPath] = {}
        self._outwards: dict[int, tuple[Step, ...]] = {}
        for step, path, outwards in walk(file.steps):
            self.steps.append(step)
            self._paths[id(step)] = path
            self._outwards[id(step)] = outwards
        self.agents = [step for step in self.steps if isinstance(step, AgentStep)]
        self.stage_of = {step.agent: stage for stage, step in enumerate(self.agents)}
        self.sources: dict[str, list[AgentStep]] = defaultdict(list)
        """By name: the agents that have it, or that return a list which has it."""
        for agent in self.agents:
            for name in (*agent.returns, agent.agent):
                self.sources[fold(name)].append(agent)

    def path(self, step: Step) -> KeyPath:
        """Return where a step stands in the file."""
        return self._paths[id(step)]

    def outwards(self, step: Step) -> tuple[Step, ...]:
        """Return a step, and then those around it from the innermost on."""
        return self._outwards[id(step)]

    @cached_property
    def read_names(self) -> set[str]:
        """The agents and lists that some agent reads."""
        return {fold(name) for step in self.agents for name in step.reads}

    @cached_property
    def varying_lists(self) -> set[str]:
        """The lists to which some agent adds no fixed number of entries."""
        return {
            fold(name) for step in self.agents for name in step.returns if not is_whole(step.returns[name])
        }

    @cached_property
    def deciding_lists(self) -> set[str]:
        """The lists that a `chance` or a `stop` names."""
        return {fold(chance.name) for step in self.steps for chance in _chances_of(step) if chance.name}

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

    def stages(self, as_written: Outline) -> tuple[Stage, ...]:
        """Return a stage for each agent step. What is expected of one is for its batch and effort `as_written`."""
        stages = []
        for step, written in zip(self.agents, as_written.agents, strict=False):
            options = {key: getattr(step, key) for key in AgentOptions.model_fields}
            options["usage"] = step.usage.over(self.file.settings.usage)
            if files := self._files_given_to(step):
                options["usage"] = options["usage"].with_file_tokens(files.tokens_each)
            if step.returns and step.output_schema is None:
                options["output_schema"] = f"returned by {step.agent}"
            stage = Stage(step.agent, AgentOptions.model_construct(**options))
            stages.append(stage.expected_for(as_written._usual_batch(written), written.effort))
        return tuple(stages)

    def inputs(self) -> dict[str, Input]:
        """Return the named inputs in use, the lengths of lists, and every range or count of files.

        The size of the first fan-out comes first. A named input has the unit of a fan-out that it sizes, or else that
        of its first use.
        """
        sizes = [size.quantity for size in map(size_of, self.steps) if size and size.quantity]
        named_sizes = {size.input: size for size in sizes if size.input}
        quantities = dict(islice(named_sizes.items(), 1))
        for path, quantity in self._quantities():
            if quantity.input:
                quantities.setdefault(quantity.input, named_sizes.get(quantity.input, quantity))
            elif quantity.files or not quantity.is_exact or ".returns." in path:
                quantities[path] = quantity

        inputs = {
            key: Input(key, quantity, Source.SCENARIO, is_named=quantity.input is not None)
            for key, quantity in quantities.items()
        }
        followers: dict[str, tuple[str, float]] = {}  # by list: the first stage whose agents grow with it
        for step in self.agents:
            for name, agents_per_item in self._lists_behind(step):
                followers.setdefault(fold(name), (step.agent, agents_per_item))
        # Where several stages return one input, the widest shows most of it.
        for step in sorted(self.agents, key=self._depth):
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
        return inputs

    def work_unit(self) -> str:
        """Return what the first step that can be resized counts, in the plural."""
        for step in self.steps:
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
        deepest_first = sorted(self.agents, key=self._depth, reverse=True)
        numerous = [f"{step.agent}.size" for step in deepest_first if self._depth(step)]
        lists = [f"{step.agent}.returns.{name}" for step in self.agents for name in step.returns]
        everyone = [f"{step.agent}.size" for step in self.agents]
        by_importance = [*numerous[:2], *lists, *self.file.inputs, *numerous, RUN_PACE, *everyone]
        return tuple(dict.fromkeys(by_importance))  # each name keeps its first place

    def is_fixed(self) -> bool:
        """Return whether nothing about the calls is left to chance."""
        if any(_depends_on_luck(step) for step in self.steps):
            return False
        return all(quantity.is_exact for _, quantity in self._quantities())

    def _quantities(self) -> Iterator[tuple[str, Quantity]]:
        """Yield every quantity in the file, with the key that `--set` knows it by."""
        yield from _quantities_in(vars(self.file.settings), prefix="")
        agents_passed = 0
        for step in self.steps:
            # A step goes by the name of the next agent, or of the last if none follows.
            namesake = self.agents[min(agents_passed, len(self.agents) - 1)]
            yield from _quantities_in(vars(step), prefix=f"{namesake.agent}.")
            if isinstance(step, AgentStep):
                agents_passed += 1

    def _depth(self, agent: AgentStep) -> int:
        """Return how many counts, pipelines and loops multiply an agent."""
        return sum(size_of(step) is not None for step in self.outwards(agent))

    def _usual_batch(self, agent: AgentStep) -> float:
        """Return the items that an agent has. Votes and retries, with their plain number, each get the whole batch."""
        for step in self.outwards(agent):
            size = size_of(step)
            if size and (per_agent := batch_of(step)):
                most = size.quantity.median if size.quantity and not size.quantity.files else inf
                return max(min(per_agent.median, most), 1)
            if size and size.quantity is None:
                break
        return 1

    def _lists_behind(self, agent: AgentStep) -> Iterator[tuple[str, float]]:
        """Yield each name that an agent's number is in proportion to, and its agents for each entry.

        The search goes outwards, and ends at a step that spoils the proportion.
        """
        agents_per_item: float = 1
        for step in self.outwards(agent):
            if step.chance or batch_of(step) or (isinstance(step, PipelineStep) and step.cap):
                return
            if isinstance(step, PipelineStep) and step.keep:
                agents_per_item *= step.keep.median
            size = size_of(step)
            if size is None:
                continue
            if size.name:
                yield size.name, agents_per_item
            if size.quantity is None:
                return
            agents_per_item *= size.quantity.median

    def _files_given_to(self, agent: AgentStep) -> FileCount | None:
        """Return the files that are an agent's items, if they are files: directly, or through an input or a list.

        Its items are those of the nearest fan-out. Votes and retries on a file, which have a plain number, leave it so.
        """
        for step in self.outwards(agent):
            size = size_of(step)
            if size is None:
                continue
            if size.quantity and size.quantity.files:
                return size.quantity.files
            if size.name and fold(size.name) in self.sources:
                returns = self.sources[fold(size.name)][-1].returns
                if (name := spelled(size.name, returns)) and returns[name].files:
                    return returns[name].files
            if isinstance(step, PipelineStep) or size.quantity is None:
                break
        return None


def walk(
    node: Step | tuple[Branch, ...], path: KeyPath = ("steps",), around: tuple[Step, ...] = ()
) -> Iterator[tuple[Step, KeyPath, tuple[Step, ...]]]:
    """Yield each step, and after it those inside it. Each comes with its path, and the steps from it outwards."""
    if isinstance(node, tuple):
        for place, entry in enumerate(node):
            yield from walk(entry, (*path, place), around)
        return
    outwards = (node, *around)
    yield node, path, outwards
    if isinstance(node, PipelineStep | RepeatStep):
        yield from walk(node.steps, (*path, "steps"), outwards)
    elif isinstance(node, ParallelStep):
        yield from walk(node.parallel, (*path, "parallel"), outwards)


def size_of(step: Step) -> Amount | None:
    """Return how many agents, items or rounds a step asks for, if it says."""
    if isinstance(step, AgentStep):
        return step.count
    if isinstance(step, PipelineStep):
        return step.pipeline
    if isinstance(step, RepeatStep):
        return step.repeat
    return None


def batch_of(step: Step) -> Quantity | None:
    """Return a step's `per_agent`, if it has one."""
    return step.per_agent if isinstance(step, AgentStep | PipelineStep) else None


def can_resize(step: Step) -> bool:
    """Return whether a step is a pipeline or has a named count. A literal one, such as three votes, stays."""
    if isinstance(step, AgentStep):
        return step.count is not None and bool(step.count.name)
    return isinstance(step, PipelineStep)


def is_whole(per_agent: Quantity) -> bool:
    """Return whether each agent returns just this many entries, and not this many on average."""
    return per_agent.is_exact and per_agent.low.is_integer()


def _chances_of(step: Step) -> Iterator[Amount]:
    """Yield a step's `chance` and its `stop`, where it has them."""
    if step.chance:
        yield step.chance
    if isinstance(step, StopStep):
        yield step.stop


def _depends_on_luck(step: Step) -> bool:
    """Return whether a step's calls can differ between trials, even if all its values are exact."""
    if batch_of(step) or (isinstance(step, PipelineStep) and step.keep):
        return True
    if isinstance(step, RepeatStep) and (step.decay or step.until_dry):
        return True
    quantities = [chance.quantity for chance in _chances_of(step) if chance.quantity]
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
