"""What `benchmarks.speed` times: the inputs, and each case as a command line and as a call of the API."""

import json
import shlex
import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import wfsim
from benchmarks import plain_simpy
from wfsim.report.pages import render
from wfsim.scenario.bundled import bundled

ROOT = Path(__file__).parent.parent
RUN = str(ROOT / "tests/data/records/pipeline")
LIMITED = {
    "usage_limit.used": "50%",
    "usage_limit.resets_in": "1h",
    "usage_limit.usd_per_percent": "0.5 to 4",
}
THOUSAND = {"files": 250, "audit.findings": 1}
"""With its report, `audit` then has 1,002 agents. Half of its runs meet the agent cap, which is the dearest case."""
ONE_WAIT = {"usage_limit.used": "70%", "usage_limit.resets_in": "3h", "usage_limit.usd_per_percent": "6"}
REPOSITORY_FILES = 20_000
EARLIER_RUNS = 300
LIVE_AGENTS_DONE = 496


def in_sequence(agents):
    return "steps:\n" + "".join(f"  - agent: step{n}\n" for n in range(agents))


def nested(depth):
    steps = "[{agent: leaf, role: verify}]"
    for level in range(depth):
        steps = f"[{{agent: level{level}}}, {{pipeline: 2, steps: {steps}}}]"
    return f"steps: {steps}"


FILES = {
    "thousand.yaml": "inputs: {files: 250}"
    + plain_simpy.SCENARIO.replace("pipeline: 250", "pipeline: files"),
    "thousand.js": """export const meta = { name: 'thousand', description: 'the twin of thousand.yaml' }
await pipeline(Array.from({ length: 250 }, (_, i) => i),
  i => agent(`Review file ${i}`, { label: `audit:${i}`, model: 'sonnet' }),
  (_, i) => parallel([0, 1, 2].map(v => () => agent(`Verify ${i}, vote ${v}`, { label: `verify:${i}:${v}` }))))
""",
    "guessed.js": """export const meta = { name: 'guessed', description: 'review each file, then verify each finding' }
const LIST = { type: 'object', properties: { findings: { type: 'array', items: { type: 'string' } } } }
await pipeline(Array.from({ length: 200 }, (_, i) => i),
  i => agent(`Review file ${i}`, { label: `review:${i}`, schema: LIST }),
  r => parallel((r?.findings ?? []).map(f => () => agent(`Verify ${f}`, { label: `verify:${f}` }))))
""",
    "small.js": """export const meta = { name: 'small', description: 'review, then verify' }
const LIST = { type: 'object', properties: { findings: { type: 'array', items: { type: 'string' } } } }
const topics = ['bugs', 'style', 'speed']
const found = await parallel(topics.map(t => () => agent(t, { label: `review:${t}`, schema: LIST })))
await parallel(found.flatMap(r => r?.findings ?? []).map(f => () => agent(`Verify ${f}`, { label: `verify:${f}` })))
""",
    "parent.js": """export const meta = { name: 'parent', description: 'review each package with a saved workflow' }
const LIST = { type: 'object', properties: { packages: { type: 'array', items: { type: 'string' } } } }
const { packages } = await agent('List every package', { label: 'list', schema: LIST })
await parallel(packages.map(name => () => workflow('child', { name })))
await agent('Sum up the reviews', { label: 'report' })
""",
    "family/.claude/workflows/child.js": """export const meta = { name: 'child', description: 'review one package' }
const LIST = { type: 'object', properties: { findings: { type: 'array', items: { type: 'string' } } } }
await pipeline(['bugs', 'style', 'speed', 'tests'],
  topic => agent(`Review ${args.name} for ${topic}`, { label: `review:${topic}`, schema: LIST }),
  r => parallel(r.findings.flatMap(f => [1, 2, 3].map(v => () => agent(`Verify ${f} ${v}`, { label: 'verify' })))))
""",
    "port.yaml": """inputs: {modules: 200 to 320}
steps:
  - {agent: plan, role: design}
  - pipeline: modules
    steps:
      - {agent: port, role: implement, model: sonnet}
      - {agent: test, role: operate, model: haiku}
      - {agent: check, role: review}
  - {agent: report, role: synthesize}
""",
    "glob.yaml": """inputs: {files: 'glob:repository/**/test_1?00.py'}
steps: [{agent: read, count: files}]
""",
    "nested.yaml": nested(7),
    "long.yaml": "steps: [{repeat: 400, steps: [{agent: check, role: operate}, {agent: fix}, {stop: 0.1%}]}]",
    "huge.yaml": "steps: [{pipeline: 4096, steps: [{pipeline: 4096, steps: [agent: cell]}]}]",
    "steps30.yaml": in_sequence(30),
    "steps300.yaml": in_sequence(300),
}


