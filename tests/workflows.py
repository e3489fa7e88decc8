"""Small workflows whose every figure can be worked out by hand."""

import json
import math
import textwrap

import wfsim

EXAMPLE = {
    "requests": 3,
    "prefix_tokens": 10_000,
    "prompt_tokens": 2_000,
    "output_tokens": 500,
    "tool_result_tokens": 1_500,
    "first_response": 1,
    "request_time": 10,
}
"""Contexts of 12k, 14k and 16k. On Opus, a million tokens cost $5 to write, $0.20 to read and $20 as output."""

LEADER_USD = 0.1152  # 16k written, 26k read, 1.5k output: 0.08 + 0.0052 + 0.03
SIBLING_USD = 0.0672  # 6k written, 36k read, 1.5k output: 0.03 + 0.0072 + 0.03

CENT = {
    "requests": 1,
    "prefix_tokens": 0,
    "prompt_tokens": 1_000,
    "output_tokens": 250,
    "tool_result_tokens": 0,
    "result_tokens": 200,
    "first_response": 1,
    "request_time": 10,
}
"""One request of 10 seconds for a cent: 1,000 tokens written and 250 of output, at half a cent each."""


def scenario_text(steps, usage, inputs=None, **settings):
    head = {"inputs": inputs or {}, "settings": {"model": "claude-opus-5-5", "usage": usage, **settings}}
    lines = [f"{key}: {json.dumps(value)}" for key, value in head.items()]
    return "\n".join([*lines, "steps:", textwrap.indent(textwrap.dedent(steps), "  ")])


def example(steps="- {agent: a, count: 4}", usage=None, inputs=None, **settings):
    """Agents like `EXAMPLE`, but for `usage`."""
    return wfsim.loads(scenario_text(steps, EXAMPLE | (usage or {}), inputs, **settings))


def cents(steps, usage=None, inputs=None, **settings):
    """Agents like `CENT`, with no hold."""
    return wfsim.loads(scenario_text(steps, CENT | (usage or {}), inputs, **{"stagger": 0, **settings}))


def forecast(workflow, trials=1000, **options):
    return wfsim.estimate(workflow, trials=trials, advice=False, **options)


def tokens(workflow):
    """Input, written, read and output, of a workflow in which nothing is random."""
    billed = forecast(workflow, 1).tokens
    return billed.input.p50, billed.cache_write.p50, billed.cache_read.p50, billed.output.p50


def agents(workflow):
    return {agent.id: agent for agent in wfsim.trace(workflow).agents}


def ids(workflow):
    """In call order."""
    return [agent.id for agent in wfsim.trace(workflow).agents]


def counts(workflow, trials=1000):
    """The mean number of agents in each stage."""
    return {stage.name: stage.agents.mean for stage in forecast(workflow, trials).stages}


def warnings(estimate):
    return {notice.code: notice for notice in estimate.warnings}


def noise(variance, trials=1000):
    """Four standard errors of a mean: how far a simulated one may be from its closed form."""
    return 4 * math.sqrt(variance / trials)
