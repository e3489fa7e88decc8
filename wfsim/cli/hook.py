"""`wfsim hook`. Claude Code takes exit code 2 for a block, so whatever goes wrong here is told in the answer."""

import json
import re
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from wfsim.cli import options, seldom_collecting
from wfsim.cli.output import print_text
from wfsim.model.errors import InputError
from wfsim.model.windows import is_share
from wfsim.plugin.answer import TRIALS, Limits, answer, cause_of, no_estimate
from wfsim.plugin.launch import killed_after_s, launched_workflow, read_event

if TYPE_CHECKING:
    from wfsim.model.settings import Settings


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
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Price a workflow as Claude Code launches it.

    Run it as a PreToolUse hook with the matcher `Workflow`: it reads the hook's JSON on stdin.
    """
    from wfsim import api
    from wfsim.api.budgets import with_shares, without_shares
    from wfsim.cli.workers import workers
    from wfsim.plugin.memory import keep_forecast, resumed_run, with_past_evidence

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
    given = answer(estimate, limits, resumed, killed_after_s=killed_after_s())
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


@seldom_collecting()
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
