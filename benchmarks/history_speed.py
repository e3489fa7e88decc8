"""Times the hook and `wfsim history` with thousands of runs on disk, as ratios measured in the same run.

    python -m benchmarks.history_speed [--runs N] [--repeats N]

All the runs are in the launch's own project, each in a session of its own, which is the worst case. Every tenth is
of the workflow that is launched. Each figure is the least CPU time of the repeats.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.speed import FLOOR, ROOT
from tests.store.homes import SCRIPT, add_run

WFSIM = [sys.executable, "-m", "wfsim"]
FILES_IN_A_RUN = 12
FIXED_SCRIPT = """export const meta = { name: 'job', description: 'The quickest kind to price' }
return await parallel([1, 2, 3].map(n => () => agent(`Review part ${n}`, { label: `review:${n}` })))
"""


def cpu_s(command, *, home, data, cwd, stdin=b""):
    """Return the CPU time of a command, with this Claude Code folder and this store."""
    env = os.environ | {"CLAUDE_CONFIG_DIR": str(home), "WFSIM_DATA_DIR": str(data), "PYTHONPATH": str(ROOT)}
    env["PYTHONDONTWRITEBYTECODE"] = ""  # an installed wfsim is compiled
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    finished = subprocess.run(command, input=stdin, env=env, cwd=cwd, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert b"could not price" not in finished.stdout
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(scratch, runs, repeats):
    """Return the least time of each case. The cases take turns, so that a busy machine slows them alike."""
    project = scratch / "project"
    project.mkdir()
    full = scratch / "full"
    os.environ["HOME"] = str(scratch)
    os.environ["CLAUDE_CONFIG_DIR"] = str(full)
    for number in range(runs):
        name = "job" if number % 10 == 0 else f"other-{number % 200}"
        add_run(project, number, files=FILES_IN_A_RUN, session=f"s{number}", name=name)

    event = {"cwd": str(project), "session_id": "s", "tool_input": {"script": SCRIPT}}
    at_a_launch = {"cwd": project, "stdin": json.dumps(event).encode()}
    event["tool_input"] = {"script": FIXED_SCRIPT}
    at_a_small_launch = {"cwd": project, "stdin": json.dumps(event).encode()}
    filled = {"home": full, "data": scratch / "filled"}
    unfilled = {"home": full, "data": scratch / "unfilled"}
    empty = {"home": scratch / "empty", "data": scratch / "no-runs"}
    cases = {
        "import floor": (FLOOR, empty | {"cwd": project}),
        "hook, no runs": ([*WFSIM, "hook"], empty | at_a_launch),
        "hook, the first time": ([*WFSIM, "hook"], unfilled | at_a_launch),
        "hook, store filled": ([*WFSIM, "hook"], filled | at_a_launch),
        "small hook, no runs": ([*WFSIM, "hook"], empty | at_a_small_launch),
        "small hook, the first time": ([*WFSIM, "hook"], unfilled | at_a_small_launch),
        "small hook, store filled": ([*WFSIM, "hook"], filled | at_a_small_launch),
        "history": ([*WFSIM, "history"], filled | {"cwd": project}),
        "history PATH": ([*WFSIM, "history", str(full)], empty | {"cwd": project}),
        "history --all --json": ([*WFSIM, "history", "--all", "--json"], filled | {"cwd": project}),
    }
    times_s = defaultdict(list)
    times_s["history, the first time"].append(cpu_s([*WFSIM, "history"], **filled, cwd=project))
    for _ in range(repeats):
        for name, (command, where) in cases.items():
            shutil.rmtree(unfilled["data"], ignore_errors=True)
            times_s[name].append(cpu_s(command, **where))
    return {name: min(own) for name, own in times_s.items()}


def main():
    parser = argparse.ArgumentParser(description="Time the hook and history with many runs on disk.")
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        least_s = measure(Path(scratch).resolve(), options.runs, options.repeats)
    for name, seconds in least_s.items():
        baseline = f"{name.partition(',')[0]}, no runs" if "hook" in name else "import floor"
        print(f"{name:<28}{seconds:>7.2f} s   ×{seconds / least_s[baseline]:.2f} of {baseline}")


if __name__ == "__main__":
    main()
