"""`wfsim estimate`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from wfsim.cli import options
from wfsim.cli.output import check_one_format, deliver
from wfsim.cli.report_files import check_report_paths
from wfsim.cli.workers import workers

if TYPE_CHECKING:
    from wfsim.forecast.results import Estimate


def command(
    file: options.File,
    sets: options.Set = None,
    args: options.Args = None,
    pilot: options.Pilot = None,
    history: options.History = None,
    fail_over: Annotated[
        str | None,
        typer.Option(
            metavar="USD",
            help="Exit with 1 unless the whole job's high cost is within these dollars, or a share of your "
            "usage window such as 40%.",
        ),
    ] = None,
    trials: options.Trials = None,
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
    as_markdown: options.AsMarkdown = False,
    html: options.Html = None,
) -> None:
    """What will it cost, how long will it take, will it finish?"""
    from wfsim import api
    from wfsim.report.estimate import estimate_blocks
    from wfsim.report.markdown import Markdown

    check_one_format(as_json=as_json, as_markdown=as_markdown)
    check_report_paths(html)
    workflow = options.workflow_from(file, sets, args, pilot, history)
    limits_usd = []
    if fail_over is not None:
        limits_usd.append(options.budget_from("--fail-over", fail_over, workflow.settings))
    with workers(trials, seed) as how:
        estimate = api.estimate(workflow, limits_usd=limits_usd, **how)
    markdown = Markdown([workflow]) if as_markdown else None
    deliver(estimate, estimate_blocks, as_json, html, verbose=verbose, markdown=markdown)
    for limit_usd in limits_usd:
        _fail_unless_it_passes(estimate, limit_usd)


def _fail_unless_it_passes(estimate: "Estimate", limit_usd: float) -> None:
    """Say why and exit with 1, unless the job passes the gate."""
    from wfsim.forecast.gate import judge
    from wfsim.report import gate
    from wfsim.report.text import harmless

    judgement = judge(estimate, limit_usd)
    if judgement.passes:
        return
    lines = gate.reasons(judgement, "--fail-over")
    if judgement.unpriced:
        lines.append(gate.unpriced_parts(judgement.unpriced))
    if judgement.unbounded:
        flag = judgement.unbounded[0].open_list.example_flag
        lines.append(f"Give its real size, as in {flag}, or bound it in the script.")
    print(harmless("\n".join(lines)), file=sys.stderr)
    raise typer.Exit(1)
