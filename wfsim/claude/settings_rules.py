"""Where Claude Code takes each setting from, and which values it accepts there.

To read one more setting, give it a field in `wfsim.model.settings.Settings` and a row in `RULES`.

A setting that is a list, or a table by model, draws on several files or variables at once: see `find_settings`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from wfsim.claude.settings_files import Found, SettingsFile, SettingsFiles, key_in
from wfsim.model import client
from wfsim.model.settings import ALIASES, EVERY_MODEL

Parse: TypeAlias = Callable[[Any], Any]
"""Turns what is written into a setting's value, or into None if the client would pass over it."""


@dataclass(frozen=True)
class Key:
    """A key of the settings files. Its value may be any JSON, and an invalid one gives way to the next file."""

    name: str
    parse: Parse

    def written_in(self, files: SettingsFiles) -> list[Found]:
        """Return what is written for the key, the strongest first."""
        return files.key(self.name)


class ManagedKey(Key):
    """A key that only the organisation can set."""

    def written_in(self, files: SettingsFiles) -> list[Found]:
        """Return what the organisation's files have for the key, the strongest first."""
        return key_in(files.managed, self.name)


class Variable(Key):
    """An environment variable, from the shell or from a file's `env` block. Its value is always text."""

    def written_in(self, files: SettingsFiles) -> list[Found]:
        """Return the variable's one value, if it has any."""
        found = files.variable(self.name)
        return [found] if found else []


def _text(value: Any) -> str | None:
    if not isinstance(value, str):
        return None
    return value.strip() or None


