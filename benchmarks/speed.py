"""Times commands and their API calls, as multiples of the floor, which is importing wfsim's libraries.

    python -m benchmarks.speed [--scripts FOLDER] [--only REGEX] [--repeats N]

With no `--only` it prints the tables of docs/speed.md, and `--only .` times every case. The floor is timed just before
each run of a command, and a figure is the median of those ratios. Bytecode is compiled, as it is after an install.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

import wfsim
from benchmarks import plain_simpy
from benchmarks.speed_cases import CASES, FILES, HOMES, ROOT, TARGETS, hook, write_repository
from wfsim.scenario.bundled import bundled

FLOOR = [sys.executable, "-c", "import numpy, simpy, pydantic, typer, yaml, genai_prices"]
WFSIM = [sys.executable, "-m", "wfsim"]
STEADY_FILES = ("thousand.yaml", "port.yaml", "small.js")
# Linux starts a child's peak memory at its parent's size, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Taken(NamedTuple):
    """What one run of a command took. The CPU time includes its workers, and the memory is its largest process's."""

    wall_s: float
    cpu_s: float
    megabytes: float


def run(command, stdin=""):
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, *command], input=stdin, capture_output=True, text=True, check=True
    )
    wall_s, cpu_s, peak = map(float, done.stdout.split())
    return Taken(wall_s, cpu_s, peak / (2**20 if sys.platform == "darwin" else 2**10))


def wall_s(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def use_home(name):
    """Point wfsim at a scratch Claude Code folder and store, and fill the folder the first time."""
    home = Path.cwd() / name
    os.environ.update(CLAUDE_CONFIG_DIR=str(home), WFSIM_DATA_DIR=f"{home}-data")
    if name in HOMES and not home.exists():
        HOMES[name](home)


def hook_cases(folder):
    """Return the hook on a folder's median script, on its slowest, and on each one that calls other workflows.

    The scripts of each subfolder are one project's saved workflows, so that they find one another.
    """
    alone = {}
    parents = {}
    for path in sorted(folder.rglob("*.js")):
        project = Path("projects", path.parent.relative_to(folder)).resolve()
        saved = project / ".claude" / "workflows"
        saved.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, saved)
        script = path.read_text(errors="replace")
        if re.search(r"\bworkflow\(['\"`{]", script):
            parents[f"hook, {path.stem} with its child workflows"] = hook(script, cwd=str(project))
        else:
            alone[path] = hook(script, cwd=str(project))
    by_time = sorted(alone.values(), key=lambda case: run([*WFSIM, *case.args], case.stdin).cpu_s)
    cases = {
        f"hook, the median of {len(alone)} scripts": by_time[len(by_time) // 2],
        f"hook, the slowest of {len(alone)} scripts": by_time[-1],
    }
    TARGETS.update(dict.fromkeys(parents, TARGETS["hook, a script with child workflows"]))
    return cases | parents


def time_cases(cases, repeats):
    floors = defaultdict(list)
    commands = defaultdict(list)
    calls = defaultdict(list)
    for _ in range(repeats):  # in turn, so that a noisy minute spoils no one figure
        for name, case in cases.items():
            use_home(case.home)
            floors[name].append(run(FLOOR))
            commands[name].append(run([*WFSIM, *case.args], case.stdin))
            if case.call:
                calls[name].append(wall_s(case.call) / floors[name][-1].wall_s)
    use_home("empty")

    print(f"The floor is {median(floor.wall_s for own in floors.values() for floor in own):.2f} s.\n")
    print("| Case | Target | Command | Its CPU | API, one core | MB |\n|---|--:|--:|--:|--:|--:|")
    for name, runs in commands.items():
        print(table_row(name, runs, floors[name], calls[name]))
    if calls["estimate 30 steps"] and calls["estimate 300 steps"]:
        growth = median(calls["estimate 300 steps"]) / median(calls["estimate 30 steps"])
        print(f"\n300 steps against 30, through the API: {growth:.1f} times the time")


def table_row(name, runs, floors, calls):
    """Return a case's row, with a miss of its target in bold."""
    pairs = list(zip(runs, floors, strict=True))
    wall = round(median(own.wall_s / floor.wall_s for own, floor in pairs), 1)
    cpu = median(own.cpu_s / floor.cpu_s for own, floor in pairs)
    target = TARGETS.get(name)
    cells = [
        name,
        str(target or ""),
        f"**{wall}**" if target and wall > target else str(wall),
        f"{cpu:.1f}",
        f"{median(calls):.1f}" if calls else "",
        f"{max(own.megabytes for own in runs):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def steadiness(seeds):
    for name in (*bundled(), *STEADY_FILES):
        workflow = wfsim.load(name)
        estimates = [wfsim.estimate(workflow, seed=seed, advice=False) for seed in seeds]
        p50, p90 = np.log([[own.usd.p50, own.usd.p90] for own in estimates]).std(axis=0, ddof=1)
        trials = np.mean([own.trials for own in estimates])
        print(f"seed-to-seed sd of dollars, {name}: p50 {p50:.1%}, p90 {p90:.1%}, {trials:.0f} trials")


def prepare(scratch):
    """Work in a scratch folder that holds the inputs, with nothing of the user's in reach."""
    os.chdir(scratch)
    os.environ.update(HOME=str(scratch), PYTHONPATH=str(ROOT), PYTHONPYCACHEPREFIX=str(scratch / "bytecode"))
    os.environ["WFSIM_MANAGED_SETTINGS"] = str(scratch / "none.json")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as wfsim sets it, or idle threads would swell the floor's CPU
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    use_home("empty")
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    run(FLOOR)
    run([*WFSIM, "estimate", "small.js"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="cases whose name matches this, or `seeds`, or `simpy`")
    parser.add_argument("--scripts", type=Path, help="also time the hook on this folder's workflow scripts")
    options = parser.parse_args()
    scripts = options.scripts and options.scripts.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch).resolve())
        names = [name for name in CASES if re.search(options.only, name)] if options.only else TARGETS
        cases = {name: CASES[name] for name in names}
        if any("glob" in name for name in cases):
            write_repository()
        if scripts:
            cases |= hook_cases(scripts)
        if cases:
            time_cases(cases, options.repeats)
        if options.only in ("", "simpy"):
            print(f"a 1,000-agent trial: {plain_simpy.speedup()[0]:.1f} times as fast as plain SimPy")
        if options.only in ("", "seeds"):
            steadiness(range(100, 130))
        os.chdir(ROOT)


if __name__ == "__main__":
    main()
