"""The `settings` of a scenario, and the `usage` of an agent.

A new setting is a field of `Settings`, which scenarios and `--set` then accept. If Claude Code has it too,
a row in `wfsim.claude.settings_rules` reads it from there.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field, ValidationInfo, field_validator, model_validator

from wfsim.model import client
from wfsim.model.errors import BadValueError
from wfsim.model.fields import (
    JUST_ABOVE_ZERO,
    Inputs,
    Seconds,
    Share,
    Text,
    Tokens,
    UserMapping,
    exact,
    fold,
    one_of,
    parsed_by,
    quantity,
    text_of,
)
from wfsim.model.quantity import Quantity, Unit
from wfsim.model.windows import is_share, percent_in

MAX_REQUESTS = 10_000
PROVIDERS = ("anthropic", "aws", "bedrock", "vertex", "foundry")
ALIASES = ("opus", "sonnet", "haiku", "fable")
EVERY_MODEL = "all"
"""In a table by model, the key that stands for those without one of their own."""
CAP_KEYS = ("max_budget_usd", "cap_usd")
"""The settings that take a share of the usage window as well as dollars."""
LEAST_MULTIPLIER = JUST_ABOVE_ZERO
MOST_MULTIPLIER = 10

_SIZE_KEYS = ("requests", "prefix_tokens", "prompt_tokens", "output_tokens", "tool_result_tokens")
"""Those of `usage` that together settle an agent's tokens."""
_TIERS = ("start", "build", "scale")
_VERSION = re.compile(r"v?([0-9]{1,6}\.[0-9]{1,6}\.[0-9]{1,6})(?: \(Claude Code\))?", re.IGNORECASE)

Effort = Annotated[str, one_of("effort", client.EFFORTS, {"ultracode": "xhigh"})]
_Rate = Annotated[float, exact(Unit.USD, most=10_000)]
_Cap = Annotated[float, exact(Unit.USD, least=JUST_ABOVE_ZERO)]
_Count = Annotated[int, exact(Unit.COUNT, least=1)]
_PerMinute = Annotated[int, exact(Unit.TOKENS, least=1)]


class Usage(UserMapping):
    """The size and speed of one agent. Keys left out come from its role."""

    hints: ClassVar[Mapping[str, str]] = {
        "turns": "requests",
        "maxturns": "requests",
        "inputtokens": "prompt_tokens",
        "tokens": "displayed_tokens",
        "totaltokens": "displayed_tokens",
    }

    requests: Annotated[Quantity, quantity(Unit.COUNT, least=1, most=MAX_REQUESTS)] | None = Field(
        None, description="API requests per agent."
    )
    prefix_tokens: Tokens | None = Field(None, description="Tools and system prompt, which siblings share.")
    prompt_tokens: Tokens | None = Field(None, description="The rest of the first request.")
    output_tokens: Tokens | None = Field(None, description="Per request, thinking included.")
    tool_result_tokens: Tokens | None = Field(None, description="Per request after the first.")
    item_tokens: Tokens | None = Field(None, description="The least that an agent reads for each item.")
    result_tokens: Tokens | None = Field(None, description="What a reader of this agent receives.")
    first_response: Seconds | None = Field(None, description="From a request's start to its response's.")
    request_time: Seconds | None = Field(None, description="From one request's start to the next.")
    long_wait_rate: Share | None = Field(None, description="Requests that follow a wait of 5 to 60 minutes.")
    displayed_tokens: Annotated[Quantity, quantity(Unit.TOKENS, least=1)] | None = Field(
        None, description="The tokens that /workflows showed for one such agent."
    )
    duration: Seconds | None = Field(None, description="The time that /workflows showed for one such agent.")

    def given(self) -> dict[str, Quantity]:
        """Return the keys that have a value."""
        return {key: value for key, value in vars(self).items() if value is not None}

    def over(self, defaults: Usage) -> Usage:
        """Return this usage, with the keys that it leaves out taken from `defaults`."""
        return defaults.model_copy(update=self.given())

    def with_file_tokens(self, tokens: float) -> Usage:
        """Return this usage with the size of real files as its `item_tokens`, unless the user gave those."""
        return self.over(Usage.model_validate({"item_tokens": round(tokens)}))

    @property
    def sets_size(self) -> bool:
        """Whether the role has no say in the tokens."""
        return all(getattr(self, key) for key in _SIZE_KEYS)

    @property
    def is_exact(self) -> bool:
        """Whether nothing is left to the role: no spread, no stray cache miss, no default failures."""
        values = (getattr(self, key) for key in (*_SIZE_KEYS, "first_response", "request_time"))
        return all(value is not None and value.is_exact for value in values)