def _boolean(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None


def parse_effort(value: Any) -> str | None:
    """Return the level of effort that a value names, in any letter case, or None."""
    level = str(value).strip().lower()
    return level if level in client.EFFORTS else None


def _false_when_true(value: Any) -> bool | None:
    return False if value is True else None


def _milliseconds_as_seconds(text: str) -> float | None:
    if not re.fullmatch(r"\+?[0-9]{1,9}", text):
        return None
    return int(text) / 1000


def _when_on(meaning: Any) -> Parse:
    """Return a parser for a switch, which has this meaning when it is on and none when it is off."""
    return lambda text: meaning if text.lower() in ("1", "true", "yes", "on") else None


def _one_of(*words: str) -> Parse:
    """Return a parser that takes only these words, in this letter case."""
    return lambda value: value if value in words else None


def _none_of(*words: str) -> Parse:
    """Return a parser that takes any text but these words."""
    return lambda text: None if text.lower() in words else text


def _whole_number(least: int, most: int) -> Parse:
    """Return a parser that takes only digits, for a number within these bounds."""

    def parse(text: str) -> int | None:
        if re.fullmatch(r"\+?[0-9]{1,12}", text) and least <= int(text) <= most:
            return int(text)
        return None

    return parse


def parse_compact_window(value: Any) -> int | None:
    """Return the tokens of a window for compaction, brought within the client's bounds, or None."""
    tokens: int | None = _whole_number(1, 10**12)(str(value))
    if tokens is None:
        return None
    least, most = client.COMPACT_WINDOW_TOKENS
    return min(max(tokens, least), most)


parse_lifetime = _one_of(*client.CACHE_LIFETIMES_S)

CONCURRENCY = Variable("CLAUDE_CODE_WORKFLOW_MAX_CONCURRENT_AGENTS", _whole_number(1, client.MAX_SLOTS))
DEFAULT_MODEL = Variable("ANTHROPIC_DEFAULT_MODEL", _none_of("default", "inherit", "opusplan", "haiku"))

RULES: dict[str, list[Key]] = {
    "model": [
        Variable("ANTHROPIC_MODEL", _text),
        Key("model", _text),
        DEFAULT_MODEL,
    ],
    "aliases.opus": [Variable("ANTHROPIC_DEFAULT_OPUS_MODEL", _text)],
    "aliases.sonnet": [Variable("ANTHROPIC_DEFAULT_SONNET_MODEL", _text)],
    "aliases.haiku": [Variable("ANTHROPIC_DEFAULT_HAIKU_MODEL", _text)],
    "aliases.fable": [Variable("ANTHROPIC_DEFAULT_FABLE_MODEL", _text)],
    "subagent_model": [Variable("CLAUDE_CODE_SUBAGENT_MODEL", _none_of("inherit"))],
    "force_subagent_model": [Variable("CLAUDE_CODE_SUBAGENT_MODEL_FORCE", _when_on(True))],
    "workflow_subagent_model": [Variable("CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL", _none_of("inherit"))],
    "advisor_model": [Key("advisorModel", _text)],
    "forced_effort": [
        ManagedKey("lockedEffortLevel", parse_effort),
        Variable("CLAUDE_CODE_EFFORT_LEVEL", parse_effort),
    ],
    "subagent_effort": [Variable("CLAUDE_CODE_SUBAGENT_EFFORT", parse_effort)],
    "long_context": [Variable("CLAUDE_CODE_DISABLE_1M_CONTEXT", _when_on(False))],
    "compact_window": [
        Variable("CLAUDE_CODE_AUTO_COMPACT_WINDOW", parse_compact_window),
        Key("autoCompactWindow", parse_compact_window),
    ],
    "cache_ttl": [
        Variable("FORCE_PROMPT_CACHING_5M", _when_on("5m")),
        Variable("CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL", parse_lifetime),
        Key("subagentPromptCacheTtl", parse_lifetime),
    ],
    "default_cache_ttl": [Variable("ENABLE_PROMPT_CACHING_1H", _when_on("1h"))],
    "prompt_caching": [Variable("DISABLE_PROMPT_CACHING", _when_on(False))],
    "concurrency": [CONCURRENCY],
    "stagger": [Variable("CLAUDE_CODE_WORKFLOW_PREFIX_STAGGER_MS", _milliseconds_as_seconds)],
    "size_guideline": [Key("workflowSizeGuideline", _one_of(*client.GUIDELINE_AGENTS, "unrestricted"))],
    "ultracode": [Key("ultracode", _boolean)],
    "fast": [
        Variable("CLAUDE_CODE_DISABLE_FAST_MODE", _when_on(False)),
        Key("fastModePerSessionOptIn", _false_when_true),
        Key("fastMode", _boolean),
    ],
    "provider": [
        Variable("CLAUDE_CODE_USE_BEDROCK", _when_on("bedrock")),
        Variable("CLAUDE_CODE_USE_FOUNDRY", _when_on("foundry")),
        Variable("CLAUDE_CODE_USE_ANTHROPIC_AWS", _when_on("aws")),
        Variable("CLAUDE_CODE_USE_MANTLE", _when_on("bedrock")),
        Variable("CLAUDE_CODE_USE_VERTEX", _when_on("vertex")),
    ],
    "structured_output_attempts": [Variable("MAX_STRUCTURED_OUTPUT_RETRIES", _whole_number(1, 100))],
}
"""For each of wfsim's settings, as `--set` names it, the places to look. The first valid value wins."""


def switch(name: str, files: SettingsFiles) -> Found | None:
    """Return a variable that is a switch, if it is on."""
    return first_valid([Variable(name, _when_on(True))], files)


def find_settings(files: SettingsFiles) -> dict[str, Found]:
    """Return the value and source of each setting that is set anywhere, by its key for `--set`."""
    settings = {}
    for setting, places in RULES.items():
        if found := first_valid(places, files):
            settings[setting] = found
    for find_table in (_available_models, _model_overrides, _uncached_models, _saved_efforts, _max_efforts):
        settings |= find_table(files)
    return settings


def first_valid(places: list[Key], files: SettingsFiles) -> Found | None:
    """Return the first valid value in these places, and its source."""
    for place in places:
        for written in place.written_in(files):
            value = place.parse(written.value)
            if value is not None:
                return Found(value, written.source)
    return None


def _available_models(files: SettingsFiles) -> dict[str, Found]:
    """Return the organisation's list of models or, where it has none, those of the other files together."""
    for group in (files.managed, files.strongest_first):
        lists = [found for found in key_in(group, "availableModels") if isinstance(found.value, list)]
        if lists:
            names = [name for found in lists for name in found.value if _text(name)]
            return {"available_models": Found(names, ", ".join(found.source for found in lists))}
    return {}


def _model_overrides(files: SettingsFiles) -> dict[str, Found]:
    found = {}
    for file in reversed(files.strongest_first):
        for model, sent_as in _table(file, "modelOverrides").items():
            if _text(sent_as):
                found[f"model_overrides.{model}"] = Found(sent_as, str(file.path))
    return found


def _uncached_models(files: SettingsFiles) -> dict[str, Found]:
    sources = {}
    for alias in ALIASES:
        if found := switch(f"DISABLE_PROMPT_CACHING_{alias.upper()}", files):
            sources[alias] = found.source
    if not sources:
        return {}
    return {"uncached_models": Found(list(sources), ", ".join(sources.values()))}


def _saved_efforts(files: SettingsFiles) -> dict[str, Found]:
    """Return the levels of effort that the files save. A stronger file's level for all beats a model's own."""
    found = {}
    for file in reversed(files.strongest_first):
        levels = _efforts_in(file, "effortLevel")
        if EVERY_MODEL in levels and file is files.user:
            # In this file alone, the newest models ignore it.
            found["effort_level"] = Found(levels.pop(EVERY_MODEL), str(file.path))
        elif EVERY_MODEL in levels:
            found.clear()
        for model, level in levels.items():
            found[f"saved_efforts.{model}"] = Found(level, str(file.path))
    return found


def _max_efforts(files: SettingsFiles) -> dict[str, Found]:
    """Return the lowest cap on effort that any file sets for each model. Within a file, a model's own counts."""
    caps_by_file = {str(file.path): _efforts_in(file, "maxEffortLevel") for file in files.strongest_first}
    models = dict.fromkeys(model for caps in caps_by_file.values() for model in caps)
    found = {}
    for model in models:
        candidates = []
        for path, caps in caps_by_file.items():
            if cap := caps.get(model, caps.get(EVERY_MODEL)):
                candidates.append(Found(cap, path))
        found[f"max_efforts.{model}"] = min(candidates, key=lambda cap: client.EFFORTS.index(cap.value))
    return found


def _efforts_in(file: SettingsFile, key: str) -> dict[str, str]:
    """Return the levels that a file has under a key, at its top and in `modelSettings`, by model."""
    levels = {}
    for model, keys in {EVERY_MODEL: file.keys, **_table(file, "modelSettings")}.items():
        if isinstance(keys, dict) and (level := parse_effort(keys.get(key))):
            levels[model] = level
    return levels


def _table(file: SettingsFile, key: str) -> dict[str, Any]:
    table = file.keys.get(key)
    return table if isinstance(table, dict) else {}
