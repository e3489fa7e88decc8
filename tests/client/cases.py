"""What a test asks of the real client, and what was seen of it."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

FINISHED = "ALL_LAUNCHES_ENDED"
"""The main conversation's last words."""


@dataclass
class Agents:
    """How some agents are answered. At the default model's $4 a million, each request costs 50 cents."""

    requests: int = 2
    seconds: float = 0.1
    input_tokens: int = 125_000
    stalls_once: bool = False
    is_rejected: bool = False
    calls: dict = field(default_factory=dict)
    """By turn: a tool and its input, in place of reading a file."""
    input_tokens_at: dict = field(default_factory=dict)
    """By turn, in place of `input_tokens`."""
    ending: str = "stop"
    """Or "error", which breaks each stream, so that the client asks again without one. Or "no_reason"."""
    result: dict | None = None
    """What they return, if they have a schema. Otherwise it is their name."""
    pieces: int = 1
    """How many times a text is repeated, each in an event of its own. With several, one leads each tool call."""


@dataclass
class Launch:
    """One Workflow call. It waits for the earlier launches to end, unless it goes `beside` them or stops one."""

    input: dict
    resumes_the_last: bool = False
    stops_the_last: bool = False
    beside: bool = False
    cuts: str | None = None
    """A list of the script, which Claude cuts as the user's instruction says. It waits for that instruction."""


@dataclass
class Window:
    """A subscription's five-hour window. The weekly one is ten times as large."""

    percent: float
    percent_per_request: float = 0
    resets_at_s: float = field(default_factory=lambda: time.time() + 3600)
    """After that, it starts from nothing."""


@dataclass
class Sizing:
    """How the model answers the plugin's question about sizes. It costs nothing, unless it has `input_tokens`."""

    text: str = "I cannot tell."
    input_tokens: int = 0
    seconds: float = 0
    is_rejected: bool = False


@dataclass
class Session:
    """One start of the client: under `-p`, or at a terminal if there are `keys`."""

    launches: list
    agents: dict = field(default_factory=dict)
    slots: int = 2
    env: dict = field(default_factory=dict)
    flags: list = field(default_factory=list)
    first_calls: list = field(default_factory=list)
    main_tokens: dict | None = None
    main_pieces: int = 1
    sizing: Sizing = field(default_factory=Sizing)
    window: Window | None = None
    gate: Path | None = None
    """Requests after the twelfth get no answer until this file exists, so a slow machine can catch up."""
    prompt: str = "use a workflow"
    keys: list | None = None
    """What the user does after typing a prompt: see terminal.py."""


@dataclass
class Request:
    """One request of an agent. A fork's is named `zfork`, and a compaction `zsummary`."""

    agent: str
    turn: int
    launch: int
    at_s: float
    earlier_blocks: list
    was_answered: bool = False


@dataclass
class Launched:
    """What became of a Launch. One that was refused has no `run_id`, and its `receipt` says why."""

    began_s: float
    receipt: str = ""
    task_id: str = ""
    run_id: str = ""
    was_told_to_stop: bool = False
    record: dict = field(default_factory=dict)


@dataclass
class Seen:
    """What became of a Session."""

    launched: list
    requests: list
    history: str
    """All that the main conversation was told."""
    printed: str
    """The lines of JSON under `-p`, and otherwise all that the screen showed."""
    ended_s: float
    cpu_s: float
    sizing_questions: list
    """The body of each request that asked for sizes."""
    told_to_write_expect: set
    """Who was asked for `expect`: "main", "agent", both or neither."""
    workflow_description: str
    exit_code: int | None
    """Only under `-p`."""

    @property
    def rows(self):
        return [json.loads(line) for line in self.printed.splitlines() if line.startswith("{")]

    @property
    def usd(self):
        """What the client says that the session cost. Only under `-p`."""
        return self.result["total_cost_usd"]

    @property
    def result(self):
        """The row that a job reads its outcome from. Only under `-p`."""
        return [row for row in self.rows if row["type"] == "result"][-1]

    @property
    def notices(self):
        """What hooks and mods showed the user. Only under `-p`."""
        shown = [row for row in self.rows if row.get("subtype") in ("informational", "ui_log")]
        return "\n".join(row.get("content") or row.get("text", "") for row in shown)

    @property
    def outcomes(self):
        return [launched.record.get("status", "refused") for launched in self.launched]
