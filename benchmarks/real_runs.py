"""Reads the data set of real runs that the roles are fitted to and scored on."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wfsim.model.arrays import Floats
from wfsim.model.ledger import Agents, Ledger, Requests
from wfsim.model.model_names import model_name
from wfsim.model.prices import OUTPUT, Tariff, price, tariff_for
from wfsim.model.run import RealCall, Run
from wfsim.model.settings import Settings
from wfsim.records.missing import proxy_usage
from wfsim.records.transcript import Billing
from wfsim.runtime.scaling import UNITS

LIMIT_ERRORS = ("rate_limit", "usage_limit")
LIMIT_SHARE = 0.2
"""A notification gives no cause, but a limit fails every agent that is left. This share is taken for one."""


@dataclass(frozen=True, eq=False)
class RealAgent:
    """One that completed, and was not replayed."""

    user: str
    model: str
    effort: str | None
    start_s: float
    duration_s: float
    displayed_tokens: float
    tool_calls: int
    result_chars: int | None
    tokens: Floats | None
    """A row per class and a column per request, if it has a transcript."""
    timings: Floats | None
    """A row per request whose output count is final: its output, and the seconds spent generating it."""
    generating_s: float | None
    requests_s: Floats | None
    """When each request began, if it has a transcript."""

    @cached_property
    def tariff(self) -> Tariff:
        return tariff_for(model_name(self.model), Settings())

    @cached_property
    def contexts(self) -> Floats:
        assert self.tokens is not None
        return np.asarray(self.tokens[:OUTPUT].sum(axis=0))

    @cached_property
    def billed_tokens(self) -> Floats:
        """With no transcript, those that `wfsim inspect` would infer from the record."""
        if self.tokens is not None:
            return self.tokens
        return proxy_usage(
            Billing(self.model), self.displayed_tokens, self.tool_calls, 0, self.duration_s
        ).tokens

    @cached_property
    def units(self) -> float:
        return float(UNITS @ self.billed_tokens.sum(axis=1))

    @cached_property
    def class_usd(self) -> Floats:
        tokens = self.billed_tokens
        return np.asarray(price([self.tariff], np.zeros(tokens.shape[1], np.int64), tokens).sum(axis=1))

    @property
    def usd(self) -> float:
        return float(self.class_usd.sum())


@dataclass(frozen=True, eq=False)
class RealStage:
    """The agents of a run that share a phase, a role and a model, in the order in which they started."""

    user: str
    run: str
    phase: int
    role: str
    agents: tuple[RealAgent, ...]

    @property
    def model(self) -> str:
        return model_name(self.agents[0].model).id


@dataclass(frozen=True, eq=False)
class RealRun:
    id: str
    user: str
    stages: tuple[RealStage, ...]
    duration_s: float
    is_whole: bool
    """Every agent ran once and completed, so the run's duration is theirs alone."""
    date: str | None
    is_task_output: bool
    """It is known from a saved task output, which only a run with a long result leaves."""
    failed: int
    """Agents that ended in an error other than a limit."""

    @property
    def agents(self) -> list[RealAgent]:
        return [agent for stage in self.stages for agent in stage.agents]


@dataclass(frozen=True)
class Total:
    """A run that is known only by its totals."""

    id: str
    user: str
    date: str | None
    model: str | None
    agents: int
    displayed_tokens: float
    failed: int | None
    is_deep_research: bool
    ran_once: bool
    """It is not known to have been cut short or resumed."""

    @property
    def met_a_limit(self) -> bool:
        return (self.failed or 0) >= LIMIT_SHARE * self.agents


@dataclass(frozen=True)
class DataSet:
    """The files of the data set. Only `runs.jsonl` has to be there."""

    first: list[RealRun]
    later: list[RealRun]
    totals: list[Total]
    subagents: list[RealAgent]

    @classmethod
    def read(cls, folder: Path) -> DataSet:
        """Return the runs in which an agent completed, the totals and the ordinary subagents."""

        def rows(name: str) -> list[dict[str, Any]]:
            path = folder / name
            if name != "runs.jsonl" and not path.exists():
                return []
            return [json.loads(line) for line in path.read_bytes().splitlines()]

        return cls(
            first=[run for run in map(_run, rows("runs.jsonl")) if run.stages],
            later=[run for run in map(_run, rows("later-runs.jsonl")) if run.stages],
            totals=[_total(row) for row in rows("totals.jsonl") if row["displayed_tokens"]],
            subagents=[real_agent(row["user"], row) for row in rows("subagents.jsonl") if row["requests"]],
        )

    @property
    def runs(self) -> list[RealRun]:
        return self.first + self.later

    def without(self, users: Collection[str]) -> DataSet:
        """Return the data of all other users."""
        parts = (self.first, self.later, self.totals, self.subagents)
        return DataSet(*([entry for entry in part if entry.user not in users] for part in parts))