class UsageLimit(UserMapping):
    """A subscription's usage window as the run starts."""

    used: Share = Field(Quantity(0, 0, Unit.SHARE), description="The share of the window already used.")
    resets_in: Seconds = Field(Quantity(18_000, 18_000, Unit.SECONDS), description="Time until the reset.")
    usd_per_percent: Annotated[Quantity, quantity(Unit.USD, least=JUST_ABOVE_ZERO)] = Field(
        description="List-price dollars in 1% of the window. `wfsim inspect RUN --took 19%` measures it."
    )
    auto_continue: bool = Field(True, description="Claude Code's autoContinueAtUsageLimit.")
    interactive: bool = Field(True, description="False for a background, teammate or remote session.")


class RateLimit(UserMapping):
    """An API organisation's limits for each model."""

    tier: Annotated[str, one_of("tier", _TIERS)] | None = None
    rpm: _PerMinute | None = Field(None, description="Requests a minute.")
    itpm: _PerMinute | None = Field(None, description="Input and cache-write tokens a minute.")
    otpm: _PerMinute | None = Field(None, description="Output tokens a minute.")

    @model_validator(mode="before")
    @classmethod
    def _named_tier(cls, data: Any) -> Any:
        """Read `rate_limit: build` as `rate_limit: {tier: build}`."""
        if isinstance(data, str):
            return {"tier": data}
        return data

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        """Tell editors that a tier's name alone is valid too."""
        return {"anyOf": [{"enum": list(_TIERS)}, handler(schema)]}


class Rates(UserMapping):
    """Dollars per million tokens."""

    input: _Rate
    output: _Rate
    cache_read: _Rate = Field(alias="cacheRead")
    cache_write: _Rate | None = Field(None, alias="cacheWrite")
    cache_write_5m: _Rate | None = Field(None, alias="cacheWrite5m")
    cache_write_1h: _Rate | None = Field(None, alias="cacheWrite1h")

    @model_validator(mode="after")
    def _has_a_write_rate(self) -> Rates:
        write_rates = (self.cache_write, self.cache_write_5m, self.cache_write_1h)
        if all(rate is None for rate in write_rates):
            raise BadValueError("add the price of a cache write: `cacheWrite5m` and `cacheWrite1h`.")
        return self


class LongPromptRates(Rates):
    """The rates for the whole of a request whose prompt is above a size."""

    above_prompt_tokens: Annotated[int, exact(Unit.TOKENS)] = Field(alias="abovePromptTokens")


class ModelRates(Rates):
    """One model's dollars per million tokens."""

    long_prompt: LongPromptRates | None = Field(None, alias="longPrompt")


class Prices(UserMapping):
    """Claude Code's `modelPricing`."""

    multiplier: Annotated[float, exact(Unit.NUMBER, least=LEAST_MULTIPLIER, most=MOST_MULTIPLIER)] = 1.0
    overrides: dict[str, ModelRates] = Field(default_factory=dict)


def _read_version(value: Any, _: Inputs) -> str:
    """Return a version such as `2.1.358`, from `latest` or from what `claude --version` prints."""
    text = text_of(value, "a version")
    if fold(text) in ("latest", "newest"):
        return client.NEWEST_CLIENT
    if version := _VERSION.fullmatch(text):
        return version[1]
    raise BadValueError(
        f"`{text}` is not a version such as `{client.NEWEST_CLIENT}`. See `claude --version`."
    )


