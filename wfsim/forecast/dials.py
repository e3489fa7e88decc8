"""What somebody can change to make a workflow smaller or cheaper, and how to tell them to, in its own terms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from wfsim.model import units
from wfsim.model.inputs import Input
from wfsim.model.workflow import Workflow
from wfsim.script.discover.inputs import ScriptInput
from wfsim.script.prompts.nouns import singular, words_of
from wfsim.script.script import Script
from wfsim.script.syntax.handles import Handle, Span

_LONGEST_QUOTE = 80


@dataclass(frozen=True)
class Change:
    """One part of an edit."""

    kind: Literal["cut", "constant", "arg", "input", "model"]
    name: str
    """The list, constant or arg, the input of a scenario, or the stage that gets another model."""
    value: int | str
    lines: tuple[int, ...]
    """Where a script is edited."""
    words: str
    instruction: str


@dataclass(frozen=True)
class Dial:
    """A whole number that somebody can lower."""

    key: str
    """That of an input, or of a script's handle."""
    size: int
    """As the workflow has it, in a typical run."""
    most: int
    """The largest size that may still be a change."""
    turned: Callable[[Workflow, int], Workflow]
    change: Callable[[int], Change]


def dials_of(workflow: Workflow) -> list[Dial]:
    """Return the numbers that may make a workflow smaller, the easiest to change first."""
    if not isinstance(workflow, Script):
        counts = [one for one in workflow.inputs.values() if one.is_named and not one.is_per_agent]
        return [_of_input(one, partial(_input_change, one)) for one in counts]
    args = [one for one in workflow.pool.inputs if one.arg is not None]
    return [*(_of_input(one, partial(_arg_change, workflow, one)) for one in args), *_of_handles(workflow)]


def model_change(workflow: Workflow, stage: int, family: str) -> Change:
    """Return the change that puts a stage on another model."""
    name = workflow.stages[stage].name
    words = f"{name} on {family.title()}"
    if not isinstance(workflow, Script):
        instruction = f"Give `{name}` `model: {family}`."
        return Change("model", name, family, (), words, instruction)

    program = workflow.reading.outline.program
    paths = _paths_to(workflow, stage)
    lines = tuple(sorted({program.sites[path[-1]].line for path in paths}))
    option = f"`model: '{family}'`"
    if written := workflow.stages[stage].options.model:
        option += f" in place of '{written}'"
    instruction = (
        f"Give the `{name}` agents {option}, in the options of the `agent()` call on {_lines(lines)}"
    )
    others = (_paths_to(workflow, other) for other in range(len(workflow.stages)) if other != stage)
    if {path[-1] for path in paths} & {path[-1] for own in others for path in own}:
        instruction += ". That call starts other agents too, whose options must stay as they are"
    return Change("model", name, family, lines, words, f"{instruction}.")


def can_change_model(workflow: Workflow, stage: int) -> bool:
    """Return whether an edit of the workflow's own file decides a stage's model."""
    if workflow.settings.is_in_force("force_subagent_model"):
        return False
    if not isinstance(workflow, Script):
        return True
    program = workflow.reading.outline.program
    paths = _paths_to(workflow, stage)
    return bool(paths) and all(program.source_of(path[-1]) is program.main for path in paths)


def _paths_to(script: Script, stage: int) -> list[list[int]]:
    """Return each path of sites that leads to a stage's agents. It ends at an `agent()` call."""
    origins = script.reading.outline.naming.origins()
    paths = [origin.partition("|")[0] for origin, own in origins if own == stage]
    return [[int(site) for site in path.split(",")] for path in paths if path]


def _of_input(one: Input, change: Callable[[int], Change]) -> Dial:
    def turned(workflow: Workflow, size: int) -> Workflow:
        return workflow.with_values({one.key: size})

    return Dial(one.key, round(one.quantity.median), round(one.quantity.high) - 1, turned, change)


