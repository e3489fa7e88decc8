"""A stage: the agents that one step, or one call site of a script, starts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar

from pydantic import Field

from wfsim.model.fields import JUST_ABOVE_ZERO, Share, Text, UserMapping, exact, one_of
from wfsim.model.quantity import Unit
from wfsim.model.roles import EXPECTED, ROLES
from wfsim.model.settings import MAX_REQUESTS, Effort, Settings, Usage

_ISOLATION = one_of("isolation", ("worktree", "none"), also={"true": "worktree", "false": "none"})
FIGURES = ("tool_calls", "minutes")
"""The keys of an Expectation that size an agent. `--set` takes them straight after the agent's name."""


class Expectation(UserMapping):
    """What a model that has read the task expects of a typical agent. It is an estimate, so it keeps some doubt."""

    tool_calls: Annotated[float, exact(Unit.NUMBER, most=MAX_REQUESTS)] | None = Field(
        None, description="The tool calls that it makes."
    )
    minutes: Annotated[float, exact(Unit.NUMBER, least=JUST_ABOVE_ZERO, most=10_000)] | None = Field(
        None, description="How long it takes, waits included."
    )
    items: Annotated[float, exact(Unit.NUMBER, least=1)] = Field(1, description="The size of its batch.")
    effort: Effort = Field("high", description="The effort that the figures allow for.")

    @property
    def sets_size(self) -> bool:
        """Whether it has either figure, and so takes the place of the role."""
        return self.tool_calls is not None or self.minutes is not None


class AgentOptions(UserMapping):
    """What can be said of a stage's agents, in a scenario or with `--set NAME.KEY=VALUE`."""

    hints: ClassVar[Mapping[str, str]] = {"type": "agent_type"}

    role: Annotated[str, one_of("role", ROLES)] = Field("general", description="Picks the default usage.")
    model: Text | None = Field(None, description="An alias or an id; the session's if left out.")
    effort: Effort | None = Field(None, description="Scales the cost, and splits the cached prefix.")
    agent_type: Text | None = Field(None, description="Stands for the agent's tools and system prompt.")
    output_schema: Text | None = Field(None, alias="schema", description="Equal labels share a prefix.")
    isolation: Annotated[str, _ISOLATION] = Field("none", description="A worktree shares no prefix.")
    expect: Expectation = Field(
        default_factory=Expectation, description="An estimate that replaces the role."
    )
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
    is_role_guessed: bool = False
    """Nobody stated its role, which was read from a script's words and may be far out."""

    @property
    def shown_role(self) -> str:
        """Its role in a report. One that was only guessed says nothing once an expectation has replaced it."""
        return EXPECTED if self.is_role_guessed and self.options.expect.sets_size else self.options.role

    def expected_for(self, items: float, effort: str | None) -> Stage:
        """Return the stage with its expectation taken to be for this batch and effort, unless it names others.

        They are those that its source has, which whoever gave the figures has seen. Another of either scales it.
        """
        expect = self.options.expect
        if not expect.sets_size:
            return self
        as_written = {"items": items, "effort": effort or expect.effort}
        unnamed = {key: value for key, value in as_written.items() if key not in expect.model_fields_set}
        return self.with_options(expect=expect.model_copy(update=unnamed))

    def with_options(self, **options: Any) -> Stage:
        """Return the stage with some of its options replaced."""
        return replace(self, options=self.options.model_copy(update=options))

    def is_isolated(self, settings: Settings) -> bool:
        """Return whether each of its agents has a worktree, by its own options or by its agent type's."""
        agent_type = settings.agent_type(self.options.agent_type)
        return "worktree" in (self.options.isolation, agent_type.isolation)
