"""What the keys of `--set` mean in a script: its settings, stages, inputs, args and constants."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wfsim.model.errors import BadValueError, InputError, Problem, unknown
from wfsim.model.fields import KeyPath, Locate, fold, read_quantity, validate
from wfsim.model.inputs import Input, Source
from wfsim.model.overrides import Address, Flag, Overrides, address
from wfsim.model.quantity import CountFiles, Quantity, Unit, pattern_in
from wfsim.model.settings import Settings, Usage
from wfsim.model.stage import FIGURES, AgentOptions, Stage
from wfsim.script.discover.finder import with_arg
from wfsim.script.discover.outline import Outline
from wfsim.script.discover.stages import Cast
from wfsim.script.plan.pool import typical_execution
from wfsim.script.sandbox.execution import Setup
from wfsim.script.syntax.handles import Handle

_MOST_TRIED = 24


def _address(outline: Outline, key: str) -> Address:
    """Return what a key points to, unless that is a constant. Raises BadValueError."""
    inputs = [one.key for one in outline.inputs]
    stages = [cast.name for cast in outline.naming.stages]
    return address(_input_named(outline, key) or key, inputs, stages, other_keys=Constants(outline).keys)


def address_of_figure(outline: Outline, key: str) -> Address:
    """Return the input, or the key of a stage's `expect`, that a key points to. Raises BadValueError."""
    with suppress(BadValueError):
        target = _address(outline, key)
        is_of_stage = target.section == "agents" and target.path[1:-1] == ("expect",)
        if is_of_stage or target.section == "inputs":
            return target
    _input_named(outline, key)  # which says so if several inputs have the name
    of_stages = [f"{cast.name}.{figure}" for cast in outline.naming.stages for figure in FIGURES]
    raise unknown("name", key, [*(one.key for one in outline.inputs), *of_stages])


def stages_named(outline: Outline, name: str) -> list[str]:
    """Return the stage of this name, and the others of the family that it names."""
    family = [cast.name for cast in outline.naming.stages if fold(cast.named.family) == fold(name)]
    return list(dict.fromkeys([name, *family]))


def _input_named(outline: Outline, key: str) -> str | None:
    """Return the full name of the input that a key means, if any. Raises BadValueError for several.

    A list also goes by the name that a scenario would give it, and by its short names if no key has them.
    """
    matches = []
    for one in outline.inputs:
        if fold(key) == fold(one.key):
            return one.key
        stage = outline.naming.name_at(one.origin)
        bare_name = one.key.rpartition(".")[2]
        names = [f"{stage}.returns.{bare_name}"]
        if fold(bare_name) not in Settings.key_names() and fold(bare_name) not in AgentOptions.key_names():
            names += [bare_name, f"{stage}.{bare_name}"]
        if fold(key) in map(fold, names):
            matches.append(one.key)
    if len(matches) > 1:
        raise BadValueError(f"several inputs go by this name. Use one of: {', '.join(matches)}.")
    return matches[0] if matches else None


class Changes:
    """A script's settings, stages, inputs and args, as `--set` leaves them."""

    def __init__(
        self,
        outline: Outline,
        settings: Mapping[str, Any],
        setup: Setup,
        count_files: CountFiles,
        givens: Mapping[str, Input],
        expected: Mapping[str, Mapping[str, Any]],
    ) -> None:
        self._outline = outline
        self._count_files = count_files
        agents = {
            cast.name: {**cast.options, "expect": expected.get(cast.name, {})}
            for cast in outline.naming.stages
        }
        self._overrides = Overrides({"settings": dict(settings), "agents": agents})
        self.inputs = {one.key: one for one in outline.inputs}
        for key in givens.keys() & self.inputs.keys():
            given = givens[key]
            self.inputs[key] = self.inputs[key].with_quantity(given.quantity, given.source, given.basis)
        self.setup = setup
        self.args: dict[str, str] = {}
        """The text of each `args.NAME` that was set."""

    def settings(self) -> Settings:
        """Return the settings, checked. Raises InputError."""
        return validate(Settings, self._overrides.tree["settings"], self.locate("settings"))

    def stage(self, cast: Cast, settings: Settings, item_tokens: float | None) -> Stage:
        """Return a stage with its options checked. `item_tokens` are those of real files. Raises InputError."""
        name = cast.name
        given = self._overrides.tree["agents"][name]
        options = validate(AgentOptions, given, self.locate("agents", name))
        usage = options.usage.over(settings.usage)
        if item_tokens:
            usage = usage.with_file_tokens(item_tokens)
        is_guessed = not self.has_set("agents", name, "role")
        role_shares = cast.role_shares if is_guessed else {}
        return Stage(
            name, options.model_copy(update={"usage": usage}), cast.named.kind.phase, role_shares, is_guessed
        )

    def has_set(self, *path: str) -> bool:
        """Return whether a flag has set this path, which starts with `settings` or `agents`."""
        return self._overrides.has_set(path)

    def locate(self, section: str, *within: str) -> Locate:
        """Return a function that traces a fault in this part of the tree to its flag, or else its file."""
        file = self._outline.program.main.name if section == "agents" else "Claude Code's settings"

        def problem(path: KeyPath, error: BadValueError) -> Problem:
            flag = self._overrides.flag_at((section, *within, *path))
            if flag:
                return flag.problem(error)
            key = ".".join(str(part) for part in (*within, *path))
            return Problem(str(error), file, key=key or None)

        return problem

    def apply(self, flag: Flag) -> None:
        """Change what the flag's key points to. Raises BadValueError."""
        if _input_named(self._outline, flag.key) is None and flag.key.startswith("args."):
            self._set_arg(flag)
            return
        target = _address(self._outline, flag.key)
        if target.section == "inputs":
            self._set_input(target.path[0], flag.value)
        elif target.section == "agents":
            agent, *keys = target.path
            for name in stages_named(self._outline, agent):
                self._overrides.apply(flag, ("agents", name, *keys))
        else:
            self._overrides.apply(flag, ("settings", *target.path))

    def _set_input(self, name: str, value: Any) -> None:
        one = self.inputs[name]
        pattern = pattern_in(value)
        if pattern is not None:
            value = self._count_files(pattern)
        quantity = read_quantity(value, one.quantity.unit, {})
        source = Source.FILES if quantity.files else Source.YOURS
        self.inputs[name] = one.with_quantity(quantity, source)

    def _set_arg(self, flag: Flag) -> None:
        setup = self.setup
        name = flag.key.removeprefix("args.")
        if not isinstance(setup.args, dict | None) or setup.fixed["args"] not in ("thing", "absent"):
            raise BadValueError("this script's args are not an object. Pass them whole, with --args.")
        if name not in self._outline.program.main.analysis.fields_read:
            raise BadValueError(f"the script never reads `{name}`.")
        value = flag.value
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):  # text that is no JSON stays as it is
                value = json.loads(value, parse_constant=str)
        args, fixed = with_arg(setup.args, setup.fixed, name, value)
        self.setup = replace(setup, args=args, fixed=fixed)
        self.args[flag.key] = str(flag.value)


