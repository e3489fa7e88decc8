"""Results of every kind to draw. By hand: the leader of like agents costs $0.1152, and each other $0.0672."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import wfsim
from wfsim.bill.print_mode import PrintCall, PrintInspection, Spend
from wfsim.bill.run import Inspection
from wfsim.model.run import RealAttempt, RealCall, Run
from wfsim.model.spread import Spread
from wfsim.model.windows import Window
from wfsim.relaunching.lessons import USAGE
from wfsim.report.pages import render
from wfsim.store.forecasts import GivenForecast
from wfsim.store.history import History, PastRun

MARKUP = "<script>"
TITLE = "</title><img src=x>\"'&amp;{{ 7 }}"
SIDE_BY_SIDE = "[parallel: [agent: A, agent: B, agent: C, agent: D]]"
NOTHING = "[{agent: A, count: 0}]"
OPEN_ENDED = b"""export const meta = { name: 'open', description: 'Checks each file' }
const FILES = { type: 'object', properties: { files: { type: 'array', items: { type: 'string' } } } }
const found = await agent('List every file in the repository', { label: 'list', schema: FILES })
return await parallel(found.files.map(file => () => agent(`Review ${file}`, { label: `review:${file}` })))
"""


def exact(steps=SIDE_BY_SIDE, name="four", inputs="{}", **values):
    settings = f"{{model: claude-opus-5-5, usage: {{{USAGE}}}}}"
    text = f"name: {json.dumps(name)}\ninputs: {inputs}\nsettings: {settings}\nsteps: {steps}"
    return wfsim.loads(text, values)


def over_files(files=20, **values):
    return exact("[{pipeline: files, steps: [agent: check]}]", inputs=f"{{files: {files}}}", **values)


def uncertain(**values):
    """30 to 50 agents, which cost about $2.10 to $3.40."""
    return exact("[{agent: A, count: 30 to 50}]", **values)


def stage_names(stages):
    return [f"check the module number {place}" if place % 2 else f"s{place}" for place in range(stages)]


def in_a_row(stages):
    return exact(json.dumps([{"agent": name} for name in stage_names(stages)]))


def marked_up():
    steps = f"[{{agent: '{MARKUP}', count: n}}, agent: {'long' * 15}]"
    return wfsim.loads(f"name: {json.dumps(TITLE)}\ninputs: {{n: 3}}\nsteps: {steps}")


def thousand(**values):
    return wfsim.loads("steps: [{pipeline: 500, steps: [agent: audit, agent: verify]}]", values)


def real_run(trace):
    calls = tuple(RealCall(label) for label in trace.ledger.ids())
    return Inspection(Run("wf_1", trace.name, trace.ledger, calls, attempts=(RealAttempt(),) * len(calls)))


def print_calls():
    spend = Spend("claude-opus-5-5", 0.5, (0, 0, 0, 0, 25_000))
    call = PrintCall(MARKUP, "one", "success", None, 0.5, 60, (spend,))
    return PrintInspection(TITLE, (call, replace(call, outcome="error_max_budget_usd")))


def past_run(days_ago, usd, name="audit", failed_usd=0.0):
    """A run of ten agents, which was forecast to cost $5 to $20."""
    spread = Spread(p10=5, p50=10, p90=20, p95=25, mean=12)
    forecast = GivenForecast(
        "s", "t", 0, name, False, None, usd=spread, seconds=spread, agents=spread, run=None
    )
    return PastRun(
        id=f"wf_{days_ago}",
        name=name,
        project="/code/shop",
        session="s",
        status="completed",
        started_at=datetime(2026, 6, 30, 12, tzinfo=UTC) - timedelta(days=days_ago),
        seconds=600,
        agents=10,
        usd=usd,
        estimated_usd=0,
        failed_usd=failed_usd,
        stopped_usd=0,
        repeated_usd=0,
        billed_tokens=1000,
        displayed_tokens=100,
        is_relaunched=False,
        forecast=forecast,
        usd_by_model={"claude-opus-5-6": usd},
    )


def history(*runs):
    return History(runs=runs, project="/code/shop", since=None, by=None, store="runs.db")


def with_windows(workflow):
    """A whole five-hour window is worth $1, and a week's $10."""
    windows = (Window("five_hour", 0.01, used=0.75, resets_in_s=7200), Window("seven_day", 0.1))
    return replace(workflow, windows=windows)


