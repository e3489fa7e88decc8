"""The reports of `wfsim relaunch` and `wfsim learn`: what runs again, why, and what that costs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from wfsim.forecast.assumptions import NOT_COUNTED
from wfsim.model import units
from wfsim.relaunching.lessons import Course, PlayedLesson
from wfsim.relaunching.results import NOT_CALLED, AgentOutcome, OtherClient, Reason, Relaunch
from wfsim.report.blocks import (
    PAGE,
    TEXT,
    Block,
    Chart,
    Code,
    Column,
    Gap,
    Numbers,
    Section,
    Table,
    Text,
    Tile,
    Tiles,
    Timeline,
    alerts,
    caption,
    footer,
    title,
)
from wfsim.report.one_run import ledger_colours
from wfsim.report.text import clipped

_MOST_AGENT_ROWS = 24
_WHEN_POSSIBLE = (
    "A relaunch needs the run's saved results: the same session, or one opened with `claude --resume`. "
    "A new session starts over."
)
MOST_NAMED = 4
"""More agents that are paid for twice are only counted."""


def relaunch_blocks(relaunch: Relaunch) -> list[Block]:
    """Return what runs again and why, then the timelines of both launches. A page can try other cases."""
    trial = "Both launches are one simulated trial"
    if relaunch.is_real:
        trial = "The first launch is real, and the relaunch is one simulated trial"
    rules = f"This assumes Claude Code {relaunch.client}: `claude --version` shows yours."
    if "client" in relaunch.workflow.settings.model_fields_set:
        rules = f"These are the rules of Claude Code {relaunch.client}."
    footing = [
        Text(f"nothing fails on the relaunch. {trial}, seed {relaunch.seed}.", lead="Assumed", only=PAGE),
        Text(f"{NOT_COUNTED}.", lead="Not counted", only=PAGE),
        Text(f"{rules} {_WHEN_POSSIBLE}", "aside", only=TEXT),
        caption(_WHEN_POSSIBLE),
    ]
    return [
        title(f"Relaunch · {relaunch.name}"),
        Text(headline(relaunch), "headline"),
        Tiles(tiles(relaunch)),
        Chart("explorer", (relaunch,)),
        *_outcomes(relaunch),
        *(Text(other_client(other), only=TEXT) for other in relaunch.other_clients),
        *alerts(relaunch.warnings),
        Section("Both launches, slot by slot", list(_launches(relaunch)), "launches"),
        Section("What this rests on", footing),
    ]


def course_blocks(course: Course) -> Iterator[Block]:
    """Yield each lesson, with its answer straight after it. A page folds the answer away."""
    question = "When you relaunch a workflow, what comes back free, and what do you pay for twice?"
    yield title("Lessons on relaunching")
    yield Text(question, "headline", only=PAGE)
    yield Text("Predict each case, then reveal it. The answers come from the simulator.", "lead", only=PAGE)
    yield caption(_WHEN_POSSIBLE)
    for answer in course.answers:
        blocks = [
            *question_blocks(answer),
            Text("Predict: which agents run on the relaunch?", only=TEXT),
            Chart("quiz", (answer.relaunch,)),
            Gap(),
            Section("Reveal the answer", list(answer_blocks(answer)), is_folded=True),
        ]
        yield Section(f"{answer.number}. {answer.lesson.title}", blocks, "lesson")
    yield footer("Try your own workflow: `wfsim relaunch FILE --html relaunch.html`")


def question_blocks(answer: PlayedLesson) -> list[Block]:
    """Return a lesson's title, script and story."""
    return [
        Gap(),
        Text(f"Lesson {answer.number}. {answer.lesson.title}", "title", only=TEXT),
        Gap(),
        Code(answer.lesson.script, is_script=True),
        Gap(),
        Text(answer.lesson.story),
    ]


def answer_blocks(answer: PlayedLesson) -> Iterator[Block]:
    """Yield what runs again in a lesson and in its twist, then the rule."""

    def case(relaunch: Relaunch) -> list[Block]:
        return [Text(headline(relaunch), "verdict"), Chart("board", (relaunch,)), *_outcomes(relaunch), Gap()]

    yield from case(answer.relaunch)
    if answer.twist:
        yield Text(answer.lesson.twist, only=TEXT)
        yield Section(answer.lesson.twist, case(answer.twist))
    yield Text(answer.lesson.rule, "rule")


