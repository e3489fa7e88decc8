"""Writes a simulated run's Ledger as the files that Claude Code would have left, traps included."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from math import isnan
from pathlib import Path
from typing import Any

from wfsim.model.ledger import Ledger, State, Status

Json = dict[str, Any]
START_MS = 1_798_900_000_000
_STATES = {State.COMPLETED: "done", State.FAILED: "error", State.STOPPED: "progress", State.QUEUED: "start"}


@dataclass(frozen=True)
class Style:
    """What differs between clients, and between runs."""

    client: str = "2.1.358"
    blocks: int = 2
    """Lines to a response. All but the last carry a placeholder for the output count."""
    tool_result_chars: int = 20
    phases: bool = True
    us_only: bool = False

    @property
    def is_new(self) -> bool:
        return self.client >= "2.1.289"


def write_run(ledger: Ledger, session: Path, style: Style, run_id: str = "wf_0a1b2c3d-4e5") -> Path:
    """Returns the record's path."""
    folder, record = session / "subagents/workflows" / run_id, session / "workflows" / f"{run_id}.json"
    folder.mkdir(parents=True)
    record.parent.mkdir(exist_ok=True)
    agents, ids, journal, rows = ledger.agents, ledger.ids(), [], []
    ends = agents.requests.cumsum()
    for n, state in enumerate(map(State, agents.state)):
        agent_id, label, stage = f"a{n:016x}", ids[agents.call[n]], ledger.stages[agents.stage[n]]
        requests = range(ends[n] - agents.requests[n], ends[n])
        row = {"type": "workflow_agent", "index": n + 1, "label": label, "state": _STATES[state]}
        row |= {"queuedAt": _ms(agents.queued_s[n]), "promptPreview": f"PRIVATE task {n}"}
        rows.append(row | ({"phaseTitle": stage} if style.phases else {}))
        if isnan(agents.started_s[n]):
            continue
        rows[-1] |= {
            "agentId": agent_id,
            "model": ledger.tariffs[ledger.requests.tariff[requests[0]]].model + "[1m]"
            if requests
            else "opus",
            "startedAt": _ms(agents.started_s[n]),
            "lastProgressAt": _ms(agents.ended_s[n]),
            "tokens": int(ledger.displayed_tokens[n]),
            "toolCalls": len(requests),
        }
        event = {"key": f"v2:{n}", "agentId": agent_id}
        journal.append({"type": "started", **event, **({"label": label} if style.is_new else {})})
        if state is State.COMPLETED:
            journal.append({"type": "result", **event, "result": "PRIVATE answer"})
        elif state is State.FAILED and style.is_new:
            journal.append({"type": "failed", **event})
        _write_lines(folder / f"agent-{agent_id}.jsonl", _transcript(ledger, n, requests, style))
    _write_lines(folder / "journal.jsonl", iter(journal))
    content = {
        "runId": run_id,
        "timestamp": _iso(ledger.seconds[0]),
        "agentCount": len(rows),
        "durationMs": _ms(ledger.seconds[0]) - START_MS,
        "workflowName": "simulated",
        "status": Status(ledger.status[0]).name.lower(),
        "startTime": START_MS,
        "workflowProgress": rows,
        "totalTokens": int(ledger.displayed_tokens.sum()),
    }
    record.write_text(json.dumps(content), encoding="utf-8")
    return record


def _transcript(ledger: Ledger, agent: int, requests: range, style: Style) -> Iterator[Json]:
    def line(kind: str, at_s: float, **fields: Any) -> Json:
        head = {"parentUuid": "0" * 36, "isSidechain": True, "agentId": f"a{agent:016x}", "type": kind}
        return head | fields | {"timestamp": _iso(at_s), "cwd": "/project", "version": style.client}

    yield line("user", ledger.agents.started_s[agent], message={"content": f"PRIVATE task {agent}"})
    for row in requests:
        tariff, end_s = ledger.tariffs[ledger.requests.tariff[row]], ledger.requests.end_s[row]
        fresh, short, long, read, output = (round(count) for count in ledger.requests.tokens[:, row])
        usage = {
            "input_tokens": fresh,
            "cache_creation_input_tokens": short + long,
            "cache_read_input_tokens": read,
        }
        usage_split = {
            "cache_creation": {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long}
        }
        served = {"speed": "fast" if tariff.is_fast else "standard", "inference_geo": "us" * style.us_only}
        if style.is_new:
            yield line("api-request", ledger.requests.start_s[row], params={"model": tariff.model})
        for block in range(1, style.blocks + 1):
            last = (
                {"output_tokens": output, **served}
                if block == style.blocks
                else {"output_tokens": min(output, 2)}
            )
            content = {"type": "tool_use", "name": "Read", "input": {"file_path": "/project/PRIVATE.py"}}
            message = {
                "id": f"msg_{row}",
                "role": "assistant",
                "model": tariff.model,
                "content": [
                    content if block == style.blocks else {"type": "text", "text": "PRIVATE thought"}
                ],
                "stop_reason": "tool_use" if block == style.blocks else None,
                "usage": usage | usage_split | last,
            }
            yield line("assistant", end_s, message=message, uuid=f"{row}-{block}")
        text = ('12\tPRIVATE = {"type": "assistant"}\n' * (style.tool_result_chars // 35 + 1))[
            : style.tool_result_chars
        ]
        yield line(
            "user", end_s, message={"role": "user", "content": [{"type": "tool_result", "content": text}]}
        )
    if ledger.agents.state[agent] == State.FAILED:
        message = {
            "id": "e",
            "model": "<synthetic>",
            "stop_reason": "stop_sequence",
            "usage": {"input_tokens": 0},
        }
        yield line("assistant", ledger.agents.ended_s[agent], message=message, isApiErrorMessage=True)


def _write_lines(path: Path, lines: Iterator[Json]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


def _ms(at_s: float) -> int:
    return START_MS + round(at_s * 1000)


def _iso(at_s: float) -> str:
    return (
        datetime.fromtimestamp(_ms(at_s) / 1000, UTC)
        .isoformat(timespec="milliseconds")
        .replace("+00:00", "Z")
    )
