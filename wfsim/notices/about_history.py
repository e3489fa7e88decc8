"""Warnings about pilots, earlier runs and the store that keeps them."""

from __future__ import annotations

from collections.abc import Sequence

from wfsim.model import units
from wfsim.model.notice import Rank, Wording, notice


@notice("undated_results")
def undated_results(*, files: Sequence[str]) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"A result in {units.listed(files)} states no time, so it has its file's, which a copy may change.",
    )


@notice("other_pilot")
def other_pilot(*, workflow: str, pilot: str, is_from_here: bool) -> Wording:
    where = "" if is_from_here else ", from another project"
    return Wording(Rank.OTHER, f"This project has no run of {workflow}, so the pilot is {pilot}{where}.")


@notice("history_unused")
def history_unequal() -> Wording:
    return Wording(
        Rank.OTHER,
        cause="Your earlier runs are left out, since they would reach the rows unequally.",
        remedy="`--history` uses them.",
    )


@notice("history_unused")
def history_failed(*, error: str) -> Wording:
    return Wording(Rank.OTHER, f"Your earlier runs are left out ({error}).", remedy="Run `wfsim history`.")


@notice("store_newer")
def store_newer(*, path: str) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"{path} is from a later release of wfsim, so it is neither read nor changed.",
        remedy="Upgrade wfsim.",
    )


@notice("store_busy")
def store_busy(*, path: str) -> Wording:
    return Wording(Rank.OTHER, f"Another process holds {path}, so some earlier runs may be missing here.")


@notice("store_unwritable")
def store_unwritable(*, path: str, reason: str) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"Nothing new is saved in {path} ({reason}), so forecasts do not learn from new runs.",
        remedy="Set WFSIM_DATA_DIR to keep history elsewhere.",
    )


@notice("store_damaged")
def store_emptied(*, path: str) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"{path} has been emptied, so it starts anew. Runs come back if Claude Code still has their files.",
    )


@notice("store_damaged")
def store_damaged(*, set_aside: str, runs: int) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"The store was damaged, and is set aside as {set_aside}. {units.counted(runs, 'run')} could be read "
        "from it, and others come back if Claude Code still has their files.",
        remedy="`sqlite3 FILE .recover` may find more.",
    )
