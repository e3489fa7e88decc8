"""Reads sized.jsonl: real runs and single subagents, each beside what a model expected from its script or prompt."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from real_runs import RealAgent, real_agent

from wfsim.model.model_names import model_name
from wfsim.model.stage import Expectation


@dataclass(frozen=True, eq=False)
class SizedStage:
    """The agents of one `agent()` call."""

    user: str
    run: str
    model: str
    expected_agents: int
    expectation: Expectation
    agents: tuple[RealAgent, ...]
    """Empty where only the run's totals are known."""


@dataclass(frozen=True, eq=False)
class SizedRun:
    """A workflow's run, or one subagent."""

    id: str
    user: str
    is_subagent: bool
    model: str
    stages: tuple[SizedStage, ...]
    agents: int
    displayed_tokens: float
    source: dict[str, str]
    """The public `blob` that holds its script or prompt, and the `tool_use_id` there. Empty if there is none."""

    @property
    def stem(self) -> str:
        """What the file of its answer is called."""
        return "-".join(self.source[key] for key in ("blob", "tool_use_id") if key in self.source)

    @property
    def usd(self) -> float | None:
        """By proxy, where its agents are known."""
        return sum(agent.usd for stage in self.stages for agent in stage.agents) or None


def read_sized(folder: Path) -> list[SizedRun]:
    return [_run(json.loads(line)) for line in (folder / "sized.jsonl").read_bytes().splitlines()]


def launch_of(run: SizedRun, blobs: Path) -> dict[str, Any]:
    """Return what its blob says of a run's `script` and `args`, or of a subagent's `prompt`."""
    if not run.source:
        return {}
    text = (blobs / run.source["blob"]).read_text(encoding="utf-8")
    if call_id := run.source.get("tool_use_id"):  # a conversation's transcript
        messages = [json.loads(line).get("message") for line in text.split("\n") if call_id in line]
        blocks = [block for message in filter(None, messages) for block in message["content"]]
        return next(
            block["input"] for block in blocks if isinstance(block, dict) and block.get("id") == call_id
        )
    if run.is_subagent:  # its own transcript
        return {"prompt": json.loads(text.partition("\n")[0])["message"]["content"]}
    return json.loads(text) if text.startswith("{") else {"script": text}  # a run's record, or the script


def _run(row: dict[str, Any]) -> SizedRun:
    # A subagent that names no model is taken to have had its type's, or the commonest one.
    unnamed = "claude-haiku-4-5" if row.get("agent_type") == "Explore" else "claude-opus-4-8"
    model = _model_id(row["model"] or unnamed)
    return SizedRun(
        id=row["id"],
        user=row["user"],
        is_subagent=row["kind"] == "subagent",
        model=model,
        stages=tuple(_stage(row, entry, model) for entry in row["stages"]),
        agents=row["total"]["agents"],
        displayed_tokens=row["total"]["displayed_tokens"],
        source=row["source"] or {},
    )


def _stage(row: dict[str, Any], entry: dict[str, Any], run_model: str) -> SizedStage:
    agents = []
    for real in entry["real"] or ():
        model = _model_id(real["model"] or run_model)
        agents.append(
            real_agent(row["user"], real | {"model": model, "requests": None, "result_chars": None})
        )
    expected = entry["expected"]
    return SizedStage(
        user=row["user"],
        run=row["id"],
        model=agents[0].model if agents else run_model,
        expected_agents=expected["agents"],
        expectation=Expectation(tool_calls=expected["tool_calls"], minutes=expected["minutes"]),
        agents=tuple(agents),
    )


def _model_id(written: str) -> str:
    """The one alias in the data is from the time of Haiku 4.5."""
    return "claude-haiku-4-5" if written == "haiku" else model_name(written).id
