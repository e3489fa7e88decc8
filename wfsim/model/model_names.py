"""Which model a name means, and which model an agent gets."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

from wfsim.model import client
from wfsim.model.settings import ALIASES, Settings

LONG_WINDOW_MARK = "[1m]"
"""Ends the name of a model that is to have a window of a million tokens."""

_FAMILIES = "opus|sonnet|haiku|fable|mythos"
_REGIONAL_ID = re.compile(
    r"""
    \b(?:us|eu|apac|jp|au|ca|us-gov)\.anthropic\.  # a Bedrock profile
    | /locations/(?!global/)                       # a Vertex path
    """,
    re.VERBOSE,
)
_DECORATED_ID = re.compile(
    r"""
    (?:.*[/:,])?              # a route: an ARN, a Vertex path, `openrouter/anthropic/`
    (?:[a-z_-]+[._-]){0,2}?   # a region, the maker or a host: `us.anthropic.`, `anthropic--`, `databricks-`
    (claude[ ._-].+?)         # the id itself
    (?:
        [-@]\d{8} | -\d{4}-\d\d-\d\d                # a date
        | -v\d | [:@][\w-]+                         # a revision or a variant: `-v1:0`, `@default`, `:beta`
        | -(?:latest|thinking|1m|low|medium|high|xhigh|max)  # a choice that leaves the rates as they are
    ){0,5}
    """,
    re.VERBOSE,
)
_LONGEST_ID_CHARS = 200
_FAMILY = rf"(?P<family>{_FAMILIES})"
_VERSION = r"(?P<major>\d+)(?:[._-](?P<minor>\d+))?"
_FAMILY_FIRST = re.compile(rf"(?:claude[ ._-])?{_FAMILY}[ _-]?{_VERSION}")
_VERSION_FIRST = re.compile(rf"claude[ ._-]{_VERSION}[ _-]{_FAMILY}")
_OTHER_ALIASES = {"best": "opus", "opusplan": "sonnet"}
"""`opusplan` is Opus only in plan mode, where no workflow runs."""
_BUILT_IN_TYPE_MODELS = {
    "explore": "inherit",
    "plan": "inherit",
    "statusline-setup": "sonnet",
    "claude-code-guide": "haiku",
}
"""The built-in agent types that name a model, and so pass over `subagent_model`."""


@cache
def shipped(name: str) -> dict[str, Any]:
    """Return what a file in `data` holds."""
    return dict(json.loads(files("wfsim.model").joinpath(f"data/{name}").read_bytes()))


def facts() -> dict[str, Any]:
    """Return what the client knows of each model beyond its list price, with the source and date."""
    return shipped("models.json")


@dataclass(frozen=True)
class ModelName:
    """A model's name as it was written, and what it means."""

    id: str
    """Without a provider's decoration, a date or `[1m]`: `claude-haiku-4-5`."""
    written: str
    long_window: bool = False
    regional: bool = False
    """Whether it names one region's endpoint, which costs more for most models."""
    is_assumed: bool = False
    """Whether the name shows no model, and `id` is only that of the alias which points at it."""

    @property
    def family(self) -> str:
        """Such as `opus`. It is empty for a name that shows none."""
        found = re.search(_FAMILIES, self.id)
        return found[0] if found else ""

    @property
    def version(self) -> tuple[int, ...]:
        """Such as `(4, 5)`."""
        return tuple(int(number) for number in re.findall(r"[0-9]{1,8}", self.id))

    @property
    def is_claude(self) -> bool:
        """Whether it is one of Anthropic's ids, and not an ARN or a deployment's own name."""
        return self.id.startswith("claude-")


def without_mark(written: str) -> str:
    """Return a name in lower case, and without `[1m]`."""
    return written.lower().removesuffix(LONG_WINDOW_MARK)


def default_alias(provider: str) -> str:
    """Return the alias of the model that a session starts on with this provider."""
    return "sonnet" if provider == "foundry" else "opus"


def model_name(written: str, provider: str = "anthropic") -> ModelName:
    """Read an alias, an id in any provider's spelling, or a name such as `Opus 5.5`."""
    written = written.strip()
    name = without_mark(written).strip()
    name = _OTHER_ALIASES.get(name, name)
    if name == "default":
        name = default_alias(provider)
    name = facts()["aliases"][provider].get(name, name)
    return ModelName(
        id=_plain_id(name),
        written=written,
        long_window=written.lower().endswith(LONG_WINDOW_MARK),
        regional=bool(_REGIONAL_ID.search(name)),
    )


def chosen_model(written: str, settings: Settings) -> ModelName:
    """Read a name as `model_name` does, in a session that may have pointed an alias or an id elsewhere."""
    name = _aliased(written, settings)
    for model, sent_as in settings.model_overrides.items():
        if model_name(model, settings.provider).id == name.id:
            sent = model_name(sent_as, settings.provider)
            return replace(sent, id=sent.id if sent.is_claude else name.id, long_window=name.long_window)
    return name


