"""A real run, as read from the files that the client wrote. `wfsim/records` says where each type is filled."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from wfsim.model.arrays import Bools, Floats
from wfsim.model.ledger import Ledger
from wfsim.model.notice import Notice


@dataclass(frozen=True)
class RealCall:
    """What the Ledger does not say of one `agent()` call."""

    label: str
    """Never prompt text: a call that the script left unlabelled is `agent:N`."""
    phase: str | None = None
    lists: Mapping[str, int] = field(default_factory=dict)
    """The length of each list in its result, by key."""
    result_tokens: float | None = None
    tool_calls: int | None = None
    by_proxy: bool = False
    """It has no transcript, so its requests are inferred from what the record displays."""
    dropped: bool = False
    """Only an earlier launch made this call."""
    has_schema: bool = False
    is_isolated: bool = False
    """Its agent had a worktree of its own."""
    agent_type: str | None = None
    effort: str | None = None
    model: str | None = None
    """As the script wrote it, where the files say so."""
    prompt: str | None = None
    """Without the client's frame. Like `result`, it is there only if the run was read with its texts."""
    result: Any = None
    """What the journal saved; None if it saved nothing."""


@dataclass(frozen=True)
class RealAttempt:
    """What the Ledger does not say of one of its agents."""

    agent_id: str | None = None
    displayed_tokens: float = 0.0
    """What Claude Code showed for it: its last context, not what was billed."""
    by_proxy: bool = False
    repeated: bool = False
    """It completed, but a later launch ran its call again or no longer made it."""
    replayed: bool = False
    """The last launch reused its result."""
    extra_passes: int = 0
    """How many more rows than requests it has in the Ledger. A request that asks the advisor takes three."""
    saved_error: bool = False
    """It failed, but the client saved the error's text as its result, which a relaunch reuses."""
    cannot_continue: bool = False
    """It has used a tool, or had a compaction, after which a stop makes it start over."""


@dataclass(frozen=True)
class Conversation:
    """The main conversation of the session that launched a run: all of it, not only that turn."""

    usd: float
    session_usd: float | None
    """Claude Code's own figure for the whole session, agents included, if it saved one."""


@dataclass(frozen=True)
class Run:
    """One real run of a workflow, over all of its launches."""

    id: str
    name: str
    ledger: Ledger
    """One trial. Its `agents.call` indexes `calls`. The time between launches is left out."""
    calls: tuple[RealCall, ...]
    notices: tuple[Notice, ...] = ()
    attempts: tuple[RealAttempt, ...] = ()
    """An entry for each of the Ledger's agents. Those of one call come in the order in which they ran."""
    estimated_tokens: Floats | None = None
    """The part of `ledger.requests.tokens` that no file states."""
    is_aside: Bools | None = None
    """Marks the Ledger's requests that are no step of the agent's own, such as the advisor's or a fork's."""
    is_delegated: Bools | None = None
    """Marks those of them that are part of its work in any setting: its forks' and its web searches'."""
    advisor_usd: float = 0.0
    forks_usd: float = 0.0
    """What the skills that its agents ran as forks cost."""
    web_searches: int = 0
    """Those that are billed, in `ledger.fees_usd`."""
    is_time_partial: bool = False
    """The files do not say when every agent ran, so the Ledger's time is only a lower bound."""
    displayed_tokens: float | None = None
    """The total that Claude Code showed, which covers the last launch alone."""
    last_launch_s: float = 0.0
    """When the last launch began; above 0 for a relaunched run."""
    started_at: datetime | None = None
    client: str | None = None
    """The version of Claude Code."""
    script: str | None = None
    """The text of the script, as last launched."""
    args: Any = None
    conversation: Conversation | None = None

    @property
    def doubts_about_sizes(self) -> list[Notice]:
        """The warnings that its agents' token counts may be wrong. They hold for all that is learnt from it."""
        codes = ("no_usage", "cache_counted_twice", "short_transcripts")
        return [notice for notice in self.notices if notice.code in codes]


@dataclass(frozen=True)
class ListedRun:
    """What a run's record says of it, without a look at its transcripts."""

    id: str
    name: str | None
    project: str
    status: str
    started_at: datetime | None
    seconds: float | None
    agents: int
    displayed_tokens: float | None
    path: str


def decoded_args(args: Any) -> Any:
    """Return args as the script gets them. The client decodes an object or an array that came as text."""
    if not isinstance(args, str):
        return args
    try:
        decoded = json.loads(args)
    except (ValueError, RecursionError):
        return args
    return decoded if isinstance(decoded, dict | list) else args


def list_lengths(value: Any) -> dict[str, int]:
    """Return the length of each list in an object, by its key. Any other value has none."""
    if not isinstance(value, dict):
        return {}
    return {str(key): len(part) for key, part in value.items() if isinstance(part, list)}


def arg_lengths(args: Any) -> dict[str, int]:
    """Return the length of each list in a launch's args, by its name. Args that are a list go by `args`."""
    args = decoded_args(args)
    if not isinstance(args, dict):
        args = {"args": args}
    return list_lengths(args)
