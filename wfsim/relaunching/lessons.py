"""Short lessons on the relaunch rules. Each answer comes from the engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from wfsim.model.errors import InputError
from wfsim.model.serialise import attributes_as_json
from wfsim.model.workflow import Workflow
from wfsim.relaunching.relaunch import relaunch
from wfsim.relaunching.results import Incident, Relaunch

USAGE = (
    "requests: 3, prefix_tokens: 10k, prompt_tokens: 2k, output_tokens: 500, tool_result_tokens: 1500, "
    "first_response: 1s, request_time: 10s"
)
"""Every agent of a lesson takes 30 seconds, unless it says otherwise."""


@dataclass(frozen=True)
class Lesson:
    """A small workflow, an incident, and the rule that they show."""

    title: str
    script: str
    """The workflow as Claude would write it."""
    steps: str
    """The same, as a scenario's steps."""
    story: str
    incident: Incident
    rule: str
    twist: str = ""
    """A second case to set beside the first."""
    twist_incident: Incident | None = None
    client: str = "latest"

    @property
    def scenario(self) -> str:
        """The lesson's workflow, as the text of a scenario."""
        return (
            f"name: {self.title}\n"
            f"settings: {{client: {self.client}, usage: {{{USAGE}}}}}\n"
            f"steps: {self.steps}\n"
        )


@dataclass(frozen=True)
class PlayedLesson:
    """A lesson, with what the engine makes of it."""

    number: int
    lesson: Lesson
    relaunch: Relaunch
    twist: Relaunch | None

    def to_json(self) -> dict[str, Any]:
        """Return its entry in `lessons`."""
        twist = None
        if self.twist:
            twist = {"story": self.lesson.twist, "relaunch": self.twist.to_json()}
        return {
            "number": self.number,
            **attributes_as_json(self.lesson, "title", "script", "story", "rule"),
            "relaunch": self.relaunch.to_json(),
            "twist": twist,
        }


@dataclass(frozen=True)
class Course:
    """The lessons that were asked for, in order."""

    answers: tuple[PlayedLesson, ...]

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim learn --json` prints."""
        return {"lessons": [answer.to_json() for answer in self.answers]}


def play_lessons(read_scenario: Callable[[str], Workflow], number: int | None = None) -> Course:
    """Return every lesson, or the one with this number, with the engine's answers.

    `read_scenario` turns a scenario's text into a Workflow.
    """
    if number is not None and not 1 <= number <= len(LESSONS):
        raise InputError(f"there is no lesson {number}. Choose one from 1 to {len(LESSONS)}.")
    answers = []
    for own_number, lesson in enumerate(LESSONS, start=1):
        if number in (None, own_number):
            play = partial(relaunch, read_scenario(lesson.scenario), other_clients=False)
            twist = play(lesson.twist_incident) if lesson.twist_incident else None
            answers.append(PlayedLesson(own_number, lesson, play(lesson.incident), twist))
    return Course(tuple(answers))


# No line of a script is wider than a phone's screen.
_SIDE_BY_SIDE = "await parallel([\n  () => agent(A), () => agent(B),\n  () => agent(C), () => agent(D),\n])"
_FOUR_BRANCHES = "[parallel: [agent: A, agent: B, agent: C, agent: D]]"
_ONE_SLOW = "[parallel: [agent: A, {agent: B, usage: {requests: 12}}], agent: C]"
_ONE_SLOW_SCRIPT = "await parallel([\n  () => agent(A),\n  () => agent(B),  // 2 minutes\n])\nawait agent(C)"

LESSONS = (
    Lesson(
        title="A failure in sequence",
        script="await agent(A)\nawait agent(B)\nawait agent(C)\nawait agent(D)",
        steps="[agent: A, agent: B, agent: C, agent: D]",
        story="B fails and returns null. C and D complete. You relaunch.",
        incident=Incident(fail=("B",)),
        rule="Saved results are reused until a failed agent's rerun ends. Every call after that runs again, "
        "even one that had completed.",
    ),
    Lesson(
        title="A failure in a fan-out",
        script=_SIDE_BY_SIDE,
        steps=_FOUR_BRANCHES,
        story="B fails, and the other three complete. You relaunch.",
        incident=Incident(fail=("B",)),
        rule="Replay takes no time, so B's siblings are all called, and replayed, before B's rerun ends.",
    ),
    Lesson(
        title="A barrier",
        script="await parallel([\n  () => agent(A), () => agent(B),\n])\n"
        "await parallel([\n  () => agent(C), () => agent(D),\n])",
        steps="[parallel: [agent: A, agent: B], parallel: [agent: C, agent: D]]",
        story="B fails, and the other three complete. You relaunch.",
        incident=Incident(fail=("B",)),
        rule="Whatever waits for a failed agent runs again. One failure ahead of a barrier costs every later phase.",
    ),
    Lesson(
        title="A pipeline",
        script="await pipeline([0, 1, 2],\n  i => agent(audit),\n  i => agent(verify),\n)",
        steps="[{pipeline: 3, steps: [agent: audit, agent: verify]}]",
        story="audit:1 fails, which ends its item. The other two items complete. You relaunch.",
        incident=Incident(fail=("audit:1",)),
        rule="A pipeline has no barrier, so only the failed item's own later stages wait for it.",
    ),
    Lesson(
        title="An edit",
        script=_SIDE_BY_SIDE,
        steps=_FOUR_BRANCHES,
        story="All four complete. You change B's prompt and relaunch.",
        incident=Incident(edit=("B",)),
        rule="An edited call ends reuse at once, for every later call in every branch. "
        "Put the agent that you are still tuning last.",
    ),
    Lesson(
        title="A stop, or x on one agent",
        script=_ONE_SLOW_SCRIPT,
        steps=_ONE_SLOW,
        story="After 95 seconds A is done and B is still running. You stop the whole run, then relaunch.",
        incident=Incident(stop_at_s=95),
        twist="Had you pressed x on B alone, the run would have gone on to C without it.",
        twist_incident=Incident(fail=("B",)),
        rule="Stopping the run fails no one, and B continues where it was. Stopping one agent fails it: "
        "B starts over, and C is paid for twice.",
    ),
    Lesson(
        title="An older client",
        script=_SIDE_BY_SIDE,
        steps=_FOUR_BRANCHES,
        story="As in lesson 2, B fails and the other three complete. But this is Claude Code 2.1.330.",
        incident=Incident(fail=("B",)),
        client="2.1.330",
        rule="Before 2.1.345, reuse ends as soon as the failed agent is called. This is the A, B, C, D rule "
        "as it was published. Update the client before a large run.",
    ),
    Lesson(
        title="A cold cache",
        script=_ONE_SLOW_SCRIPT,
        steps=_ONE_SLOW,
        story="You stop the run after 95 seconds, as in lesson 6, but relaunch only after lunch.",
        incident=Incident(stop_at_s=95, after_s=3600),
        twist="Had you relaunched at once, B would have read its context from the cache.",
        twist_incident=Incident(stop_at_s=95),
        rule="Saved results never expire, so the same agents run. But the cache lasts 5 minutes, "
        "and what was in it is written again at the higher price.",
    ),
)
