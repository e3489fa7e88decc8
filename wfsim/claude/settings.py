"""The settings that a script would run under, from Claude Code's own files and the environment.

`settings_files` says which files there are, and `settings_rules` how each setting is read from them. This module adds
the session's model, the agent types and the defaults, and tells where each value came from.
"""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from wfsim.claude.agents import Definitions, read_agent_types
from wfsim.claude.folders import cpu_count
from wfsim.claude.instructions import read_instructions
from wfsim.claude.model_pricing import prices_in
from wfsim.claude.settings_files import (
    Found,
    Plugin,
    SettingsFiles,
    enabled_plugins,
    read_client_file,
    read_settings_files,
)
from wfsim.claude.settings_rules import (
    CONCURRENCY,
    DEFAULT_MODEL,
    find_settings,
    first_valid,
    parse_effort,
    switch,
)
from wfsim.model import client, units
from wfsim.model.inputs import Assumption
from wfsim.model.model_names import default_alias, permitted_model
from wfsim.model.settings import Settings
from wfsim.model.workflow import Session

_RETIRED_MODELS = {"claude-opus-4": "opus", "claude-opus-4-0": "opus", "claude-opus-4-1": "opus"}
"""On the Anthropic API the client sends the current model in their place."""
_FAST_DEFAULT_MODEL = "claude-opus-5-5"
"""The default model has no fast mode, so a fast session starts on this one."""


def read_claude_settings(
    cwd: Path, *, model: str | None = None, effort: str | None = None, counts_cpus: bool = True
) -> Session:
    """Return the settings of a session in this folder. Raises InputError for a broken file.

    `model` and `effort` are those of a running session, which no file records. Without `counts_cpus`, the
    default concurrency is that of a large machine.
    """
    files = read_settings_files(cwd)
    plugins = enabled_plugins(files, cwd)
    cpus = cpu_count() if counts_cpus else None
    session = session_of(
        files, read_agent_types(cwd, plugins), plugins, model=model, effort=effort, cpus=cpus
    )
    return replace(session, instructions=read_instructions(cwd, files, plugins))


def session_of(
    files: SettingsFiles,
    agent_types: Definitions,
    plugins: list[Plugin],
    *,
    model: str | None = None,
    effort: str | None = None,
    cpus: int | None = None,
) -> Session:
    """Return the settings of a session that has these files, agent types and plugins."""
    found = find_settings(files)
    if switch("CLAUDE_CODE_DISABLE_ADVISOR_TOOL", files):
        found.pop("advisor_model", None)
    if level := parse_effort(effort):
        found["effort"] = Found(level, "this session")
    chosen = found.pop("model", None)
    if model and model.lower() != "default":
        own_model = Found(model, "this session")
    else:
        chosen = _main_agents_model(files, plugins, agent_types) or chosen
        own_model = _starting_model(chosen, files, Settings.model_validate(_as_data(found)))
    found = {"model": own_model, **found}

    prices = prices_in(files.managed)
    data = _as_data(found)
    data.update(prices.settings, cpus=cpus, agent_types=agent_types)
    # The client sends any name as it stands, so one that wfsim does not know is no error.
    data["unknown_models_like"] = "opus"
    if "provider" not in data and not switch("CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP", files):
        data["model_overrides"] = _RETIRED_MODELS | data.get("model_overrides", {})

    sources = [Assumption(key, _as_text(key, value), source) for key, (value, source) in found.items()]
    if cpus and "concurrency" not in found:
        sources.append(_default_concurrency(cpus, files))
    return Session(data, (*sources, *prices.sources))


def _default_concurrency(cpus: int, files: SettingsFiles) -> Assumption:
    """Return the concurrency that follows from the CPUs, and name any value that the client ignores."""
    source = f"this machine's {units.counted(cpus, 'CPU')}"
    if ignored := files.variable(CONCURRENCY.name):
        source += f"; {ignored.source} is not 1 to {client.MAX_SLOTS}, so Claude Code ignores it"
    return Assumption("concurrency", str(client.default_slots(cpus)), source)


def _as_data(found: dict[str, Found]) -> dict[str, Any]:
    """Return the data for `Settings`. A key such as `aliases.opus` goes into its section."""
    data: dict[str, Any] = {}
    for key, setting in found.items():
        section, dot, name = key.partition(".")
        if dot:
            data.setdefault(section, {})[name] = setting.value
        else:
            data[key] = setting.value
    return data


def _as_text(key: str, value: Any) -> str:
    """Return a value as `--set` takes it."""
    if key == "stagger":
        return f"{value:g}s"
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list):
        return f"[{', '.join(value)}]"
    return str(value)


def _starting_model(chosen: Found | None, files: SettingsFiles, settings: Settings) -> Found:
    """Return the model that a new session starts on: the chosen one if it is allowed, or else the default."""
    if chosen is None or chosen.value.lower() == "default":
        return _default_model(files, settings)
    name = chosen.value
    permitted = permitted_model(name, settings)
    if permitted is None:
        default = _default_model(files, settings)
        return Found(default.value, f"{default.source}, since availableModels rules out {name}")
    return Found(permitted, chosen.source)


def _main_agents_model(files: SettingsFiles, plugins: list[Plugin], definitions: Definitions) -> Found | None:
    """Return the model of the agent that the setting `agent` runs the session as. It beats every other."""
    names = [found.value for found in files.key("agent") if isinstance(found.value, str)]
    for plugin in plugins:
        if name := read_client_file(plugin.folder / "settings.json").get("agent"):
            names.append(f"{plugin.name}:{name}")
    if not names or names[0] not in definitions:
        return None
    definition = definitions[names[0]]
    model = definition["model"]
    if model is None or model.lower() == "inherit":
        return None
    return Found(model, definition["file"])


def _default_model(files: SettingsFiles, settings: Settings) -> Found:
    users_default = first_valid([DEFAULT_MODEL], files)
    if users_default and permitted_model(users_default.value, settings):
        return users_default
    enforced = files.key("enforceAvailableModels")
    if settings.available_models and enforced and enforced[0].value is True:
        default = default_alias(settings.provider)
        first_allowed = permitted_model(default, settings) or settings.available_models[0]
        return Found(first_allowed, "enforceAvailableModels")
    if settings.provider == "anthropic" and settings.fast and "opus" not in settings.aliases:
        return Found(_FAST_DEFAULT_MODEL, "default in fast mode")
    return Found(default_alias(settings.provider), "default")