def _of_handles(script: Script) -> Iterator[Dial]:
    """Yield a dial for each whole constant, and for each list that a typical run comes to."""
    lengths = script.pool.layout(0).lengths
    longest = script.pool.layout(script.pool.size // 2).lengths
    for handle in script.reading.outline.program.main.analysis.handles:
        turned = partial(_edited, handle.key)
        if handle.value is None and handle.key in lengths:
            most = max(lengths[handle.key], longest.get(handle.key, 0)) - 1
            yield Dial(handle.key, lengths[handle.key], most, turned, partial(_cut, handle))
        elif handle.value is not None and handle.value.is_integer() and handle.value > 1:
            yield Dial(
                handle.key,
                int(handle.value),
                int(handle.value) - 1,
                turned,
                partial(_constant_change, handle),
            )


def _edited(key: str, script: Workflow, size: int) -> Workflow:
    assert isinstance(script, Script)
    return script.edited(key, size)


def _input_change(one: Input, size: int) -> Change:
    instruction = f"Under `inputs`, write `{one.key}: {size}`."
    return Change("input", one.key, size, (), f"{one.key} = {size:,}", instruction)


def _arg_change(script: Script, one: ScriptInput, size: int) -> Change:
    name = f"args.{one.arg}" if one.arg else "args"
    args = script.pool.base.args
    if isinstance(args.get(one.arg) if isinstance(args, dict) else args, list):
        instruction = f"Pass only the first {size} of the entries of `{name}`, in the same order."
        return Change("arg", name, size, (), _the_first(size, one.arg or ""), instruction)
    instruction = f"Pass {size} as `{name}`, and leave any other args as they are."
    return Change("arg", name, size, (), f"{name} = {size:,}", instruction)


def _constant_change(handle: Handle, size: int) -> Change:
    [span] = handle.spans
    instruction = f"On line {span.line}, change `{handle.name}` from {span.text} to {size}."
    return Change("constant", handle.name, size, (span.line,), f"{handle.name} = {size:,}", instruction)


def _cut(handle: Handle, size: int) -> Change:
    lines = tuple(sorted({span.line for span in handle.spans}))
    words = _the_first(size, handle.name) + (" each time" if handle.is_repeated else "")
    span = handle.spans[0]
    sliced = f".slice(0, {size})"
    if len(span.text) <= _LONGEST_QUOTE and "\n" not in span.text and "`" not in span.text:
        instruction = f"On {_lines(lines)}, replace the list `{span.text}` with `{_enclosed(span)}{sliced}`."
        places = [f"before `{one.followed_by}` on line {one.line}" for one in handle.spans if one.followed_by]
        if places:
            instruction += (
                f" Change it only {units.listed(places, most=len(places))}, not elsewhere on the line."
            )
    else:
        start = span.text[:_LONGEST_QUOTE].partition("\n")[0].partition("`")[0].strip()
        last_line = span.line + span.text.count("\n")
        end = f" and ends on line {last_line}" if last_line > span.line else ""
        enclose = ", after putting it in parentheses" if span.needs_parentheses else ""
        instruction = (
            f"Add `{sliced}` to the list that starts with `{start}` on {_lines(lines)}{end}{enclose}."
        )
    return Change("cut", handle.name or "items", size, lines, words, instruction)


def _enclosed(span: Span) -> str:
    return f"({span.text})" if span.needs_parentheses else span.text


def _the_first(size: int, name: str) -> str:
    """Return `the first 95 files`, or `the first 95 of todo` for a name that is not one plural word."""
    noun = " ".join(words_of(name)) or "items"
    if singular(noun) == noun or " " in noun:
        return f"the first {size:,} of `{name}`"
    return f"the first {singular(noun)}" if size == 1 else f"the first {size:,} {noun}"


def _lines(lines: tuple[int, ...]) -> str:
    numbers = units.listed([str(line) for line in lines], most=len(lines))
    return f"line {numbers}" if len(lines) == 1 else f"lines {numbers}"