_SLOTS = exact(
    Unit.COUNT, least=1, most=client.MAX_SLOTS, why="Claude Code would silently use its default instead."
)
_TTL = one_of(
    "cache lifetime",
    tuple(client.CACHE_LIFETIMES_S),
    also={
        **dict.fromkeys(("300", "300s", "5min", "5mins", "5minutes"), "5m"),
        **dict.fromkeys(("3600", "3600s", "60m", "60min", "1hr", "1hour"), "1h"),
    },
)
_PROVIDER = one_of(
    "provider", PROVIDERS, also={"firstparty": "anthropic", "google": "vertex", "azure": "foundry"}
)
_Alias = Annotated[str, one_of("alias", ALIASES)]
_GUIDELINE = one_of("size guideline", (*client.GUIDELINE_AGENTS, "unrestricted"))
_CompactWindow = Annotated[int, exact(Unit.TOKENS, *client.COMPACT_WINDOW_TOKENS)]


class AgentType(UserMapping):
    """What an agent type's definition says that bears on cost."""

    model: Text | None = Field(None, description="For the agents whose call names none.")
    effort: Effort | None = Field(None, description="For the agents whose call names none.")
    cache_ttl: Annotated[str, _TTL] | None = Field(None, description="Its experimental.cacheTtl.")
    tools: list[Text] | None = Field(None, description="Every tool if left out.")
    disallowed_tools: list[Text] = Field(default_factory=list, description="Taken out of its tools.")
    omit_claude_md: bool = Field(False, description="Its agents get no CLAUDE.md.")
    system_prompt_bytes: Annotated[int, exact(Unit.COUNT)] = Field(0, description="The body of its file.")
    max_turns: _Count | None = Field(None, description="The most requests that an agent makes.")
    compact_window: _CompactWindow | None = Field(None, description="Its autoCompactWindow.")
    isolation: Annotated[str, one_of("isolation", ("worktree",))] | None = None
    file: Text | None = Field(None, description="Where it is defined, for the report.")


