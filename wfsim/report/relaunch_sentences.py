"""The words for a relaunch that the terminal and the pages share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from wfsim.model import units
from wfsim.relaunching.results import NOT_CALLED, AgentOutcome, OtherClient, Reason, Relaunch

WHEN_POSSIBLE = (
    "A relaunch needs the run's saved results: the same session, or one opened with `claude --resume`. "
    "A new session starts over."
)
MOST_NAMED = 4
"""More agents that are paid for twice are only counted."""


class _Event(NamedTuple):
    """Something that comes before a relaunch, as a sentence about a real run and as a clause after `If`."""

    past: str
    supposed: str


def headline(relaunch: Relaunch) -> str:
    """Return what happens to the first launch, and what the relaunch then does and costs."""
    when = ""
    if relaunch.incident.after_s:
        when = f" {units.spoken_duration(relaunch.incident.after_s)} later"

    replays = "no agent"
    if relaunch.replayed:
        replays = f"{units.counted(len(relaunch.replayed), 'agent')} for free"

    if not relaunch.ran:
        runs = "none"
    elif any(agent.first == NOT_CALLED for agent in relaunch.agents):
        runs = f"{len(relaunch.ran):,}"
    else:
        runs = f"{len(relaunch.ran):,} again"

    answer = f"relaunch{when} replays {replays} and runs {runs}, for {units.usd(relaunch.relaunch_usd)}."
    events = _events(relaunch)
    if events and not relaunch.is_real:
        return f"If {' and '.join(event.supposed for event in events)}, a {answer}"
    return " ".join([*(event.past for event in events), f"A {answer}"])


def _events(relaunch: Relaunch) -> list[_Event]:
    """Return each thing that comes before the relaunch."""
    first = relaunch.first
    failed = [agent.id for agent in first.agents if agent.state == "failed"]
    edited = relaunch.incident.edit
    events = []
    if failed:
        who = units.listed(failed, 3)
        verb = "fails" if len(failed) == 1 else "fail"
        events.append(_Event(past=f"{who} failed.", supposed=f"{who} {verb}"))
    if first.status == "killed":
        stopped = f"stopped at {units.duration(first.seconds)}"
        events.append(_Event(past=f"The run was {stopped}.", supposed=f"the run is {stopped}"))
    if edited:
        who = units.listed(edited, 3)
        verb = "was" if len(edited) == 1 else "were"
        events.append(_Event(past=f"{who} {verb} edited.", supposed=f"you edit {who}"))
    return events


def whose_rules(relaunch: Relaunch) -> str:
    """Return which release of the client the answer is for, and whether that is only an assumption."""
    if "client" in relaunch.workflow.settings.model_fields_set:
        return f"These are the rules of Claude Code {relaunch.client}."
    return f"This assumes Claude Code {relaunch.client}: `claude --version` shows yours."


def outcome_word(agent: AgentOutcome, *, plural: bool = False) -> str:
    """Return what an agent does on the relaunch, or what several like it do: `runs again`, `run again`."""
    if agent.is_replayed:
        return "replayed"
    if agent.why is Reason.CONTINUES:
        return "continue" if plural else "continues"
    verb = "run" if plural else "runs"
    if agent.first in (NOT_CALLED, "queued"):
        return verb
    return f"{verb} again"


def cost_of(alike: Sequence[AgentOutcome]) -> str:
    """Return what agents with the same outcome cost together, or `free`."""
    if alike[0].is_replayed:
        return "free"
    return units.usd(sum(agent.usd for agent in alike))


def paid_twice(relaunch: Relaunch) -> str:
    """Return the sentence on agents that do their work again unedited."""
    repeated = [agent for agent in relaunch.agents if agent.paid_twice_usd]
    if repeated:
        who = units.listed([agent.id for agent in repeated])
        if len(repeated) > MOST_NAMED:
            had = (
                "completed" if all(agent.first == "completed" for agent in repeated) else "begun or completed"
            )
            who = f"{len(repeated):,} agents that had {had}"
        return f"You pay {units.usd(relaunch.paid_twice_usd)} twice, for {who}."
    if any(agent.first == "completed" and not agent.is_replayed for agent in relaunch.agents):
        return "No unedited agent is paid for twice."
    return "No completed agent is paid for twice."


def other_client(other: OtherClient) -> str:
    """Return the sentence on how the relaunch goes on other releases of the client."""
    versions = other.versions
    if other.oldest is None:
        versions = f"{other.newest} or older"
    elif other.newest is None:
        versions = f"{other.oldest} or newer"
    named_release = other.newest or other.oldest
    return (
        f"If your Claude Code is {versions}, it replays {other.replayed:,} and runs {other.ran:,}, "
        f"for {units.usd(other.relaunch_usd)}. See that with `--set client={named_release}`."
    )
