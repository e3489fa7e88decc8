"""The commands that only Claude Code calls: `hook` and `plugin`.

It takes a hook's exit code 2 for a block, so whatever goes wrong there is told in the answer.
"""

import json
import re
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import print_text
from wfsim.model.errors import InputError
from wfsim.model.windows import is_share
from wfsim.plugin.answer import TRIALS, Limits, answer, cause_of, no_estimate, read_event

if TYPE_CHECKING:
    from wfsim.model.settings import Settings

PROTOCOL = "wfsim-plugin 2"
"""Raise it here and in claude-plugin/scripts/finding.py when the plugin can no longer use an older wfsim."""


def hook(
    context: typer.Context,
    ask_over: Annotated[
        str | None,
        typer.Option(
            metavar="USD", help="Ask before a launch whose high cost is over this: 50, or 40% of your window."
        ),
    ] = None,
    deny_over: Annotated[
        str | None, typer.Option(metavar="USD", help="Refuse a launch whose high cost is over this.")
    ] = None,
    sets: options.Set = None,
    history: Annotated[
        bool,
        typer.Option(
            "--history/--no-history",
            help="Learn from earlier runs, and keep the forecast. On by default.",
            show_default=False,
        ),
    ] = True,
    trials: Annotated[
        int, typer.Option(metavar="N", help="How many runs to simulate. A launch near a limit gets more.")
    ] = TRIALS,
    seed: options.Seed = 0,
    as_json: options.AlwaysJson = True,
) -> None:
    """Price a workflow as Claude Code launches it.

    Run it as a PreToolUse hook with the matcher `Workflow`: it reads the hook's JSON on stdin.
    """
    from wfsim import api
    from wfsim.api.budgets import with_shares, without_shares
    from wfsim.cli.workers import workers
    from wfsim.plugin.launch import keep_forecast, launched_workflow, resumed_run, with_past_evidence

    event = context.obj
    values = options.values_from(sets)
    plain_values = without_shares(values)  # a share of the window has dollars only once the settings are read
    workflow = launched_workflow(event, plain_values)
    workflow = with_past_evidence(workflow, event, history=history)
    workflow = with_shares(workflow, values)
    limits = _limits(ask_over, deny_over, workflow.settings)
    with workers(trials, seed) as how:
        estimate = api.estimate(workflow, advice=False, limits_usd=limits.given_usd, **how)
    resumed = resumed_run(workflow, event, values=plain_values, history=history)
    given = answer(estimate, limits, resumed)
    print_text(json.dumps(given) + "\n")
    if history and not resumed:
        keep_forecast(estimate, event, given.get("hookSpecificOutput", {}).get("permissionDecision"))


def _limits(ask_over: str | None, deny_over: str | None, settings: "Settings") -> Limits:
    """Read the limits. One in percent that has no dollars yet leaves the price and the other limit in force."""
    usd_by_flag = {}
    unchecked = None
    for flag, text in (("--ask-over", ask_over), ("--deny-over", deny_over)):
        if text is None:
            continue
        try:
            usd_by_flag[flag] = options.dollars_from(flag, text, settings)
        except InputError as error:
            if not is_share(text):
                raise
            unchecked = str(error)
    return Limits(usd_by_flag.get("--ask-over"), usd_by_flag.get("--deny-over"), unchecked)


def main(argv: list[str]) -> None:
    """Run the hook, and turn any error into an answer."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(hook)
    try:
        if "-h" in argv or "--help" in argv or sys.stdin.isatty():
            app(["--help"], prog_name="wfsim hook", standalone_mode=False)
        elif event := read_event(sys.stdin.buffer):
            app(argv, prog_name="wfsim hook", standalone_mode=False, obj=event)
    except Exception as error:
        # Going by the look of a flag, so that a misspelt limit does not open the gate.
        is_limited = any(re.match(r"\W*(?:ask|deny|fail|over|max|limit|budget)", word, re.I) for word in argv)
        print_text(json.dumps(no_estimate(cause_of(error), is_limited=is_limited)) + "\n")


def plugin(
    protocol: Annotated[
        bool, typer.Option("--protocol", help="Show which plugins this wfsim serves.")
    ] = False,
) -> None:
    """Answer the Claude Code plugin: a line of JSON for each line on stdin, until that is closed."""
    if protocol:
        print(PROTOCOL)
        return
    from pydantic_core import to_jsonable_python

    from wfsim.plugin.replies import Replier, read_request

    replier = Replier()
    for line in sys.stdin.buffer:
        request = read_request(line)
        try:
            reply = replier.reply_to(request)
        except Exception as error:  # the next request may fare better
            reply = {"error": cause_of(error)}
        print(json.dumps(to_jsonable_python(reply)), flush=True)
