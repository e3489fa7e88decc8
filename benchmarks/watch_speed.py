"""Times `wfsim watch` on a live run of 1,000 agents: one look, a checkpoint, and the load of following it.

python benchmarks/watch_speed.py [--seconds 120]

One look is a process of its own, in CPU seconds and the best of nine, beside importing wfsim's libraries.
A checkpoint is a look by a Watcher that is alive, after more agents have worked: the median of five, in CPU seconds.
The run that is followed goes from 500 agents done to all 1,000 in `--seconds`. Needs Linux or macOS.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from inspect_speed import measure
from live_layout import LiveRun

from wfsim.api.watching import Watcher

FLOOR = "import numpy, simpy, pydantic, typer, yaml, genai_prices"
TURNS = 3
CHECKPOINTS = 5
FILES = 250
FINDINGS = 3
SLOTS = 16
REQUESTS = 13
"""Of the median real agent."""
TOOL_RESULT_CHARS = 4_000
SCRIPT = """export const meta = { name: 'job', description: 'review each file, then verify each finding' }
const FOUND = { type: 'object', properties: { findings: { type: 'array', items: { type: 'string' } } } }
await pipeline(args.files,
  file => agent(`Review ${file}`, { label: `review:${file}`, schema: FOUND }),
  found => parallel((found?.findings ?? []).map(one => () => agent(`Verify ${one}`, { label: `verify:${one}` }))))
"""


def waves(run: LiveRun) -> Iterator[None]:
    """Play the run, a slotful of agents at a time, and yield when each is half done."""
    files = [f"file{number}" for number in range(FILES)]
    findings = {file: [f"{file}-{number}" for number in range(FINDINGS)] for file in files}
    calls = [(f"review:{file}", f"Review {file}", {"findings": findings[file]}) for file in files]
    calls += [(f"verify:{one}", f"Verify {one}", "real") for file in files for one in findings[file]]
    run.launch(SCRIPT, {"files": files})
    for first in range(0, len(calls), SLOTS):
        wave = calls[first : first + SLOTS]
        for label, prompt, _ in wave:
            run.start(label, prompt)
        for request in range(REQUESTS):
            run.request(*(label for label, _, _ in wave), written=3_000, chars=TOOL_RESULT_CHARS)
            if request == REQUESTS // 2:
                yield
        for label, _, result in wave:
            run.finish(label, result)
    run.end()


def time_one_look(config: Path, done: int) -> None:
    """Print the cost of `watch --once` with about this many agents done."""
    list(islice(waves(LiveRun(config)), done // SLOTS + 1))
    size_mb = sum(path.stat().st_size for path in config.rglob("*.jsonl")) / 1e6
    # They take turns, so that a busy spell of the machine does not fall on one of them alone.
    floors = []
    looks = []
    for _ in range(TURNS):
        floors.append(measure("-c", FLOOR, config=config))
        looks.append(measure("-m", "wfsim", "watch", "--once", "--json", config=config))
    floor = min(floors)
    look = min(looks)
    print(
        f"--once, {done} agents done, {size_mb:.0f} MB: {look.cpu_s:.2f} s, "
        f"×{look.cpu_s / floor.cpu_s:.1f} the floor of {floor.cpu_s:.2f} s, peak {look.peak_mb:.0f} MB"
    )


def time_checkpoints(config: Path, done: int) -> None:
    """Print the cost of a checkpoint with about this many agents done, and of the edits for half of what is left."""
    run = LiveRun(config)
    steps = waves(run)
    list(islice(steps, done // SLOTS + 1))
    watcher = Watcher(run.folder, history=False)
    watcher.look()
    looks_s = []
    for _ in islice(steps, CHECKPOINTS):
        began_s = time.process_time()
        live = watcher.look()
        looks_s.append(time.process_time() - began_s)
    began_s = time.process_time()
    edits = watcher.edits(live.rest_usd.p50 / 2)
    edits_s = time.process_time() - began_s
    floor_s = measure("-c", FLOOR, config=config).cpu_s
    print(
        f"checkpoint, {done} agents done: ×{median(looks_s) / floor_s:.1f} the floor of {floor_s:.2f} s; "
        f"{len(edits)} edits: ×{edits_s / floor_s:.1f}"
    )


def time_following(config: Path, seconds: float) -> None:
    """Print the share of a core that `watch` takes, start-up included, over the second half of the run."""
    steps = waves(LiveRun(config))
    half = FILES * (1 + FINDINGS) // SLOTS // 2
    list(islice(steps, half))
    began_s = time.monotonic()
    environment = os.environ | {"CLAUDE_CONFIG_DIR": str(config)}
    process = subprocess.Popen(
        [sys.executable, "-m", "wfsim", "watch"], stdout=subprocess.PIPE, env=environment
    )
    for _ in steps:
        time.sleep(seconds / half)
    assert process.stdout is not None
    looks = process.stdout.read().count(b"so far")
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = status  # or Popen would warn that it is still running
    assert status == 0
    took_s = time.monotonic() - began_s
    share = (used.ru_utime + used.ru_stime) / took_s
    print(f"following for {took_s:.0f} s: {share:.1%} of a core, {looks} forecasts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="how long to follow the run; 0 skips that")
    seconds = parser.parse_args().seconds
    with TemporaryDirectory() as scratch:
        os.environ["WFSIM_DATA_DIR"] = f"{scratch}/data"
        for done in (96, 496, 976):
            time_one_look(Path(scratch, str(done)), done)
        for done in (0, 496):
            time_checkpoints(Path(scratch, f"checkpoint{done}"), done)
        if seconds:
            time_following(Path(scratch, "followed"), seconds)


if __name__ == "__main__":
    main()
