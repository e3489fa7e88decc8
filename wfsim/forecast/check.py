"""The answer of `wfsim check`: what each workflow of a repository costs, what it cost at a base, and why it fails."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from wfsim.model.notice import Notice
from wfsim.model.serialise import attributes_as_json
from wfsim.model.spread import Spread, tidy


class Status(StrEnum):
    """How a workflow stands to the base. A file that has moved is still the same workflow."""

    CHANGED = "changed"
    """Its cost has, whether through its own file, a workflow that it calls, a setting or a count of files."""
    UNCHANGED = "unchanged"
    NEW = "new"
    DELETED = "deleted"
    BROKEN = "broken"
    """It cannot run now, whatever it did at the base."""
    REPAIRED = "repaired"
    """It could not run at the base, so there is nothing to set its cost against."""


class Fault(StrEnum):
    """Why a workflow fails."""

    CANNOT_RUN = "cannot_run"
    FAIL_OVER = "fail_over"
    FAIL_RISE = "fail_rise"


@dataclass(frozen=True)
class Failure:
    """One reason why a workflow fails, as a code and in words."""

    code: Fault
    message: str


@dataclass(frozen=True, kw_only=True)
class Checked:
    """One workflow. Its figures are those of the whole job, and None where it is absent or cannot run."""

    name: str
    path: str | None
    """From the repository's root. None if it has been deleted."""
    base_path: str | None = None
    status: Status | None = None
    """None if no base was given."""
    usd: Spread | None = None
    base_usd: Spread | None = None
    agents: Spread | None = None
    open_ended: tuple[str, ...] = ()
    """The lists that have no limit, and are priced at an assumed length."""
    is_partial: bool = False
    """Whether it may make calls that have no price."""
    failures: tuple[Failure, ...] = ()
    warnings: tuple[Notice, ...] = ()

    @property
    def rise(self) -> float | None:
        """By what share the typical cost has risen: 0.96 for +96%. None without a cost above 0 at the base."""
        if self.usd is None or self.base_usd is None or not self.base_usd.p50:
            return None
        return tidy(self.usd.p50 / self.base_usd.p50 - 1)

    @property
    def passes(self) -> bool:
        """Whether it can run, and is within each limit that was given."""
        return not self.failures

    def to_json(self) -> dict[str, Any]:
        """Return one of the `workflows` of `wfsim check --json`."""
        return attributes_as_json(self, *self.__dataclass_fields__, "rise", "passes")


@dataclass(frozen=True, kw_only=True)
class Check:
    """The workflows of a repository: those that fail first, then by their change in dollars, then by cost."""

    workflows: tuple[Checked, ...]
    base: str | None
    """The ref that was named."""
    base_commit: str | None
    """Where HEAD left it."""
    fail_over_usd: float | None
    fail_rise: float | None

    @property
    def passes(self) -> bool:
        """Whether every workflow does."""
        return all(workflow.passes for workflow in self.workflows)

    def to_json(self) -> dict[str, Any]:
        """Return what `wfsim check --json` prints."""
        answer = attributes_as_json(self, "passes", "base", "base_commit", "fail_over_usd", "fail_rise")
        return answer | {"workflows": [workflow.to_json() for workflow in self.workflows]}