class Case(NamedTuple):
    args: list[str]
    call: Callable[[], object] | None = None
    stdin: str = ""
    home: str = "empty"
    """Which Claude Code folder, and store, it has."""


def case(command, file, values=None, flags="", **options):
    """Return a command line, and the API call that does the same."""
    sets = [part for key, value in (values or {}).items() for part in ("--set", f"{key}={value}")]
    loading = {"pilots": options.pop("pilots", ())}

    def call():
        return getattr(wfsim, command)(wfsim.load(file, values, **loading), **options)

    return Case([command, file, *sets, *shlex.split(flags)], call)


def page(file, values=None):
    """Return an estimate with its page, whose controls take most of the time."""
    estimate = case("estimate", file, values, "--html page.html")
    return estimate._replace(call=lambda: render(estimate.call()))


def hook(script, *flags, home="empty", cwd="."):
    event = {"tool_name": "Workflow", "cwd": cwd, "tool_input": {"script": script}}
    return Case(["hook", *flags], stdin=json.dumps(event), home=home)


def sweep(rows):
    slots = [str(4 + n) for n in range(rows)]
    return case(
        "compare", "review", None, f"--vary concurrency={','.join(slots)}", vary={"concurrency": slots}
    )


def write_repository():
    for number in range(REPOSITORY_FILES):
        path = Path("repository", f"package{number % 400}", f"test_{number}.py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("pass\n" * 50)


def write_earlier_runs(_):
    from tests.store.homes import add_run

    for number in range(EARLIER_RUNS):
        add_run(Path.cwd(), number, files=12, session=f"s{number}")


def write_live_run(home):
    sys.path.append(str(ROOT / "benchmarks"))  # those two are scripts, and import their neighbours by name
    from live_layout import LiveRun
    from watch_speed import SLOTS, waves

    list(islice(waves(LiveRun(home)), LIVE_AGENTS_DONE // SLOTS + 1))


HOMES = {"earlier": write_earlier_runs, "live": write_live_run}
CASES = {
    "--help": Case(["--help"]),
    "init": Case(["init", "-o", "-"]),
    "prices": Case(["prices"], wfsim.prices),
    "schema": Case(["schema"], wfsim.schema),
    "learn": Case(["learn"], wfsim.learn),
    "inspect": Case(["inspect", RUN], partial(wfsim.inspect, RUN)),
    "hook, a small script": hook(FILES["small.js"]),
    "hook, 300 earlier runs": hook(FILES["small.js"], home="earlier"),
    "hook, 1,000 agents, near its limit": hook(FILES["thousand.js"], "--ask-over", "1200"),
    "hook, a script with child workflows": hook(FILES["parent.js"], cwd="family"),
    "history, 300 runs": Case(["history"], wfsim.history, home="earlier"),
    "watch --once, 1,000 agents": Case(["watch", "--once"], wfsim.progress, home="live"),
    "estimate 30 agents": case("estimate", "audit", {"files": 10}),
    **{f"estimate {name}": case("estimate", name) for name in bundled()},
    "estimate 1,000 agents": case("estimate", "audit", THOUSAND),
    "estimate 1,000 agents, within the maximum": case("estimate", "thousand.yaml"),
    "estimate 1,000 agents, script": case("estimate", "thousand.js"),
    "estimate 1,000 agents, guessed lists": case("estimate", "guessed.js"),
    "estimate 1,000 agents, 256 slots": case("estimate", "audit", THOUSAND | {"concurrency": 256}),
    "estimate 1,000 agents, dollar cap": case("estimate", "audit", THOUSAND | {"max_budget_usd": 400}),
    "estimate 1,000 agents, usage limit": case("estimate", "audit", THOUSAND | LIMITED),
    "estimate 1,000 agents, rate limit": case("estimate", "audit", THOUSAND | {"rate_limit": "start"}),
    "estimate a port": case("estimate", "port.yaml"),
    "estimate a port, usage limit": case("estimate", "port.yaml", ONE_WAIT),
    "estimate 4096 x 4096": case("estimate", "huge.yaml"),
    "estimate 7 pipelines deep": case("estimate", "nested.yaml"),
    "estimate 400 rounds": case("estimate", "long.yaml"),
    "estimate 30 steps": case("estimate", "steps30.yaml"),
    "estimate 300 steps": case("estimate", "steps300.yaml"),
    "estimate 30 agents, 10,000 trials": case("estimate", "review", None, "--trials 10000", trials=10_000),
    "estimate 30 agents, usage limit": case("estimate", "review", LIMITED),
    "estimate 30 agents, pilot": case(
        "estimate", "review", None, f"--pilot {shlex.quote(RUN)}", pilots=[RUN]
    ),
    "estimate 30 agents, page": page("audit", {"files": 10}),
    "estimate 300 agents, page": page("audit"),
    "estimate 1,000 agents, page": page("audit", THOUSAND),
    "estimate 1,000 agents, usage limit, page": page("audit", THOUSAND | LIMITED),
    "estimate a small script, page": page("small.js"),
    "estimate 30 agents, Markdown": Case(["estimate", "review", "--markdown"]),
    "estimate a small script": case("estimate", "small.js"),
    "estimate a glob in 20,000 files": case("estimate", "glob.yaml"),
    "guidelines 30 agents": case("compare", "review", None, "--guidelines", guidelines=True),
    "guidelines 1,000 agents": case("compare", "audit", THOUSAND, "--guidelines", guidelines=True),
    "fit 30 agents": case("fit", "review", None, "--budget 120", budget_usd=120),
    "fit 1,000 agents": case("fit", "audit", THOUSAND, "--budget 5000", budget_usd=5000),
    "fit 1,000 agents, a tenth of the money": case("fit", "audit", THOUSAND, "--budget 200", budget_usd=200),
    "fit a script": case("fit", "small.js", None, "--budget 50", budget_usd=50),
    "fit a port": case("fit", "port.yaml", None, "--budget 1500", budget_usd=1500),
    "sweep 2 rows": sweep(2),
    "sweep 20 rows": sweep(20),
    "trace 1,000 agents": case("trace", "thousand.yaml"),
    "trace 1,000 agents, page": Case(["trace", "thousand.yaml", "--html", "page.html"]),
    "relaunch 1,000 agents": case("relaunch", "thousand.yaml", None, "--fail audit:9", fail="audit:9"),
}
TARGETS = {
    "estimate 30 agents": 2,
    "estimate 1,000 agents": 4,
    "estimate 1,000 agents, within the maximum": 4,
    "estimate 1,000 agents, guessed lists": 4,
    "estimate 1,000 agents, usage limit": 5,
    "estimate 1,000 agents, rate limit": 5,
    "estimate 1,000 agents, dollar cap": 6,
    "fit 1,000 agents": 5,
    "guidelines 1,000 agents": 5,
    "estimate 30 agents, page": 10,
    "estimate 300 agents, page": 10,
    "estimate 1,000 agents, page": 10,
    "hook, a small script": 2,
    "hook, 300 earlier runs": 2,
    "hook, a script with child workflows": 8,
    "watch --once, 1,000 agents": 4,
    "history, 300 runs": None,
    "estimate a glob in 20,000 files": None,
    "estimate 30 steps": None,
    "estimate 300 steps": None,
}
"""The cases in docs/speed.md, each with the most that it should take, in multiples of the floor."""
