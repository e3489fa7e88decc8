"""Scripts, and agents whose cost is known by hand.

On Opus 5.5 a million tokens cost $5 to write, $0.20 to read and $20 as output. A request writes 10k and answers
with 1k, so an agent's first costs $0.07, and each later one $0.002 more than the one before.
"""

import os
import time

import wfsim

HEAD = "export const meta = { name: 'job', description: 'a test' }\n"
FAN_OUT = HEAD + "await parallel(args.map(item => () => agent(`Check ${item}`, { label: `check:${item}` })))"
FIND_THEN_CHECK = (
    HEAD
    + """const LIST = { type: 'object', properties: { items: { type: 'array', items: { type: 'string' } } } }
const found = await agent('Find', { label: 'find', schema: LIST })
await parallel((found?.items ?? []).map(item => () => agent(`Check ${item}`, { label: `check:${item}` })))
await agent('Sum up', { label: 'summary' })"""
)
FIRST_USD = 0.07
EXACT = {
    "usage.requests": 3,
    "usage.prefix_tokens": 0,
    "usage.prompt_tokens": 10_000,
    "usage.output_tokens": 1_000,
    "usage.tool_result_tokens": 9_000,
    "usage.result_tokens": 0,
    "usage.first_response": 1,
    "usage.request_time": 10,
    "stagger": 0,
}
"""Simulated agents are then just like written ones of three requests."""


def agent_usd(requests):
    return sum(FIRST_USD + 0.002 * earlier for earlier in range(requests))


def items(count):
    return [f"item{number}" for number in range(count)]


def check(run, names, requests=3, finish=True, model="claude-opus-5-5"):
    """Let agents of `check` work side by side."""
    labels = [f"check:{name}" for name in names]
    for name, label in zip(names, labels, strict=True):
        run.start(label, f"Check {name}", model)
    for _ in range(requests):
        run.request(*labels)
    if finish:
        for label in labels:
            run.finish(label)


def find(run, names):
    run.start("find", "Find")
    run.request("find")
    run.finish("find", {"items": names})


def exactly(run, **values):
    return wfsim.progress(run.folder, values={**EXACT, **values})


def age(run, seconds):
    """Make a run's files look as if they had been written this long ago."""
    then_s = time.time() - seconds
    for path in run.session.rglob("*"):
        os.utime(path, (then_s, then_s))


def codes(live):
    return [notice.code for notice in live.warnings]