class Settings(UserMapping):
    """The session that the workflow runs in."""

    hints: ClassVar[Mapping[str, str]] = {
        "slots": "concurrency",
        "parallel": "concurrency",
        "parallelism": "concurrency",
        "maxconcurrency": "concurrency",
        "ttl": "cache_ttl",
        "budget": "max_budget_usd",
        "guideline": "size_guideline",
        "modelpricing": "prices",
    }

    model: Text = Field("opus", description="The session's model: an alias or an id.")
    effort: Effort | None = Field(None, description="The session's effort, for agents on its model.")
    effort_level: Effort | None = Field(None, description="effortLevel, which the newest models ignore.")
    subagent_effort: Effort | None = Field(None, description="CLAUDE_CODE_SUBAGENT_EFFORT.")
    forced_effort: Effort | None = Field(
        None, description="CLAUDE_CODE_EFFORT_LEVEL, which beats every other."
    )
    saved_efforts: dict[Text, Effort] = Field(default_factory=dict, description="By model, or for `all`.")
    max_efforts: dict[Text, Effort] = Field(default_factory=dict, description="By model, or for `all`.")
    subagent_model: Text | None = Field(None, description="CLAUDE_CODE_SUBAGENT_MODEL.")
    force_subagent_model: bool = Field(False, description="Whether subagent_model beats each agent's own.")
    workflow_subagent_model: Text | None = Field(None, description="CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL.")
    available_models: list[Text] | None = Field(None, description="Agents can ask for no other model.")
    model_overrides: dict[Text, Text] = Field(default_factory=dict, description="What is sent for an id.")
    unknown_models_like: _Alias | None = Field(None, description="Prices a model that has no price.")
    advisor_model: Text | None = Field(None, description="advisorModel. Limits leave room for its calls.")
    agent_types: dict[Text, AgentType] = Field(default_factory=dict, description="Definitions, by name.")
    usage: Usage = Field(default_factory=Usage, description="Defaults for every agent.")
    concurrency: Annotated[int, _SLOTS] | None = Field(None, description="Agents at a time, 1 to 256.")
    cpus: _Count | None = Field(None, description="Lowers the default of 16.")
    stagger: Annotated[float, exact(Unit.SECONDS)] = Field(5.0, description="The longest hold; 0 for none.")
    cache_ttl: Annotated[str, _TTL] = Field("5m", description="The lifetime of agents' cache entries.")
    default_cache_ttl: Annotated[str, _TTL] = Field(
        "5m", description="Where neither cache_ttl nor the agent's type gives one."
    )
    client: Annotated[str, parsed_by(_read_version)] = Field(
        client.NEWEST_CLIENT, description="The Claude Code version, which picks the relaunch rules."
    )
    size_guideline: Annotated[str, _GUIDELINE] | None = Field(None, description="Moves the size warning.")
    ultracode: bool = Field(False, description="Hides the Large workflow warning.")
    provider: Annotated[str, _PROVIDER] = Field("anthropic", description="Decides what aliases mean.")
    aliases: dict[_Alias, Text] = Field(default_factory=dict, description="ANTHROPIC_DEFAULT_*_MODEL.")
    prompt_caching: bool = Field(True, description="False for DISABLE_PROMPT_CACHING=1.")
    uncached_models: list[Text] = Field(default_factory=list, description="DISABLE_PROMPT_CACHING_OPUS, etc.")
    long_context: bool = Field(True, description="False for CLAUDE_CODE_DISABLE_1M_CONTEXT=1.")
    compact_window: _CompactWindow | None = Field(
        None, description="Agents compact as if this were their window."
    )
    us_only: bool = Field(False, description="US-only inference, at 1.1 times the price.")
    fast: bool = Field(False, description="Fast mode, on the models that have it.")
    prices: Prices = Field(default_factory=Prices, description="Your own rates, as in modelPricing.")
    structured_output_attempts: Annotated[int, exact(Unit.COUNT, least=1, most=100)] = Field(
        5, description="Tries at a schema before agent() throws."
    )
    unattended: bool = Field(False, description="The run is started with claude -p.")
    # This comes before the caps, which may be a share of it.
    usage_limit: UsageLimit | None = Field(None, description="A subscription's usage window.")
    max_budget_usd: _Cap | None = Field(None, description="claude -p --max-budget-usd.")
    cap_usd: _Cap | None = Field(None, description="The plugin's cap on a run, which loses no work.")
    rate_limit: RateLimit | None = Field(None, description="An API tier, or limits a minute.")

    @field_validator("advisor_model")
    @classmethod
    def _off_is_no_model(cls, name: str | None) -> str | None:
        """Read `off`, as in `/advisor off`, as no advisor."""
        if name and name.lower() in ("off", "none", "false"):
            return None
        return name

    @field_validator(*CAP_KEYS, mode="before")
    @classmethod
    def _share_in_dollars(cls, value: Any, info: ValidationInfo) -> Any:
        """Read a cap of `40%` as that share of the usage window."""
        if not is_share(value):
            return value
        if "usage_limit" not in info.data:  # it has a fault of its own, which is reported
            return None
        limit = info.data["usage_limit"]
        if limit is None:
            raise BadValueError(
                "a share of the window needs `usage_limit.usd_per_percent` beside it, which "
                "`wfsim inspect last --took 19%` measures. Or give the share with --set, "
                "which also takes what the plugin has learnt."
            )
        return percent_in(value) * limit.usd_per_percent.median

    @property
    def slots(self) -> int:
        """How many agents run at a time."""
        return self.concurrency or client.default_slots(self.cpus)

    def is_in_force(self, key: str) -> bool:
        """Return whether a setting has a value, and the client is new enough to read it."""
        since = client.READS_SETTING_SINCE.get(key, "0")
        return bool(getattr(self, key)) and client.is_at_least(self.client, since)

    def agent_type(self, name: str | None) -> AgentType:
        """Return an agent type's definition. That of a type which has none sets only what the client does."""
        if name in self.agent_types:
            return self.agent_types[name]
        return AgentType(omit_claude_md=name in client.TYPES_WITHOUT_CLAUDE_MD)

    def cache_ttl_of(self, agent_type: str | None) -> str:
        """Return how long the cache entries of such an agent last after their last use."""
        if "cache_ttl" in self.model_fields_set:
            return self.cache_ttl
        return self.agent_type(agent_type).cache_ttl or self.default_cache_ttl

    @property
    def is_unattended(self) -> bool:
        """Whether the run is started with `claude -p`, which a budget implies."""
        return self.unattended or self.max_budget_usd is not None
