"""A stage: the agents that one step, or one call site of a script, starts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from pydantic import Field

from wfsim.model.fields import Section, Share, Text, one_of
from wfsim.model.roles import ROLES
from wfsim.model.settings import Effort, Settings, Usage

_ISOLATION = one_of("isolation", ("worktree", "none"), also={"true": "worktree", "false": "none"})


class AgentOptions(Section):
    """What can be said of a stage's agents, in a scenario or with `--set NAME.KEY=VALUE`."""

    hints: ClassVar[Mapping[str, str]] = {"type": "agent_type"}

    role: Annotated[str, one_of("role", ROLES)] = Field("general", description="Picks the default usage.")
    model: Text | None = Field(None, description="An alias or an id; the session's if left out.")
    effort: Effort | None = Field(None, description="Scales the cost, and splits the cached prefix.")
    agent_type: Text | None = Field(None, description="Stands for the agent's tools and system prompt.")
    output_schema: Text | None = Field(None, alias="schema", description="Equal labels share a prefix.")
    isolation: Annotated[str, _ISOLATION] = Field("none", description="A worktree shares no prefix.")
    usage: Usage = Field(default_factory=Usage, description="Overrides the role, key by key.")
    failure_rate: Share | None = Field(None, description="The chance that an agent ends in null.")
    schema_miss_rate: Share | None = Field(None, description="The chance that one attempt misses the schema.")


@dataclass(frozen=True)
class Stage:
    """A group of agents that share a name and options."""

    name: str
    options: AgentOptions
    """With `settings.usage` already merged in, and a schema label wherever the agents have a schema."""
    phase: str | None = None
    """The title of a script's phase."""
    role_shares: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Where its role is unclear, how likely each is. `options.role` is then the likeliest."""

    def is_isolated(self, settings: Settings) -> bool:
        """Return whether each of its agents has a worktree, by its own options or by its agent type's."""
        agent_type = settings.agent_type(self.options.agent_type)
        return "worktree" in (self.options.isolation, agent_type.isolation)
