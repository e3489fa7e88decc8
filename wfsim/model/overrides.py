"""`--set KEY=VALUE`: what a key points to, how its value is applied, and which flag a fault comes from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from wfsim.model.errors import BadValueError, Problem, unknown
from wfsim.model.fields import KeyPath, fold, shared_depth, spelled
from wfsim.model.settings import Settings, Usage
from wfsim.model.stage import FIGURES
from wfsim.shell import quoted


@dataclass(frozen=True)
class Flag:
    """One `--set KEY=VALUE`, as the user gave it."""

    key: str
    value: Any

    def problem(self, error: BadValueError) -> Problem:
        """Return the error as a fault of this flag, with a corrected flag to paste where one is clear."""
        return Problem(str(error), f"--set {self.key}={self.value}", corrected=self._corrected(error))

    def _corrected(self, error: BadValueError) -> str | None:
        if error.fix is None:
            return None
        wrong, right = error.fix
        key = self.key
        value = str(self.value)
        # Only one place changes: the 0 of `round10.requests=0` also stands in its key.
        if wrong != value and f".{wrong}." in f".{key}.":
            before, _, after = f".{key}.".rpartition(f".{wrong}.")
            key = f"{before}.{right}.{after}".strip(".")
        elif wrong in value:
            value = value.replace(wrong, right, 1)
        else:
            return None
        return set_flag(key, value)


def set_flag(key: str, value: object) -> str:
    """Return `--set KEY=VALUE`, quoted so that it can be pasted into a shell."""
    return "--set " + quoted(f"{key}={value}")


class Overrides:
    """A tree of keys and values that flags change, and that remembers which flag changed what."""

    def __init__(self, tree: dict[str, Any]) -> None:
        self.tree = tree
        self._flags: dict[KeyPath, Flag] = {}

    def apply(self, flag: Flag, path: KeyPath) -> None:
        """Put the flag's value at a path. The tree that was given is left as it was."""
        self.tree = _put(self.tree, path, flag.value)
        self._flags[_folded(path)] = flag

    def has_set(self, path: KeyPath) -> bool:
        """Return whether a flag has set this very path."""
        return _folded(path) in self._flags

    def flag_at(self, path: KeyPath) -> Flag | None:
        """Return the flag that set this path, something inside it or something around it."""
        path = _folded(path)
        for changed, flag in self._flags.items():
            if shared_depth(changed, path) == min(len(changed), len(path)):
                return flag
        return None

    def flag_nearest(self, path: KeyPath) -> Flag | None:
        """Return the flag whose path starts most like this one, or None if all start otherwise.

        Where the tree was sound before the flags, that is the cause of a fault at the path.
        """
        depths = {changed: shared_depth(changed, _folded(path)) for changed in self._flags}
        if not any(depths.values()):
            return None
        return self._flags[max(depths, key=depths.__getitem__)]


class Address(NamedTuple):
    """The place that a flag's key points to."""

    section: Literal["inputs", "settings", "agents"]
    path: tuple[str, ...]
    """For an agent, its name comes first."""


def address(
    key: str, inputs: Sequence[str], agents: Sequence[str], other_keys: Sequence[str] = ()
) -> Address:
    """Return what a key points to. Raises BadValueError, with the nearest key, if it points to nothing.

    The nearest may be one of the `other_keys`, which the caller deals with itself.
    """
    input_name = spelled(key.removeprefix("inputs."), inputs)
    if input_name:
        return Address("inputs", (input_name,))

    parts = key.split(".")
    for cut in range(len(parts) - 1, 0, -1):  # an agent's name may hold dots of its own
        agent = spelled(".".join(parts[:cut]), agents)
        if agent:
            section = ("expect",) if spelled(parts[cut], FIGURES) else ()
            return Address("agents", (agent, *section, *_with_usage(parts[cut:])))

    first = fold(parts[0])
    if first == "settings" and len(parts) > 1:
        return Address("settings", _with_usage(parts[1:]))
    if first in Settings.key_names() or first in Usage.key_names():
        return Address("settings", _with_usage(parts))

    if spelled(key, agents):
        raise BadValueError(f"`{key}` is an agent. Name one of its keys, as in `{key}.model=sonnet`.")
    if len(parts) > 1:
        raise unknown("agent", parts[0], agents)
    if spelled(key, FIGURES) and agents:
        raise BadValueError(f"this is a key of an agent. Name one, as in `{agents[0]}.{key}`.")
    if first in Settings.hints:
        raise Settings.stray_key(key)
    raise unknown("input or setting", key, [*inputs, *other_keys, *Settings.key_names().values()])


def layered(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Return both sets of values, in the order in which they apply.

    Two keys can point to one place, so a key that is set again moves to the end.
    """
    kept = {key: value for key, value in earlier.items() if key not in later}
    return {**kept, **later}


def _put(tree: Any, path: KeyPath, value: Any) -> Any:
    """Return a copy of nested dicts and lists with one value replaced, or removed for None.

    Copying keeps apart the parts that YAML anchors share.
    """
    if not path:
        return value
    key = path[0]
    rest = path[1:]
    if isinstance(key, int):
        entries = list(tree)
        entries[key] = _put(entries[key], rest, value)
        return entries
    mapping = dict(tree) if isinstance(tree, dict) else {}
    key = spelled(key, mapping) or key
    if value is None and not rest:
        mapping.pop(key, None)
    else:
        mapping[key] = _put(mapping.get(key), rest, value)
    return mapping


def _with_usage(parts: Sequence[str]) -> tuple[str, ...]:
    """Return the path in full: `verify.requests` is short for `verify.usage.requests`."""
    if fold(parts[0]) in Usage.key_names():
        return ("usage", *parts)
    return tuple(parts)


def _folded(path: KeyPath) -> KeyPath:
    """Return the path without its spelling, so that `Verify.agentType` equals `verify.agent_type`."""
    return tuple(fold(str(part)) for part in path)
