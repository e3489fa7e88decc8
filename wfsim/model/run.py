"""A real run, as read from the files that the client wrote."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from wfsim.model.ledger import Ledger
from wfsim.model.workflow import Notice


@dataclass(frozen=True)
class RealCall:
    """What the Ledger does not say of one `agent()` call."""

    label: str
    phase: str | None = None
    lists: Mapping[str, int] = field(default_factory=dict)
    """The length of each list in its result, by key."""
    result_tokens: float | None = None
    tool_calls: int | None = None
    by_proxy: bool = False
    """It has no transcript, so its requests are inferred from what the record displays."""


@dataclass(frozen=True)
class Run:
    id: str
    name: str
    ledger: Ledger
    """One trial. Its `agents.call` indexes `calls`."""
    calls: tuple[RealCall, ...]
    notices: tuple[Notice, ...] = ()