def agent_model(settings: Settings, named: str | None, agent_type: str | None = None) -> ModelName:
    """Return the model that an agent runs on. `named` is the script's choice."""
    choice = asked_model(settings, named, agent_type)
    if choice is not None:
        choice = permitted_model(choice, settings)
    return chosen_model(choice or settings.model, settings)


def asked_model(settings: Settings, named: str | None, agent_type: str | None) -> str | None:
    """Return the name that decides an agent's model, in Claude Code's order. None means the session's."""
    session = _aliased(settings.model, settings)
    own = named or _model_of_type(agent_type, settings)
    if own and own.lower() == session.family:  # that means the session's own model, and not the newest
        own = "inherit"

    if settings.is_in_force("force_subagent_model"):
        choice = settings.subagent_model
    elif settings.is_in_force("workflow_subagent_model"):
        choice = settings.workflow_subagent_model
    elif client.is_at_least(settings.client, client.SCRIPT_MODEL_WINS_SINCE):
        choice = own or settings.subagent_model
    else:
        choice = settings.subagent_model or own
    if choice is not None and choice.lower() != "inherit":
        return choice
    is_built_in_explore = (agent_type or "").lower() == "explore" and agent_type not in settings.agent_types
    is_above_opus = session.family in ("fable", "mythos") and settings.provider == "anthropic"
    if is_built_in_explore and is_above_opus and not named:
        return "opus"
    return None


def permitted_model(written: str, settings: Settings) -> str | None:
    """Return a name if `available_models` allows it, or else None.

    An alias whose model is ruled out gives way to the newest one of its family that is allowed.
    """
    if settings.available_models is None:
        return written
    allowed = [without_mark(entry) for entry in settings.available_models]
    name = _aliased(written, settings)
    if _is_allowed(name, allowed):
        return written
    family = [model for model in map(model_name, facts()["models"]) if model.family == without_mark(written)]
    candidates = [model for model in family if _is_allowed(model, allowed)]
    if not candidates:
        return None
    return max(candidates, key=lambda model: model.version).id


def _is_allowed(name: ModelName, allowed: list[str]) -> bool:
    """Return whether a list has a model: by its id, by the start of it (`sonnet-5`), or by its family.

    A list that names versions of a family allows only those, even if it names the family too.
    """
    versions = [model_name(entry) for entry in allowed if entry not in ALIASES]
    for version in versions:
        if f"{name.id}-".startswith(f"{version.id}-") or version.written == name.written.lower():
            return True
    return name.family in allowed and all(version.family != name.family for version in versions)


def _model_of_type(agent_type: str | None, settings: Settings) -> str | None:
    if agent_type in settings.agent_types:
        return settings.agent_type(agent_type).model
    return _BUILT_IN_TYPE_MODELS.get((agent_type or "").lower())


def _aliased(written: str, settings: Settings) -> ModelName:
    """Return the model that a name means under the session's aliases, before `model_overrides`."""
    alias, mark, _ = written.strip().lower().partition(LONG_WINDOW_MARK)
    if target := settings.aliases.get(_OTHER_ALIASES.get(alias, alias)):
        written = target.removesuffix(mark) + mark
    name = model_name(written, settings.provider)
    return name if name.is_claude else _behind_deployment(name, settings)


def _behind_deployment(name: ModelName, settings: Settings) -> ModelName:
    """Return the model that the settings put behind an ARN or a deployment's own name, if they have one."""
    for model, sent_as in settings.model_overrides.items():
        if model_name(sent_as).id == name.id:
            return replace(name, id=model_name(model, settings.provider).id)
    has_own_rates = any(model_name(model).id == name.id for model in settings.prices.overrides)
    if has_own_rates:
        return name
    for alias in ALIASES:
        if alias in settings.aliases and model_name(settings.aliases[alias]).id == name.id:
            return replace(name, id=model_name(alias, settings.provider).id, is_assumed=True)
    return name


def _plain_id(name: str) -> str:
    """Return an id in Anthropic's own spelling. A deployment's own name stays whole."""
    if len(name) > _LONGEST_ID_CHARS:
        return name
    if decorated := _DECORATED_ID.fullmatch(name):
        name = decorated[1]
    parts = _FAMILY_FIRST.fullmatch(name) or _VERSION_FIRST.fullmatch(name)
    if parts is None:
        return name
    version = parts["major"]
    if parts["minor"] not in (None, "0"):
        version += f"-{parts['minor']}"
    if parts["major"] == "3":  # That generation had its version first.
        return f"claude-{version}-{parts['family']}"
    return f"claude-{parts['family']}-{version}"