def user_weights(users: Sequence[str]) -> Floats:
    """Weights that add up to 1, with an equal share for each user."""
    counts = Counter(users)
    return np.array([1 / counts[user] / len(counts) for user in users])


def weighted_median(values: Sequence[float] | Floats, weights: Floats) -> float:
    return weighted_quantile(values, weights, 0.5)


def weighted_quantile(values: Sequence[float] | Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values)
    middles = weights[order].cumsum() - weights[order] / 2
    return float(np.interp(weights.sum() * share, middles, np.asarray(values)[order]))


def _run(row: dict[str, Any]) -> RealRun:
    groups: dict[tuple[int, str, str], list[RealAgent]] = defaultdict(list)
    for entry in row["agents"]:
        is_priced = entry["requests"] or entry["displayed_tokens"]
        if entry["state"] == "done" and not entry["cached"] and is_priced:
            agent = real_agent(row["user"], entry)
            role = "general" if entry["role"] == "other" else entry["role"]
            groups[entry["phase"] or 0, role, agent.model].append(agent)
    stages = [
        RealStage(row["user"], row["id"], phase, role, tuple(sorted(agents, key=lambda a: a.start_s)))
        for (phase, role, _), agents in groups.items()
    ]
    stages.sort(key=lambda stage: stage.agents[0].start_s)
    is_whole = sum(map(len, groups.values())) == len(row["agents"]) and row["status"] in ("completed", None)
    errors = [entry.get("error_kind") for entry in row["agents"] if entry["state"] == "error"]
    return RealRun(
        id=row["id"],
        user=row["user"],
        stages=tuple(stages),
        duration_s=row["duration_s"],
        is_whole=is_whole,
        date=row.get("date"),
        is_task_output=row.get("source_kind", "").startswith("task_output"),
        failed=sum(kind not in LIMIT_ERRORS for kind in errors),
    )


def _total(row: dict[str, Any]) -> Total:
    is_named = (row["model"] or "").startswith("claude")
    return Total(
        id=row["id"],
        user=row["user"],
        date=row["date"],
        model=model_name(row["model"]).id if is_named else None,
        agents=row["agents"],
        displayed_tokens=row["displayed_tokens"],
        failed=row["failed_agents"],
        is_deep_research=row["workflow"] != "other",
        ran_once=row["completed"] is not False and not row["resumed"],
    )


def real_agent(user: str, entry: dict[str, Any]) -> RealAgent:
    tokens = timings = generating_s = requests_s = None
    displayed = entry.get("displayed_tokens")
    if entry["requests"]:
        seconds, is_final, output = np.array(entry["requests_extra"], np.float64).T
        tokens = np.array(entry["requests"], np.float64).T[1:]
        tokens[OUTPUT] = output
        requests_s = np.array([request[0] for request in entry["requests"]], np.float64)
        timings = np.column_stack([output, seconds])[(is_final == 1) & (seconds > 0)]
        displayed, generating_s = tokens[:OUTPUT, -1].sum(), float(np.nansum(seconds))
    return RealAgent(
        user=user,
        # One run went through a proxy to another maker's model. Its forecast is priced as Opus too.
        model=entry["model"] if entry["model"].startswith("claude") else "claude-opus-4-8",
        effort=entry.get("effort"),
        start_s=entry.get("start_offset_s") or 0.0,
        duration_s=entry["duration_s"],
        displayed_tokens=displayed,
        tool_calls=entry["tool_calls"] or 0,
        result_chars=entry["result_chars"],
        tokens=tokens,
        timings=timings,
        generating_s=generating_s,
        requests_s=requests_s,
    )


def as_pilot(stages: Mapping[str, Sequence[RealAgent]]) -> Run:
    """The run that these agents would make, each stage under its name as a phase."""
    named = [(name, agent) for name, agents in stages.items() for agent in agents]
    tokens = [agent.billed_tokens for _, agent in named]
    counts, order = np.array([own.shape[1] for own in tokens]), np.arange(len(named))
    zeros, ended_s = np.zeros(len(named), np.int64), np.array([agent.duration_s for _, agent in named])
    agents = Agents(zeros, order, zeros, zeros, *[zeros * 1.0] * 3, ended_s, zeros > 0, counts)
    requests = Requests(order.repeat(counts), *np.zeros((2, counts.sum())), np.hstack(tokens))
    tariffs = tuple(agent.tariff for _, agent in named)
    ledger = Ledger(("pilot",), tariffs, list, zeros[:1], ended_s.max(keepdims=True), agents, requests)
    calls = tuple(RealCall("agent", name, by_proxy=agent.tokens is None) for name, agent in named)
    return Run("pilot", "pilot", ledger, calls)
