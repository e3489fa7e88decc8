"""`wfsim learn`."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import deliver, print_lines

if TYPE_CHECKING:
    from wfsim.relaunching.lessons import Answer

EXAMPLE = "wfsim relaunch audit --fail audit:12"


def command(
    lesson: Annotated[int | None, typer.Argument(metavar="[LESSON]", help="One lesson's number.")] = None,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Short lessons on the relaunch rules."""
    from wfsim import api
    from wfsim.report.relaunch import course_blocks

    course = api.learn(lesson)
    if as_json or html or not _is_terminal():
        deliver(course, course_blocks, as_json, html)
        return
    try:
        right = sum(_ask(answer) for answer in course.answers)
        print(f"\nYou predicted {right} of {len(course.answers)}. Try a large one: {EXAMPLE}")
    except EOFError:
        print()


def _is_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _ask(answer: Answer) -> bool:
    """Put a lesson's question, show its answer, and return whether the user predicted it."""
    from wfsim.report.relaunch import answer_blocks, question_blocks
    from wfsim.report.terminal import Line, lines_of

    print_lines([Line(), *lines_of(question_blocks(answer))])
    ids = sorted(agent.id for agent in answer.relaunch.agents)
    typed = input(f"Which of {' '.join(ids)} run on the relaunch? ")
    is_right = _ids_in(typed, ids) == sorted(answer.relaunch.ran)

    mark = Line("Right.", "green")
    if not is_right:
        mark = Line(f"The answer is {' '.join(answer.relaunch.ran)}.", "yellow")
    print_lines([mark, *lines_of(answer_blocks(answer))])
    return is_right


def _ids_in(typed: str, ids: list[str]) -> list[str]:
    """Return the ids that a reply means, as in `B and C`, `bcd`, `all`, `all but A` or `none`."""
    words = re.findall(r"[\w:]+", typed.casefold())
    known = {own.casefold() for own in ids}
    named = set(words)
    for word in words:
        is_ids_run_together = known.issuperset(word)
        if is_ids_run_together:
            named.update(word)
    if {"but", "except"}.intersection(words):
        return [own for own in ids if own.casefold() not in named]
    if "all" in words:
        return ids
    return [own for own in ids if own.casefold() in named]
