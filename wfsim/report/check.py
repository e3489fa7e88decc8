"""The report of `wfsim check`: what has changed, one table of the workflows, and why each one that fails does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from wfsim.forecast.check import Check, Checked, Status
from wfsim.forecast.gate import Unfinished
from wfsim.model import units
from wfsim.model.notice import Rank
from wfsim.model.spread import Spread
from wfsim.model.workflow import Unpriced
from wfsim.report.blocks import Alert, Block, Column, Gap, Numbers, Table, Text
from wfsim.report.gate import unpriced_parts, why_unfinished


def check_blocks(check: Check) -> Iterator[Block]:
    """Yield the report. It leads with the changes, or else with the verdict."""
    labels = _labels(check)
    changed = [(label, one) for label, one in labels if one.status not in (None, Status.UNCHANGED)]
    for label, workflow in changed[:5]:
        yield Text(f"{label}: {_story(workflow)}", "headline")
    yield Text(_verdict(check), "plain" if changed else "headline")
    yield _table(check, labels)
    for line in failure_lines(check):
        yield Text(line, lead="Fails")
    yield Gap()
    for label, workflow in labels:
        mistakes = [notice for notice in workflow.warnings if notice.rank <= Rank.WRONG_PRICE]
        if mistakes and workflow.passes and workflow.status is not Status.UNCHANGED:
            yield Alert(f"{label}: {mistakes[0].brief}")
    yield Gap()
    yield Text(_footing(check), "aside")


def failure_lines(check: Check) -> list[str]:
    """Return each reason why a workflow fails, after its name."""
    return [f"{label}: {failure.message}" for label, one in _labels(check) for failure in one.failures]


def too_steep(workflow: Checked, limit: float) -> str:
    """Return why a workflow does not pass `--fail-rise`."""
    return f"The typical cost goes from {_story(workflow)}, which is over the --fail-rise limit of {limit * 100:g}%."


def never_ends(unfinished: Unfinished | None, calls: Sequence[Unpriced]) -> str:
    """Return why no run of a workflow does all its work."""
    cause = why_unfinished(unfinished) if unfinished else "No simulated run does all the work."
    return f"{cause} {unpriced_parts(calls)}" if calls else cause


def rise_unknown(calls: Sequence[Unpriced]) -> str:
    """Return why a workflow's rise cannot be judged."""
    return (
        f"More of its calls have no price than at the base, so its rise is not known. {unpriced_parts(calls)}"
    )


def _labels(check: Check) -> list[tuple[str, Checked]]:
    """Return each workflow with its name, or with its path where two share a name."""
    names = [workflow.name for workflow in check.workflows]
    return [
        (one.name if names.count(one.name) == 1 else one.path or one.base_path or "", one)
        for one in check.workflows
    ]


def _story(workflow: Checked) -> str:
    """Return what has become of a workflow: `$21 to $42, +96%`."""
    now, before = _typical(workflow.usd), _typical(workflow.base_usd)
    match workflow.status:
        case Status.NEW:
            return f"new, {now}"
        case Status.DELETED:
            return f"deleted, was {before}" if before else "deleted"
        case Status.BROKEN:
            return f"cannot run, was {before}" if before else "cannot run"
        case Status.REPAIRED:
            return f"{now}, and could not run at the base"
    return f"{before} to {now}, {_change(workflow)}"


def _change(workflow: Checked) -> str:
    if workflow.status is None or workflow.status is Status.BROKEN:
        return ""
    if workflow.status is not Status.CHANGED:
        return "none" if workflow.status is Status.UNCHANGED else workflow.status.value
    if workflow.rise is None:
        return "from nothing"
    return f"{workflow.rise:+,.1%}" if abs(workflow.rise) < 0.01 else f"{workflow.rise:+,.0%}"


def _verdict(check: Check) -> str:
    present = [workflow for workflow in check.workflows if workflow.path]
    count = units.counted(len(present), "workflow")
    failing = sum(not workflow.passes for workflow in present)
    if failing:
        verdict = f"{failing} of {count} {'fails' if failing == 1 else 'fail'}."
    elif check.fail_over_usd is None and check.fail_rise is None:
        verdict = f"{count}, with no limit given."
    else:
        verdict = f"{count} {'passes' if len(present) == 1 else 'pass'}."
    if all(workflow.status is Status.UNCHANGED for workflow in check.workflows):
        return f"No change in cost. {verdict}"
    return verdict


def _table(check: Check, labels: list[tuple[str, Checked]]) -> Table:
    workflows = check.workflows
    columns = [Column("workflow", [label for label, _ in labels], fills=True)]
    if check.base_commit:
        columns.append(Numbers("base", [_typical(one.base_usd) for one in workflows]))
    columns.append(Numbers("typical", [_typical(one.usd) for one in workflows]))
    if check.base_commit:
        columns.append(Numbers("change", [_change(one) for one in workflows]))
    columns.append(Numbers("high", [units.usd(one.usd.p90) if one.usd else "" for one in workflows]))
    columns.append(
        Numbers("agents", [units.count(one.agents.p50) if one.agents else "" for one in workflows])
    )
    columns.append(Column("", [", ".join(_notes(one)) for one in workflows]))
    return Table(columns)


def _notes(workflow: Checked) -> Iterator[str]:
    if workflow.failures:
        yield "fails"
    if workflow.path and workflow.base_path and workflow.path != workflow.base_path:
        yield "moved"
    if workflow.open_ended:
        yield "open-ended"
    if workflow.is_partial:
        yield "partly priced"


def _footing(check: Check) -> str:
    sentences = ["Costs are of the whole job, by the repository's own settings and files."]
    if check.base_commit:
        sentences.append(f"The base is `{check.base_commit[:7]}`, from `{check.base}`.")
    if any(workflow.open_ended for workflow in check.workflows):
        sentences.append("An open-ended list is priced at an assumed length.")
    return " ".join(sentences)


def _typical(usd: Spread | None) -> str:
    return units.usd(usd.p50) if usd else ""
