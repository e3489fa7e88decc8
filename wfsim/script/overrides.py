"""What the keys of `--set` mean in a script: its settings, stages, inputs and args."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wfsim.model.errors import BadValueError, InputError, Problem, unknown
from wfsim.model.fields import KeyPath, Locate, fold, read_quantity, validate
from wfsim.model.inputs import Input, Source
from wfsim.model.overrides import Address, Flag, Overrides, address
from wfsim.model.quantity import CountFiles, pattern_in
from wfsim.model.settings import Settings
from wfsim.model.stage import FIGURES, AgentOptions, Stage
from wfsim.script.constants import Constants
from wfsim.script.discover.finder import with_arg
from wfsim.script.discover.inputs import ScriptInput
from wfsim.script.discover.outline import Outline
from wfsim.script.discover.stages import Cast
from wfsim.script.sandbox.execution import Setup


class Names:
    """What the keys of `--set` point to in a script."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._inputs = [one.key for one in outline.inputs]
        self._stages = [cast.name for cast in outline.naming.stages]

    def address(self, key: str) -> Address:
        """Return what a key points to, unless that is a constant. Raises BadValueError."""
        constants = Constants(self._outline).keys
        return address(self.input_named(key) or key, self._inputs, self._stages, other_keys=constants)

    def address_of_figure(self, key: str) -> Address:
        """Return the input, or the key of a stage's `expect`, that a key points to. Raises BadValueError."""
        with suppress(BadValueError):
            target = self.address(key)
            is_of_stage = target.section == "agents" and target.path[1:-1] == ("expect",)
            if is_of_stage or target.section == "inputs":
                return target
        self.input_named(key)  # which says so if several inputs have the name
        of_stages = [f"{stage}.{figure}" for stage in self._stages for figure in FIGURES]
        raise unknown("name", key, [*self._inputs, *of_stages])

    def stages_named(self, name: str) -> list[str]:
        """Return the stage of this name, and the others of the family that it names."""
        names = [name]
        for cast in self._outline.naming.stages:
            if fold(cast.family) == fold(name) and cast.name != name:
                names.append(cast.name)
        return names

    def input_named(self, key: str) -> str | None:
        """Return the full name of the input that a key means, if any. Raises BadValueError for several."""
        matches = []
        for one in self._outline.inputs:
            if fold(key) == fold(one.key):
                return one.key
            if fold(key) in map(fold, self._other_names(one)):
                matches.append(one.key)
        if len(matches) > 1:
            raise BadValueError(f"several inputs go by this name. Use one of: {', '.join(matches)}.")
        return matches[0] if matches else None

    def _other_names(self, one: ScriptInput) -> list[str]:
        """Return the name that a scenario would give a list, and its short names if no key has them."""
        stage = self._outline.naming.name_at(one.origin)
        bare_name = one.key.rpartition(".")[2]
        names = [f"{stage}.returns.{bare_name}"]
        if fold(bare_name) not in Settings.key_names() and fold(bare_name) not in AgentOptions.key_names():
            names += [bare_name, f"{stage}.{bare_name}"]
        return names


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
        self._names = Names(outline)
        agents = {
            cast.name: {**cast.options, "expect": expected.get(cast.name)} for cast in outline.naming.stages
        }
        self._overrides = Overrides({"settings": dict(settings), "agents": agents})
        self.inputs = {one.key: one for one in outline.inputs}
        for key in givens.keys() & self.inputs.keys():
            given = givens[key]
            self.inputs[key] = self.inputs[key].with_quantity(given.quantity, given.source, given.basis)
        self.setup = setup
        self.args: dict[str, str] = {}
        """The text of each `args.NAME` that was set."""

    def apply(self, flag: Flag) -> None:
        """Change what the flag's key points to. Raises InputError."""
        try:
            self._apply(flag)
        except BadValueError as error:
            raise InputError(flag.problem(error)) from None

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
        return Stage(name, options.model_copy(update={"usage": usage}), cast.phase, role_shares, is_guessed)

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

    def _apply(self, flag: Flag) -> None:
        if self._names.input_named(flag.key) is None and flag.key.startswith("args."):
            self._set_arg(flag)
            return
        target = self._names.address(flag.key)
        if target.section == "inputs":
            self._set_input(target.path[0], flag.value)
        elif target.section == "agents":
            agent, *keys = target.path
            for name in self._names.stages_named(agent):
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
        args, fixed = with_arg(setup.args, setup.fixed, name, _parsed(flag.value))
        self.setup = replace(setup, args=args, fixed=fixed)
        self.args[flag.key] = str(flag.value)


def _parsed(value: Any) -> Any:
    """Return what text means as JSON. Text that is no JSON, and any other value, stays as it is."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return value
