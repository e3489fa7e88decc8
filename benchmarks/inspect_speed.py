"""Times `wfsim inspect` on a 1,000-agent run against parsing its lines with `json.loads`, and the list of runs.

python benchmarks/inspect_speed.py [--megabytes 500]

Each is a process of its own, start-up included, in CPU seconds: the best of three. Needs Linux or macOS.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from client_layout import Style, write_run

import wfsim

PARSE = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("agent-*.jsonl"):
    for line in path.open("rb"):
        json.loads(line)
"""
SHAPES = {"13 requests an agent": 13, "60 requests an agent": 60}
STORED_RUNS = 5000
OVERHEAD_CHARS = 1700
"""Of a request's lines, without its tool result."""


def measured(*arguments: str | Path, config: Path) -> tuple[float, float]:
    """CPU seconds, and peak memory in MB."""
    runs = []
    for _ in range(3):
        environment = os.environ | {"CLAUDE_CONFIG_DIR": str(config)}
        process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, env=environment)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = status
        assert status == 0, arguments
        runs.append(
            (used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
        )
    return min(runs)


def time_a_run(label: str, requests: int, megabytes: float, config: Path) -> None:
    scenario = f"steps: [{{agent: review, count: 1000, failure_rate: 0, usage: {{requests: {requests}}}}}]"
    ledger = wfsim.trace(wfsim.loads(scenario)).ledger
    chars = (megabytes * 1e6 / ledger.agents.requests.sum() - OVERHEAD_CHARS) * 35 / 41  # escapes lengthen it
    write_run(ledger, config / "projects/project/session", Style(tool_result_chars=max(int(chars), 20)))
    size = sum(path.stat().st_size for path in config.rglob("agent-*.jsonl")) / 1e6
    parse_s, _ = measured("-c", PARSE, config, config=config)
    inspect_s, peak = measured("-m", "wfsim", "inspect", "last", config=config)
    print(
        f"{label}, {size:.0f} MB: inspect {inspect_s:.2f} s, json.loads {parse_s:.2f} s, "
        f"×{inspect_s / parse_s:.2f}, peak {peak:.0f} MB"
    )


def time_the_list(config: Path) -> None:
    for n in range(STORED_RUNS):
        session, run_id = config / f"projects/project-{n % 50}/session-{n}", f"wf_{n:08x}-000"
        (session / "subagents/workflows" / run_id).mkdir(parents=True)
        (session / "workflows").mkdir()
        record = {"runId": run_id, "timestamp": f"2026-12-01T{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}Z"}
        content = json.dumps(record | {"script": "x" * 20_000, "workflowProgress": []})
        (session / "workflows" / f"{run_id}.json").write_text(content)
    print(f"list of {STORED_RUNS:,} runs: {measured('-m', 'wfsim', 'inspect', config=config)[0]:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=500)
    megabytes = parser.parse_args().megabytes
    for label, requests in SHAPES.items():
        with TemporaryDirectory() as config:
            time_a_run(label, requests, megabytes, Path(config))
    with TemporaryDirectory() as config:
        time_the_list(Path(config))


if __name__ == "__main__":
    main()
