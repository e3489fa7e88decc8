"""Checks a repository: pairs each workflow with what it was at the base, prices both, and applies the limits."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from wfsim.api.loading import PathOrName, Values, listed
from wfsim.api.repository import Project, name_in, workflow_paths
from wfsim.forecast import gate
from wfsim.forecast.check import Check, Checked, Failure, Fault, Status
from wfsim.forecast.estimate import estimate_each, estimate_in_full
from wfsim.forecast.results import Estimate
from wfsim.forecast.trials import Progress, Study
from wfsim.model.errors import InputError
from wfsim.model.notice import ranked
from wfsim.model.workflow import Cause
from wfsim.repo.git import GitError
from wfsim.repo.root import root_above
from wfsim.repo.snapshot import Snapshot, branch_point, commit_snapshot, working_snapshot
from wfsim.report import check as wording
from wfsim.report.gate import fail_over_reasons

TRIALS = 512
"""Unless a number is given. It is the same on both sides of a change, so that they share all their luck."""

_LEAST_LIKENESS = 0.5
"""A new file is a deleted one under another name if they share so much of their text, as git has it."""
_MOST_COMPARED_WORDS = 2000


@dataclass(frozen=True)
class _Terms:
    """What applies to every workflow of a check."""

    values: Values
    args: Any
    fail_over_usd: float | None
    fail_rise: float | None
    trials: int
    seed: int


class _Pair(NamedTuple):
    """Where one workflow is, and where it was."""

    path: str | None
    base_path: str | None


def check(
    paths: PathOrName | Iterable[PathOrName] = (),
    values: Values | None = None,
    *,
    args: Any = None,
    base: str | None = None,
    fail_over_usd: float | None = None,
    fail_rise: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Check:
    """What does each workflow of this repository cost, or each of those at `paths`, and does it pass?

    `base` is a git ref, and `fail_rise` a share of the typical cost there: 0.5 for 50%. Only the repository's own
    files count, so every machine gets the same answer. A workflow that cannot run fails, and raises nothing.
    """
    paths = listed(paths)
    terms = _Terms(
        dict(values or {}), args, fail_over_usd, fail_rise, TRIALS if trials is None else trials, seed
    )
    _check_terms(terms, base)
    root, places = _root_and_places(paths)
    try:
        commit = None if base is None else branch_point(root, base)
        head = working_snapshot(root)
        at_base = commit_snapshot(root, commit) if commit else None
    except GitError as error:
        raise InputError(f"cannot read this repository: {error}", at=str(root)) from None
    pairs = _pairs(head, at_base, places)
    _require_workflows(pairs, paths, places)

    workflows = []
    run_each = executor.map if executor and len(pairs) > 1 else map
    for checked in run_each(partial(_checked, head, at_base, terms), pairs):
        workflows.append(checked)
        if progress:
            progress(len(workflows), len(pairs))
    workflows.sort(key=_order)
    return Check(
        workflows=tuple(workflows),
        base=base,
        base_commit=commit,
        fail_over_usd=fail_over_usd,
        fail_rise=fail_rise,
    )


def _check_terms(terms: _Terms, base_ref: str | None) -> None:
    Study(terms.trials)  # which refuses a bad number of trials
    if terms.fail_over_usd is not None and not 0 < terms.fail_over_usd < inf:
        raise InputError("must be more than 0.", at="--fail-over")
    if terms.fail_rise is not None and not 0 <= terms.fail_rise < inf:
        raise InputError("must be 0% or more.", at="--fail-rise")
    if terms.fail_rise is not None and base_ref is None:
        raise InputError("this needs a cost to rise from. Add `--base origin/main`.", at="--fail-rise")
    if base_ref is not None and not base_ref.strip():
        raise InputError("this is empty. Name a ref, such as `origin/main`.", at="--base")


def _root_and_places(paths: Sequence[PathOrName]) -> tuple[Path, list[str]]:
    """Return the repository that the paths are in, and each one's place in it. Raises InputError."""
    cwd = Path.cwd().resolve()
    # Only its folder is resolved, since a link to a script is a saved workflow where the link is.
    whole = [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]  # noqa: PTH100, PTH111
    whole = [path.resolve() if os.path.isdir(path) else path.parent.resolve() / path.name for path in whole]  # noqa: PTH112
    first = whole[0] if whole else cwd
    root = root_above(first)
    if root is None:
        root = cwd if first.is_relative_to(cwd) else first.parent if first.is_file() else first
    for written, path in zip(paths, whole, strict=True):
        if not path.is_relative_to(root):
            raise InputError(f"this is outside {root}. Check one repository at a time.", at=str(written))
    return root, ["/".join(path.relative_to(root).parts) for path in whole]


