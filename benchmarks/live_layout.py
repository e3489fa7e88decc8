"""Writes a run's files step by step, as Claude Code does while the run is live."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Json = dict[str, Any]
START_S = 1_798_900_000
CLIENT = "2.1.358"
_LIFETIMES_S = {"5m": 300, "1h": 3600}


@dataclass
class _Agent:
    id: str
    label: str
    model: str
    started_s: float
    state: str = "progress"
    requests: int = 0
    context_tokens: int = 0
    asked_s: float = 0.0


class LiveRun:
    """A run under `config`, on a clock of its own. Agents are named by their labels."""

    def __init__(
        self, config: Path, run_id: str = "wf_0a1b2c3d-4e5", session: str = "session", cwd: Path | None = None
    ) -> None:
        self.id = run_id
        self.session = config / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(cwd or "/project")) / session
        self.folder = self.session / "subagents" / "workflows" / run_id
        self.script_path = self.session / "workflows" / "scripts" / f"job-{run_id}.js"
        self.record_path = self.session / "workflows" / f"{run_id}.json"
        self.now_s = 0.0
        self.cache_ttl = "5m"
        self._cwd = str(cwd or "/project")
        self.folder.mkdir(parents=True)
        self.script_path.parent.mkdir(parents=True, exist_ok=True)
        self._agents: dict[str, _Agent] = {}
        self._started = 0
        self._launches = 0
        self._launched_s = 0.0
        self._inputs: Json = {}

    def launch(self, script: str, args: Any = None, model: str = "claude-opus-5-5") -> None:
        """Write what a launch or a relaunch begins with: the script, and the tool call with its result."""
        self._launches += 1
        self._launched_s = self.now_s
        self._inputs = {"script": script} if args is None else {"script": script, "args": args}
        self.script_path.write_text(script, encoding="utf-8")
        call_id = f"toolu_{self._launches}"
        call = {"type": "tool_use", "id": call_id, "name": "Workflow", "input": self._inputs}
        result = {"type": "tool_result", "tool_use_id": call_id}
        _append(
            self.session.with_suffix(".jsonl"),
            self._line("assistant", message={"model": model, "content": [call]}),
            self._line("user", message={"content": [result]}, toolUseResult={"runId": self.id}),
        )
        _append(self.folder / "journal.jsonl", {"type": "launched"})

    def start(
        self, label: str, prompt: str, model: str = "claude-opus-5-5", is_isolated: bool = False
    ) -> None:
        """Give an agent a slot."""
        self._started += 1
        agent = _Agent(f"a{self._started:016x}", label, model, self.now_s)
        self._agents[label] = agent
        self._note("started", agent, label=label)
        meta = {"agentType": "workflow-subagent", "description": label, "modelNotNamed": True}
        if is_isolated:
            meta["spawnedWithWorktree"] = True
        self.transcript(label).with_suffix(".meta.json").write_text(json.dumps(meta), encoding="utf-8")
        framed = "The task:\n" + "\n".join(f"  {line}" for line in prompt.split("\n"))
        _append(self.transcript(label), self._line("user", message={"content": framed}))

    def request(
        self, *labels: str, written: int = 10_000, output: int = 1_000, seconds: float = 10, chars: int = 20
    ) -> None:
        """Let each agent make a request that reads its last context, if that is still cached.

        Its tool result has `chars` characters.
        """
        asked = self._line("api-request")
        self.now_s += seconds
        for label in labels:
            agent = self._agents[label]
            is_expired = self.now_s - seconds - agent.asked_s > _LIFETIMES_S[self.cache_ttl]
            read = 0 if is_expired else agent.context_tokens
            uncached = agent.context_tokens + written - read
            usage = {
                "input_tokens": 0,
                "cache_creation_input_tokens": uncached,
                "cache_creation": {f"ephemeral_{self.cache_ttl}_input_tokens": uncached},
                "cache_read_input_tokens": read,
                "output_tokens": output,
            }
            agent.context_tokens += written
            agent.requests += 1
            agent.asked_s = self.now_s - seconds
            message = {
                "id": f"msg_{agent.id}_{agent.requests}",
                "model": agent.model,
                "content": [{"type": "tool_use", "name": "Read", "input": {"file_path": "a.py"}}],
                "stop_reason": "tool_use",
                "usage": usage,
            }
            result = {"content": [{"type": "tool_result", "content": "x" * chars}]}
            response = self._line("assistant", message=message, uuid=message["id"])
            _append(self.transcript(label), asked, response, self._line("user", message=result))

    def finish(self, label: str, result: Any = "done") -> None:
        """Let an agent return a result."""
        self._agents[label].state = "done"
        self._note("result", self._agents[label], result=result)

    def fail(self, label: str) -> None:
        """Let an agent end in null."""
        self._agents[label].state = "error"
        self._note("failed", self._agents[label])

    def end(self, status: str = "completed") -> None:
        """Write the record, which ends a launch."""
        rows = [
            {
                "type": "workflow_agent",
                "index": index,
                "label": agent.label,
                "agentId": agent.id,
                "state": agent.state,
                "startedAt": _epoch_ms(agent.started_s),
            }
            for index, agent in enumerate(self._agents.values(), start=1)
        ]
        record = {
            "runId": self.id,
            "timestamp": self._stamp(),
            "workflowName": "job",
            "status": status,
            "startTime": _epoch_ms(self._launched_s),
            "durationMs": round((self.now_s - self._launched_s) * 1000),
            "agentCount": len(rows),
            "workflowProgress": rows,
            **self._inputs,
        }
        self.record_path.write_text(json.dumps(record), encoding="utf-8")

    def transcript(self, label: str) -> Path:
        """Return the file of an agent's transcript."""
        return self.folder / f"agent-{self._agents[label].id}.jsonl"

    def _note(self, event: str, agent: _Agent, **fields: Any) -> None:
        line = {"type": event, "key": f"v2:{agent.label}", "agentId": agent.id, **fields}
        _append(self.folder / "journal.jsonl", line)

    def _line(self, kind: str, **fields: Any) -> Json:
        return {"type": kind, **fields, "timestamp": self._stamp(), "cwd": self._cwd, "version": CLIENT}

    def _stamp(self) -> str:
        return datetime.fromtimestamp(START_S + self.now_s, UTC).isoformat(timespec="milliseconds")


def _epoch_ms(at_s: float) -> int:
    return round((START_S + at_s) * 1000)


def _append(path: Path, *lines: Json) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
