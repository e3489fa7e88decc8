"""The fixed numbers of the Claude Code client, and the relaunch rules of each of its generations."""

from __future__ import annotations

from dataclasses import dataclass

NEWEST_CLIENT = "2.1.358"

BUILT_IN_WORKFLOWS = ("deep-research",)
"""Claude Code's own workflows. Each has a bundled scenario of its name, which a saved workflow replaces."""

MAX_AGENTS = 1000
"""The most agents that one run may start."""
MAX_ITEMS = 4096
"""The most items that one `parallel()` or `pipeline()` takes."""
MAX_SLOTS = 256
"""The most agents that can be set to run at a time."""
DEFAULT_SLOTS = 16

WARM_S = 270.0
"""How long after a response the client takes its prefix to be cached, whatever the real lifetime."""
KILL_DELAY_S = 0.1
"""From the response that crosses `--max-budget-usd` to the end of the run."""
BACKGROUND_CEILING_S = 600.0
"""How long `claude -p` waits for a workflow by default."""
COMPACTION_MARGIN_TOKENS = 33_000
"""An agent compacts once its context is this close to the model's window."""
COMPACT_WINDOW_TOKENS = (100_000, 1_000_000)
"""The least and the most that the window for compaction can be set to."""

BYTES_PER_TOKEN = 2.5
"""Of the text that the client sends before a task."""
TYPES_WITHOUT_CLAUDE_MD = ("Explore", "Plan")
BUILT_IN_AGENT_TYPES = (
    "general-purpose",
    "Explore",
    "Plan",
    "claude",
    "statusline-setup",
    "claude-code-guide",
)

EFFORTS = ("low", "medium", "high", "xhigh", "max")
"""The lowest first."""

CACHE_LIFETIMES_S = {"5m": 300.0, "1h": 3600.0}

LARGE_AGENTS = 25
LARGE_DISPLAYED_TOKENS = 1_500_000
GUIDELINE_AGENTS = {"small": 5, "medium": 10, "large": 50}
"""A size guideline asks Claude for fewer agents than this."""

SCRIPT_MODEL_WINS_SINCE = "2.1.251"
"""Until then CLAUDE_CODE_SUBAGENT_MODEL beat the model that a script or an agent's definition names."""
WAITS_AT_USAGE_LIMIT_SINCE = "2.1.271"
"""Until then agents failed at the usage limit."""
READS_SETTING_SINCE = {
    "force_subagent_model": "2.1.257",
    "workflow_subagent_model": "2.1.296",
    "subagent_effort": "2.1.316",
}
"""An older client passes over the variable behind each of these."""


def is_at_least(version: str, other: str) -> bool:
    """Return whether a version such as `2.1.330` is the other one, or a later one."""
    return _release(version) >= _release(other)


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


def default_slots(cpus: int | None) -> int:
    """Return how many agents run at a time where no concurrency is set. None stands for plenty of CPUs."""
    if cpus is None:
        return DEFAULT_SLOTS
    spare_cpus = max(2, cpus - 2)
    return min(DEFAULT_SLOTS, spare_cpus)


def large_workflow_agents(size_guideline: str | None) -> int:
    """Return how many agents a run may have before the Large workflow warning shows."""
    return GUIDELINE_AGENTS.get(size_guideline or "", LARGE_AGENTS)


@dataclass(frozen=True)
class RelaunchRules:
    """What tells one generation of the client from another when a run is relaunched."""

    label: str
    since: tuple[int, ...]
    """The first release that has these rules."""
    version: str
    """A release on which these rules were observed."""
    matches_by_position: bool = True
    """Otherwise a call matches only if every earlier call of the launch came in the same order."""
    reuses_during_rerun: bool = True
    """Otherwise reuse ends as soon as a failed agent is called again."""
    replays_in_finishing_order: bool = False
    """Otherwise saved results come back in the order of their calls."""
    continues_stopped_agents: bool = False
    """Otherwise an agent that was stopped starts over, as one in a worktree always does."""


GENERATIONS = (
    RelaunchRules(
        label="up to 2.1.304",
        since=(0,),
        version="2.1.289",
        matches_by_position=False,
        reuses_during_rerun=False,
    ),
    RelaunchRules(
        label="2.1.305 to 2.1.344",
        since=(2, 1, 305),
        version="2.1.330",
        reuses_during_rerun=False,
    ),
    RelaunchRules(
        label="2.1.345 to 2.1.357",
        since=(2, 1, 345),
        version="2.1.345",
    ),
    RelaunchRules(
        label="from 2.1.358",
        since=(2, 1, 358),
        version=NEWEST_CLIENT,
        replays_in_finishing_order=True,
        continues_stopped_agents=True,
    ),
)
"""The oldest first."""


def relaunch_rules(version: str) -> RelaunchRules:
    """Return the rules of the generation that a version such as `2.1.330` belongs to."""
    return next(rules for rules in reversed(GENERATIONS) if _release(version) >= rules.since)
