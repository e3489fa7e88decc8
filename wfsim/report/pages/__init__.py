"""Any result as one HTML file, which works offline and asks the network for nothing."""

from __future__ import annotations

from typing import TypeAlias

from wfsim.bill.print_mode import PrintInspection
from wfsim.bill.run import Inspection
from wfsim.forecast.compare import Comparison, GuidelineFindings
from wfsim.forecast.fit import Fit
from wfsim.forecast.guidelines import LIKELY
from wfsim.forecast.outcomes import MEASURES
from wfsim.forecast.results import Estimate
from wfsim.forecast.trace import Trace, trace
from wfsim.model.client import GUIDELINE_AGENTS
from wfsim.relaunching.lessons import Course
from wfsim.relaunching.results import Relaunch
from wfsim.report import bill_sentences, history_sentences, next_steps, risks, sentences
from wfsim.report.pages import axes
from wfsim.report.pages.boards import board, explorer_view
from wfsim.report.pages.colours import ledger_colours, stage_colours
from wfsim.report.pages.costs import forecast_costs, ledger_costs
from wfsim.report.pages.curves import sweep
from wfsim.report.pages.document import page
from wfsim.report.pages.histogram import histogram
from wfsim.report.pages.spending import cost_axis, spending
from wfsim.report.pages.standings import is_level, standings
from wfsim.report.pages.tiles import forecast_tiles
from wfsim.report.pages.timeline import timeline
from wfsim.report.stage_rows import stage_rows
from wfsim.report.trace_sentences import trace_headline
from wfsim.report.whole_job import WHOLE_JOB_NOTE, may_be_cut_short
from wfsim.store.history import History

__all__ = ["Result", "render"]

Result: TypeAlias = (
    Estimate | Fit | Comparison | Trace | Relaunch | Course | Inspection | PrintInspection | History
)

_MOST_HISTORY_ROWS = 100


def render(result: Result) -> str:
    """Return the text of a result's page. Save it as UTF-8."""
    match result:
        case Estimate():
            return _estimate(result, sentences.estimate_headline(result))
        case Fit():
            return _estimate(result.estimate, sentences.fit_headline(result), result.budget_usd)
        case Comparison():
            return _comparison(result)
        case Trace():
            return _trace(result)
        case Relaunch():
            return _relaunch(result)
        case Course():
            return page("course.html", course=result, board=board)
        case Inspection():
            return _inspection(result)
        case PrintInspection():
            return page("calls.html", headline=bill_sentences.calls_headline(result), bill=result)
        case History():
            return _history(result)
    raise TypeError(f"there is no page for {type(result).__name__}")


def _estimate(estimate: Estimate, headline: str, budget_usd: float | None = None) -> str:
    """Return the page of a forecast, or of a fit if there is a budget."""
    one_run = trace(estimate.workflow, estimate.seed, 0)
    colours = stage_colours({row.name: row.share for row in stage_rows(estimate)})
    return page(
        "estimate.html",
        headline=headline,
        estimate=estimate,
        is_fit=budget_usd is not None,
        tiles=forecast_tiles(estimate),
        risks=risks.main_risks(estimate),
        notes=risks.notes(estimate),
        steps=next_steps.next_steps(estimate),
        cap_advice=next_steps.cap_advice(estimate),
        histogram=histogram(estimate, budget_usd),
        costs=forecast_costs(estimate, colours),
        one_run=one_run,
        timeline=timeline(one_run.ledger, colours),
        measures=MEASURES,
    )


def _comparison(comparison: Comparison) -> str:
    """Return the page of a sweep, of several workflows, or of the size guidelines."""
    headline, *rest = comparison.verdict_sentences
    estimates = {row.label: row.estimate for row in comparison.rows if row.estimate}
    risks_by_label = {label: risks.main_risks(estimate) for label, estimate in estimates.items()}
    rows = standings(comparison)
    costs = [row.usd for row in rows if row.usd]
    return page(
        "guidelines.html" if isinstance(comparison.findings, GuidelineFindings) else "comparison.html",
        headline=headline,
        lead=" ".join(rest),
        comparison=comparison,
        first=comparison.rows[0].estimate,
        standings=rows,
        cost_axis=axes.axis_for(costs, linear=axes.usd_axis, log=axes.log_usd_axis),
        shows_finishing=may_be_cut_short(comparison),
        whole_job_note=WHOLE_JOB_NOTE,
        risks_by_label={label: own for label, own in risks_by_label.items() if own},
        sweep=sweep(comparison),
        guideline_agents=GUIDELINE_AGENTS,
        sound_chance=LIKELY,
        is_level=is_level,
    )


def _trace(run: Trace) -> str:
    colours = ledger_colours(run.ledger)
    return page(
        "trace.html",
        headline=trace_headline(run),
        trace=run,
        timeline=timeline(run.ledger, colours),
        costs=ledger_costs(run.ledger, colours),
    )


def _relaunch(relaunch: Relaunch) -> str:
    """Return the page of a relaunch, with both launches on one time scale and in the same colours."""
    until_s = max(relaunch.first.seconds, relaunch.second.seconds)
    colours = ledger_colours(relaunch.second.ledger, relaunch.first.ledger)
    launches = {"First launch": relaunch.first, "Relaunch": relaunch.second}
    return page(
        "relaunch.html",
        relaunch=relaunch,
        view=explorer_view(relaunch),
        launches=[(title, run, timeline(run.ledger, colours, until_s)) for title, run in launches.items()],
    )


def _inspection(bill: Inspection) -> str:
    colours = ledger_colours(bill.ledger)
    return page(
        "inspection.html",
        headline=bill_sentences.run_headline(bill),
        bill=bill,
        timeline=timeline(bill.ledger, colours),
        costs=ledger_costs(bill.ledger, colours),
    )


def _history(history: History) -> str:
    listed_runs = history.runs[:_MOST_HISTORY_ROWS]
    return page(
        "history.html",
        headline=history_sentences.headline(history),
        history=history,
        chart=spending(history.runs) if history.runs else None,
        cost_axis=cost_axis(listed_runs),
        has_forecasts=any(run.forecast for run in listed_runs),
        words=history_sentences,
        most_rows=_MOST_HISTORY_ROWS,
    )
