"""A linear mixed model with known variances: what a stage's role and model say of one of its figures."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from real_runs import DataSet, RealStage, Total

from wfsim.model.arrays import Floats
from wfsim.model.model_names import model_name
from wfsim.model.model_sizes import default_effort, version

VARIANCES = {
    "level": 100.0,  # as good as free
    "role": 0.1,
    "generation": 0.3,
    "model": 0.03,
    "user": 0.2,
    "user's role": 0.08,
    "run": 0.1,
    "stage": 0.15,
    "agent": 0.12,
}
"""Round figures that weigh the stages. They keep a prolific user from counting for much more than another."""


@dataclass(frozen=True, eq=False)
class Row:
    """A stage of a real run, or a whole run of which only the totals are known."""

    user: str
    run: str
    role: str
    model: str
    """Where a total names none, a stand-in for the Opus of its date, such as `unnamed-5`."""
    agents: int
    displayed_tokens: float
    """Of its mean agent."""
    stage: RealStage | None = None


def rows_of(data: DataSet) -> list[Row]:
    """Return what the fit rests on: stages at their model's default effort, and totals of undisturbed runs.

    Deep research is left out. It is one workflow, whose agents would count as many users' choices.
    """
    stages = [stage for run in data.runs for stage in run.stages if _has_default_effort(stage)]
    totals = [own for own in data.totals if own.ran_once and not own.met_a_limit and not own.is_deep_research]
    fifth_since = min(
        (run.date for run in data.runs if run.date and any(s.model == "claude-opus-5" for s in run.stages)),
        default="",
    )
    return [*map(stage_row, stages), *(_total_row(total, fifth_since) for total in totals)]


def stage_row(stage: RealStage) -> Row:
    displayed_tokens = fmean(agent.displayed_tokens for agent in stage.agents)
    return Row(stage.user, stage.run, stage.role, stage.model, len(stage.agents), displayed_tokens, stage)


def _has_default_effort(stage: RealStage) -> bool:
    return all(agent.effort in (None, default_effort(stage.model)) for agent in stage.agents)


def _total_row(total: Total, fifth_since: str) -> Row:
    is_early = total.date is not None and total.date < fifth_since
    model = total.model or ("unnamed-4" if is_early else "unnamed-5")
    return Row(total.user, total.id, "general", model, total.agents, total.displayed_tokens / total.agents)


def generation(model: str) -> str:
    """Return the group of models that are taken to be alike until their runs say otherwise."""
    if model_name(model).family == "fable":
        return "fable"
    return str(version(model)[0])


def same(labels: Iterable[str]) -> Floats:
    """Return a matrix with 1 where two labels are equal."""
    numbers = np.unique(list(labels), return_inverse=True)[1]
    return (numbers[:, None] == numbers).astype(np.float64)


def covariance(rows: Sequence[Row], *, by_model: bool = True) -> Floats:
    """Return how the rows' figures vary together."""
    same_user = same(row.user for row in rows)
    total = (
        VARIANCES["level"]
        + VARIANCES["user"] * same_user
        + VARIANCES["run"] * same(row.run for row in rows)
        + (VARIANCES["role"] + VARIANCES["user's role"] * same_user) * same(row.role for row in rows)
        + np.diag([VARIANCES["stage"] + VARIANCES["agent"] / row.agents for row in rows])
    )
    if by_model:
        total += VARIANCES["generation"] * same(generation(row.model) for row in rows)
        total += VARIANCES["model"] * same(row.model for row in rows)
    return total


class Effects:
    """The posterior means of a figure's parts, each drawn towards zero by how little is known of it."""

    def __init__(self, rows: Sequence[Row], values: Floats, covariate: Floats | None = None) -> None:
        if covariate is None:
            covariate = np.zeros(len(rows))
        self._roles = np.array([row.role for row in rows])
        self._models = np.array([row.model for row in rows])
        self._generations = np.array([generation(row.model) for row in rows])
        self._covariance = covariance(rows) + np.outer(covariate, covariate)
        self._pull = np.linalg.solve(self._covariance, values - values.mean())
        self._level = values.mean() + VARIANCES["level"] * self._pull.sum()
        self.slope = float(covariate @ self._pull)

    def of(self, role: str, model: str) -> float:
        """Return the figure of a role on a model, for a user who has not been seen."""
        role_effect = VARIANCES["role"] * self._pull[self._roles == role].sum()
        return float(self._level + role_effect + self.of_model(model))

    def of_model(self, model: str) -> float:
        """Return what a model adds."""
        return float(self._kinship(model) @ self._pull)

    def sd_of_model(self, model: str) -> float:
        """Return the doubt that remains about the figure of an average role on a model."""
        shared = VARIANCES["level"] + VARIANCES["role"] / len(set(self._roles))
        with_rows = shared + self._kinship(model)
        explained = with_rows @ np.linalg.solve(self._covariance, with_rows)
        return float(np.sqrt(shared + VARIANCES["generation"] + VARIANCES["model"] - explained))

    def sd_of_role(self, role: str) -> float:
        """Return the doubt that remains about how a role differs from the average one."""
        share = 1 / len(set(self._roles))
        with_rows = VARIANCES["role"] * ((self._roles == role) - share)
        explained = with_rows @ np.linalg.solve(self._covariance, with_rows)
        return float(np.sqrt(max(VARIANCES["role"] * (1 - share) - explained, 0)))

    def _kinship(self, model: str) -> Floats:
        by_generation = VARIANCES["generation"] * (self._generations == generation(model))
        return by_generation + VARIANCES["model"] * (self._models == model)
