"""The commands about relaunching: `relaunch` and `learn`."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import deliver, print_lines
from wfsim.model.errors import InputError

if TYPE_CHECKING:
    from wfsim.relaunching.lessons import PlayedLesson

EXAMPLE = "wfsim relaunch audit --fail audit:12"


def relaunch(
    file: options.File,
    fail: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="An agent that fails; a name means all its agents.")
    ] = None,
    edit: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="An agent whose prompt is then changed.")
    ] = None,
    stop_at: Annotated[
        list[str] | None, typer.Option(metavar="TIME", help="When the first launch is stopped.")
    ] = None,
    after: Annotated[str, typer.Option(metavar="TIME", help="The gap before the relaunch.")] = "0",
    run: Annotated[
        str | None, typer.Option(metavar="RUN", help="A real run that FILE, a script, would relaunch.")
    ] = None,
    sets: options.Set = None,
    args: options.Args = None,
    sizes: options.Sizes = None,
    history: options.History = None,
    trials: options.OneTrial = 1,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """What comes back free, what runs again, and why?"""
    from wfsim import api
    from wfsim.report.relaunch import relaunch_blocks

    stop_at_s = min((options.seconds_from("--stop-at", time) for time in stop_at or ()), default=None)
    after_s = options.seconds_from("--after", after)
    answer = options.sizes_from(sizes)
    if run is None:
        workflow = options.workflow_from(file, sets, args, history=history, sizes=answer)
        result = api.relaunch(
            workflow, fail=fail or (), edit=edit or (), stop_at_s=stop_at_s, after_s=after_s, seed=seed
        )
    elif fail or edit or stop_at:
        raise InputError(
            "a real run brings its own incidents. Drop --fail, --edit and --stop-at.", at="--run"
        )
    else:
        values = options.values_from(sets)
        result = api.relaunch_run(
            file, run, values, args=options.args_from(args), sizes=answer, after_s=after_s, seed=seed
        )
    deliver(result, relaunch_blocks, as_json, html)


def learn(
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


def _ask(answer: PlayedLesson) -> bool:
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