MARKED_UP = {
    "estimate": lambda: wfsim.estimate(marked_up().with_values({"max_budget_usd": 2}), trials=60),
    "fit": lambda: wfsim.fit(marked_up(), 10, trials=20),
    "files": lambda: wfsim.compare(marked_up(), exact(name=MARKUP), trials=20),
    "sweep": lambda: wfsim.compare(
        marked_up(), vary={"n": [1, 4, 16], f"{MARKUP}.model": ["opus", "haiku"]}, trials=20
    ),
    "guidelines": lambda: wfsim.compare(marked_up().with_values({"n": 12}), guidelines=True, trials=20),
    "trace": lambda: wfsim.trace(marked_up()),
    "relaunch": lambda: wfsim.relaunch(marked_up(), fail=f"{MARKUP}:1"),
    "inspection": lambda: real_run(wfsim.trace(marked_up())),
    "print calls": print_calls,
    "history": lambda: history(
        past_run(0, 600, MARKUP, failed_usd=90), past_run(3, 8, TITLE), past_run(9, 1)
    ),
}
LARGE = {
    "large estimate": lambda: wfsim.estimate(thousand(rate_limit="start"), trials=10, advice=False),
    "large trace": lambda: wfsim.trace(thousand(concurrency=256)),
    "large relaunch": lambda: wfsim.relaunch(thousand(), fail="audit:250"),
    "large inspection": lambda: real_run(wfsim.trace(thousand())),
    "many stages": lambda: wfsim.relaunch(in_a_row(300), edit="s8"),
}
UNUSUAL = {
    "lessons": wfsim.learn,
    "exact estimate": lambda: wfsim.estimate(exact()),
    "one trial": lambda: wfsim.estimate(wfsim.load("review"), trials=1),
    "mostly free": lambda: wfsim.estimate(exact("[{agent: A, chance: 20%}]"), trials=50),
    "usage limit": lambda: wfsim.estimate(
        exact(usage_limit={"used": "90%", "resets_in": "2h", "usd_per_percent": "0.01 to 0.05"}), trials=20
    ),
    "windows": lambda: wfsim.estimate(with_windows(exact())),
    "plugin cap": lambda: wfsim.estimate(uncertain(cap_usd=2.5), trials=60, advice=False),
    "too large": lambda: wfsim.estimate(over_files(1200), trials=10),
    "cut rows": lambda: wfsim.compare(over_files(), vary={"files": [20, 25, 600, 1200]}, trials=10),
    "models": lambda: wfsim.compare(
        exact(),
        vary={"model": ["claude-opus-5-5", "claude-sonnet-4-6", "claude-haiku-4-5", "claude-opus-4-6"]},
    ),
    "nothing fits": lambda: wfsim.fit(wfsim.load("audit"), 0.01, trials=20),
    "empty estimate": lambda: wfsim.estimate(exact(NOTHING)),
    "empty sweep": lambda: wfsim.compare(exact(NOTHING), vary={"concurrency": [1, 2]}),
    "empty guidelines": lambda: wfsim.compare(exact(NOTHING), guidelines=True),
    "empty trace": lambda: wfsim.trace(exact(NOTHING)),
    "empty relaunch": lambda: wfsim.relaunch(exact(NOTHING)),
    "empty history": history,
    "stop at once": lambda: wfsim.relaunch(exact(), stop_at_s=0),
}
SAMPLES = MARKED_UP | LARGE | UNUSUAL


@cache
def html_of(name):
    return render(SAMPLES[name]())
