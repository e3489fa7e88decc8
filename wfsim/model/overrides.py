"""What the key in `--set KEY=VALUE` points to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from wfsim.model.errors import BadValueError, unknown
from wfsim.model.fields import KeyPath, fold, spelled
from wfsim.model.settings import Settings, Usage


class Address(NamedTuple):
    section: Literal["inputs", "settings", "agents"]
    path: tuple[str, ...]
    """For an agent, its name comes first."""


def address(key: str, inputs: Sequence[str], agents: Sequence[str]) -> Address:
    """Raises BadValueError, with the nearest key, if it points to nothing."""
    if name := spelled(key.removeprefix("inputs."), list(inputs)):
        return Address("inputs", (name,))
    parts = key.split(".")
    for cut in range(len(parts) - 1, 0, -1):  # a name may hold dots of its own
        if agent := spelled(".".join(parts[:cut]), list(agents)):
            return Address("agents", (agent, *_with_usage(parts[cut:])))
    if fold(parts[0]) == "settings" and len(parts) > 1:
        return Address("settings", _with_usage(parts[1:]))
    if fold(parts[0]) in Settings.key_names() or fold(parts[0]) in Usage.key_names():
        return Address("settings", _with_usage(parts))
    if spelled(key, list(agents)):
        raise BadValueError(f"`{key}` is an agent. Name one of its keys, as in `{key}.model=sonnet`.")
    if len(parts) > 1:
        raise unknown("agent", parts[0], agents)
    if fold(key) in Settings.hints:
        raise Settings.stray_key(key)
    raise unknown("input or setting", key, [*inputs, *Settings.key_names().values()])


def layered(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Values apply in order, and two keys can point to one place, so one that is set again moves to the end."""
    return {**{key: value for key, value in earlier.items() if key not in later}, **later}


def put(tree: Any, path: KeyPath, value: Any) -> Any:
    """A copy of nested dicts and lists with one value replaced, or removed for None.

    Parts that YAML anchors share stay apart.
    """
    if not path:
        return value
    key = path[0]
    if isinstance(key, int):
        return [put(entry, path[1:], value) if place == key else entry for place, entry in enumerate(tree)]
    mapping = tree if isinstance(tree, dict) else {}
    key = spelled(key, mapping) or key
    if value is None and len(path) == 1:
        return {other: kept for other, kept in mapping.items() if other != key}
    return {**mapping, key: put(mapping.get(key), path[1:], value)}


def _with_usage(parts: Sequence[str]) -> tuple[str, ...]:
    """`verify.requests` is short for `verify.usage.requests`."""
    return ("usage", *parts) if fold(parts[0]) in Usage.key_names() else tuple(parts)