def _require_workflows(pairs: Sequence[_Pair], paths: Sequence[PathOrName], places: Sequence[str]) -> None:
    """Raise InputError where there is nothing to check, since a slip in a path must not pass for a clean bill."""
    found = [Path(path) for pair in pairs for path in pair if path]
    for written, place in zip(paths, places, strict=True):
        if not any(path.is_relative_to(place) for path in found):
            if not os.path.lexists(written):
                raise InputError("no such file or folder.", at=str(written))
            raise InputError("no script or scenario is here, or git ignores it.", at=str(written))
    if not found:
        raise InputError(
            "There is no script in a `.claude/workflows` folder here, and no scenario, that git does not ignore. "
            "Name any other as a PATH."
        )


def _pairs(head: Snapshot, base: Snapshot | None, places: Sequence[str]) -> list[_Pair]:
    """Return each workflow's path beside its path at the base."""
    now = workflow_paths(head, places)
    if base is None:
        return [_Pair(path, None) for path in sorted(now)]
    before = workflow_paths(base, places)
    # A scenario that a slip has made unrecognisable is broken, and not deleted.
    kept = {path for path in now | before if path in head.files and path in base.files}
    deleted = before - kept
    moved_from = _moves(head, now - kept, base, deleted | (workflow_paths(base, []) - set(head.files)))
    pairs = [_Pair(path, path) for path in sorted(kept)]
    pairs += [_Pair(path, moved_from.get(path)) for path in sorted(now - kept)]
    return pairs + [_Pair(None, path) for path in sorted(deleted - set(moved_from.values()))]


def _moves(head: Snapshot, added: set[str], base: Snapshot, deleted: set[str]) -> dict[str, str]:
    """Return the old path of each new file that has a deleted one's name, or else most of its text."""
    old_contents = dict(zip(sorted(deleted), base.contents(sorted(deleted)), strict=True))
    matches = []
    for path, content in zip(sorted(added), head.contents(sorted(added)), strict=True):
        for old_path, old_content in old_contents.items():
            has_same_name = name_in(path, content) == name_in(old_path, old_content)
            words, old_words = (text.split()[:_MOST_COMPARED_WORDS] for text in (content, old_content))
            likeness = SequenceMatcher(None, words, old_words).ratio()
            if has_same_name or likeness >= _LEAST_LIKENESS:
                matches.append((has_same_name, likeness, path, old_path))
    moved_from: dict[str, str] = {}
    for _, _, path, old_path in sorted(matches, reverse=True):
        if path not in moved_from and old_path not in moved_from.values():
            moved_from[path] = old_path
    return moved_from