def _launches(relaunch: Relaunch) -> Iterator[Block]:
    """Yield both timelines on one scale. In a large run both go by stage, however short the first was."""
    first, second = relaunch.first, relaunch.second
    colours = ledger_colours(second.ledger, first.ledger)
    last_in_text = second if relaunch.ran else first
    yield caption(f"On Claude Code {relaunch.client}. Each bar is an agent, and each lane a slot.")
    for name, launch in (("First launch", first), ("Relaunch", second)):
        yield Timeline(
            launch.ledger,
            colours,
            title=f"{name}: {units.usd(launch.usd)}, {units.duration(launch.seconds)}",
            span_s=max(first.seconds, second.seconds),
            most_rows=0 if _is_large(relaunch) else _MOST_AGENT_ROWS,
            has_legend=launch is last_in_text,
            only=None if launch is first or relaunch.ran else PAGE,
        )
    yield Text(
        "Only your own case is drawn. To draw this one, run `wfsim relaunch` again with "
        "`--fail`, `--edit` or `--set client=VERSION`.",
        "instead",
        only=PAGE,
    )


def _outcomes(relaunch: Relaunch) -> list[Block]:
    """Return what becomes of each agent, for text. In a large run, those of a stage that fare alike share a row."""
    by_row: dict[object, list[AgentOutcome]] = defaultdict(list)
    for agent in relaunch.agents:
        fate = (agent.stage, agent.first, agent.why, agent.cause)
        by_row[fate if _is_large(relaunch) else agent.id].append(agent)
    groups = by_row.values()
    firsts = [alike[0].first for alike in groups]
    columns = [
        Column("", [_name(alike) for alike in groups]),
        Column("first launch", ["FAILED" if first == "failed" else first for first in firsts]),
        Column("relaunch", [outcome_word(alike[0]) for alike in groups]),
        Numbers("cost", [cost_of(alike) for alike in groups]),
        Column("why", [alike[0].reason for alike in groups]),
    ]
    return [Table(columns, only=TEXT), Text(paid_twice(relaunch), only=TEXT)]


def _is_large(relaunch: Relaunch) -> bool:
    return len(relaunch.agents) > _MOST_AGENT_ROWS


def _name(alike: list[AgentOutcome]) -> str:
    if len(alike) == 1:
        return clipped(alike[0].id, 20)
    return f"{clipped(alike[0].stage, 14)} ×{len(alike):,}"


def tiles(relaunch: Relaunch) -> tuple[Tile, ...]:
    """Return the main figures of a relaunch."""
    repeated = ids_paid_twice(relaunch)
    for_whom = f"for {units.listed(repeated) or 'no agent'}"
    all_agents = units.counted(len(relaunch.agents), "agent")
    return (
        Tile("First launch", units.usd(relaunch.first_usd), units.duration(relaunch.first.seconds)),
        Tile("Relaunch", units.usd(relaunch.relaunch_usd), units.duration(relaunch.second.seconds)),
        Tile("Paid twice", units.usd(relaunch.paid_twice_usd), for_whom, is_bad=bool(repeated)),
        Tile("Replayed free", units.count(len(relaunch.replayed)), f"of {all_agents}"),
    )


def ids_paid_twice(relaunch: Relaunch) -> list[str]:
    """Return the ids of the agents that had completed, and run again unedited."""
    return [agent.id for agent in in_steady_order(relaunch) if agent.paid_twice_usd]


def in_steady_order(relaunch: Relaunch) -> list[AgentOutcome]:
    """Return the agents by stage and id. Call order changes with the incident, and would move the cards."""
    stage_places = {stage.name: place for place, stage in enumerate(relaunch.workflow.stages)}

    def position(agent: AgentOutcome) -> tuple[int, list[tuple[int, str]]]:
        # The length comes first, so that `audit:9` sorts before `audit:10`.
        id_parts = [(len(part), part) for part in agent.id.split(":")]
        return stage_places[agent.stage], id_parts

    return sorted(relaunch.agents, key=position)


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
        return f"If {' and '.join(events.values())}, a {answer}"
    return " ".join([*events, f"A {answer}"])


def _events(relaunch: Relaunch) -> dict[str, str]:
    """Return each thing that comes before the relaunch: its sentence about a real run, and its clause after `If`."""
    first = relaunch.first
    failed = [agent.id for agent in first.agents if agent.state == "failed"]
    edited = relaunch.incident.edit
    events = {}
    if failed:
        who = units.listed(failed, 3)
        verb = "fails" if len(failed) == 1 else "fail"
        events[f"{who} failed."] = f"{who} {verb}"
    if first.status == "killed":
        stopped = f"stopped at {units.duration(first.seconds)}"
        events[f"The run was {stopped}."] = f"the run is {stopped}"
    if edited:
        who = units.listed(edited, 3)
        verb = "was" if len(edited) == 1 else "were"
        events[f"{who} {verb} edited."] = f"you edit {who}"
    return events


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
            had_all_completed = all(agent.first == "completed" for agent in repeated)
            had = "completed" if had_all_completed else "begun or completed"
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