class Constants:
    """A script's top-level numbers, such as `MAX_ROUNDS`, and the keys of `--set` that point to them.

    A constant may bound a list, stand in a prompt or switch a stage on. So one that is set is written into the text,
    and the script is read again: the forecast is that of the edited file.
    """

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        inputs = {one.key for one in outline.inputs}
        self._taken = {*map(fold, inputs), *Settings.key_names(), *Usage.key_names()}
        self._handles: dict[str, Handle] = {}
        for handle in outline.program.main.analysis.handles:
            if handle.value is not None:
                name = handle.name
                is_taken = name in inputs or (fold(name) in self._taken and not name.isupper())
                self._handles[f"const.{name}" if is_taken else name] = handle

    @property
    def keys(self) -> list[str]:
        """Each is the constant's name, with `const.` in front if a setting or another input is spelt so."""
        return list(self._handles)

    def named(self, key: str) -> Input | None:
        """Return the constant that a key means, if any. Another spelling will do where it means nothing else."""
        key = key.removeprefix("inputs.")
        alike = [own for own in self._handles if fold(own) == fold(key) and fold(key) not in self._taken]
        for own in (key, key.removeprefix("const."), *alike):
            if own in self._handles:
                return _as_input(own, self._handles[own].value or 0, Source.SCRIPT)
        return None

    def set_by(self, values: Mapping[str, Any]) -> dict[str, Input]:
        """Return, by their key in `values`, the constants that those set. Raises InputError."""
        found = {}
        for key, value in values.items():
            if constant := self.named(key):
                try:
                    found[key] = _as_input(constant.key, _number(value), Source.YOURS)
                except BadValueError as error:
                    raise InputError(Flag(key, value).problem(error)) from None
        return found

    def written_in(self, constants: Mapping[str, Input]) -> bytes | None:
        """Return the script's text with these values, or None if it has them already. No line moves."""
        code = written = self._outline.program.main.text.encode()
        for key, handle in reversed(self._handles.items()):
            if key in constants and constants[key].quantity.low != handle.value:
                [span] = handle.spans
                number = f"{constants[key].quantity.low:.12f}".rstrip("0").removesuffix(".")
                code = code[: span.start] + number.encode() + code[span.end :]
        return None if code == written else code

    def that_change_the_work(self) -> Iterator[Input]:
        """Yield those with which a typical run starts other agents when they are lower or higher."""
        usual = self._agents({}) if self._handles else None
        for key, handle in list(self._handles.items())[:_MOST_TRIED]:
            value = handle.value or 0.0
            lower = min(value, 1) if value.is_integer() else value / 2
            if any(self._agents({handle.key: other}) != usual for other in {lower, 2 * value + 1} - {value}):
                yield _as_input(key, value, Source.SCRIPT)

    def _agents(self, edits: Mapping[str, float]) -> Counter[str] | None:
        """Return a typical run's agents by origin, or None if the script runs away."""
        try:
            return typical_execution(self._outline, edits).counts
        except InputError:
            return None


def _number(value: Any) -> float:
    quantity = read_quantity(value, Unit.NUMBER, {})
    if not quantity.is_exact:
        raise BadValueError("a constant has one value. To try several, use `wfsim compare` with --vary.")
    return float(quantity.low)


def _as_input(key: str, value: float, source: Source) -> Input:
    unit = Unit.COUNT if float(value).is_integer() else Unit.NUMBER
    return Input(key, Quantity(value, value, unit), source)