def _checked(head: Snapshot, base: Snapshot | None, terms: _Terms, pair: _Pair) -> Checked:
    """Price one workflow, and what it was at the base."""
    now = before = None
    failures: tuple[Failure, ...] = ()
    is_untouched = False
    if pair.path:
        project = Project(head, pair.path)
        try:
            now = _priced(project, terms)
        except InputError as error:
            if any((problem.file or "").startswith("--") for problem in error.problems):  # a flag's fault
                which = f"This is about {pair.path}. A flag applies to every file."
                raise InputError(*error.problems, which) from None
            failures = (Failure(Fault.CANNOT_RUN, str(error)),)
        if now and base and pair.path == pair.base_path:
            is_untouched = project.reads_the_same_in(base)
    if is_untouched:
        before = now
    elif base and pair.base_path:
        # Where a near limit has called for more trials, the base needs them too, or luck would pass for a change.
        trials = now.trials if now else terms.trials
        with suppress(InputError):
            before = _priced(Project(base, pair.base_path), replace(terms, fail_over_usd=None, trials=trials))

    snapshot, path, estimate = (head, pair.path, now) if pair.path else (base, pair.base_path, before)
    assert snapshot and path
    checked = Checked(
        name=estimate.workflow.name if estimate else name_in(path, snapshot.read(path)),
        path=pair.path,
        base_path=pair.base_path,
        status=_status(pair, now, before) if base else None,
        base_usd=before.job.spread_usd if before else None,
    )
    if now is None:
        return replace(checked, failures=failures)
    checked = replace(
        checked,
        usd=now.job.spread_usd,
        agents=now.job.spread_agents,
        open_ended=tuple(one.key for one in now.workflow.inputs.values() if one.is_open_ended),
        is_partial=bool(gate.unpriced_calls(now)),
        warnings=tuple(ranked(now.warnings)),
    )
    return replace(checked, failures=tuple(_failures(checked, now, before, terms)))


def _priced(project: Project, terms: _Terms) -> Estimate:
    """Return a workflow's forecast. Raises InputError if it cannot be read, or no run gets to its end."""
    workflow = project.load(terms.values, terms.args)
    for notice in workflow.notices:
        if notice.code in ("script_throws", "script_hangs"):
            raise InputError(notice.message)

    study = Study(terms.trials, terms.seed)
    if terms.fail_over_usd is None:
        [estimate] = estimate_each(study, [workflow])
    else:
        estimate = estimate_in_full(study, workflow, with_advice=False, limits_usd=[terms.fail_over_usd])

    unpriced = gate.unpriced_calls(estimate)
    # A plugin's workflow is `PLUGIN:NAME`. No repository has one, and the machine that runs this may.
    needs_plugin = any(call.cause is Cause.MISSING_WORKFLOW and ":" in (call.name or "") for call in unpriced)
    if not (estimate.job.is_whole.any() or needs_plugin):
        raise InputError(wording.never_ends(gate.unfinished_runs(estimate), unpriced), at=project.path)
    return estimate


def _status(pair: _Pair, now: Estimate | None, before: Estimate | None) -> Status:
    if pair.path is None:
        return Status.DELETED
    if now is None:
        return Status.BROKEN
    if pair.base_path is None:
        return Status.NEW
    if before is None:
        return Status.REPAIRED
    return Status.UNCHANGED if now.job.spread_usd == before.job.spread_usd else Status.CHANGED


def _failures(checked: Checked, now: Estimate, before: Estimate | None, terms: _Terms) -> Iterator[Failure]:
    """Yield a failure for each limit that a workflow does not pass. What has lost its price has not got cheaper."""
    if terms.fail_over_usd is not None:
        judgement = gate.judge(now, terms.fail_over_usd)
        if not judgement.passes:
            yield Failure(Fault.FAIL_OVER, " ".join(fail_over_reasons(judgement)))
    if terms.fail_rise is None or before is None:
        return
    is_first_cost = checked.rise is None and now.job.spread_usd.p50 > 0
    if is_first_cost or (checked.rise or 0) > terms.fail_rise:
        yield Failure(Fault.FAIL_RISE, wording.too_steep(checked, terms.fail_rise))
    elif len(gate.unpriced_calls(now)) > len(gate.unpriced_calls(before)):
        yield Failure(Fault.FAIL_RISE, wording.rise_unknown(gate.unpriced_calls(now)))


def _order(checked: Checked) -> tuple[bool, float, float]:
    usd, base_usd = (spread.p50 if spread else 0 for spread in (checked.usd, checked.base_usd))
    return checked.passes, -abs(usd - base_usd), -usd
