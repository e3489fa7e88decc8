"""Nothing unknown passes a limit, and a small, bounded job does. An agent costs a cent."""

from dataclasses import replace

import pytest

import wfsim
from tests.machine import put, script
from tests.workflows import cents, forecast
from wfsim.forecast.gate import Stopper, judge
from wfsim.model.workflow import Cause, Unpriced


def test_a_bounded_job_passes_up_to_its_cost():
    estimate = forecast(cents("- {agent: a, count: 10}"))
    assert judge(estimate, 0.1).passes
    assert judge(estimate, 0.09).is_over


@pytest.mark.parametrize(
    ("steps", "settings", "stopper"),
    [
        ("- {agent: a, count: 1001}", {}, Stopper.AGENT_CAP),
        ("- {agent: a, count: 200 to 1500}", {}, Stopper.AGENT_CAP),
        ("- {agent: a, count: 4097}", {}, Stopper.ITEM_CAP),
        ("- {agent: a, usage: {prompt_tokens: 2M}}", {}, Stopper.PROMPT_TOO_LONG),
        ("- {agent: a, schema_miss_rate: 100%}\n- agent: b", {}, Stopper.UNCAUGHT_THROW),
        ("- {repeat: 9, steps: [agent: a]}", {"max_budget_usd": 0.03}, Stopper.BUDGET),
        (
            "- {repeat: 30, steps: [agent: a]}",
            {"usage_limit": {"usd_per_percent": 0.001, "auto_continue": False}},
            Stopper.USAGE_LIMIT,
        ),
    ],
)
def test_a_run_that_cannot_finish_passes_no_limit(steps, settings, stopper):
    judgement = judge(forecast(cents(steps, **settings), 50), 1_000_000)
    assert not judgement.passes
    assert judgement.unfinished.stopper is stopper


def test_a_rare_mishap_is_no_reason_to_ask():
    estimate = forecast(cents("- {agent: a, schema_miss_rate: 70%}"))  # five misses in a row: 17%
    assert estimate.chance.finishes < 0.9
    assert judge(estimate, 1).passes


@pytest.mark.parametrize(
    ("cause", "passes"),
    [
        (Cause.UNREACHED, False),
        (Cause.THROWS, False),
        (Cause.MISSING_WORKFLOW, False),
        (Cause.SWITCHED_OFF, True),
        (Cause.NEEDS_ARGS, True),
    ],
)
def test_a_call_with_no_price_counts_only_if_this_launch_may_make_it(cause, passes):
    workflow = replace(cents("- agent: a"), unpriced=(Unpriced(cause, "job.js", 3),))
    assert judge(forecast(workflow), 100).passes == passes


@pytest.mark.parametrize(
    ("bound", "rows", "passes"), [("", 20_000, True), ("", 500_000, False), (", maxItems: 50", 900, True)]
)
def test_a_size_that_is_too_long_to_simulate_passes_no_limit(machine, bound, rows, passes):
    body = f"""const list = {{ type: 'array', items: {{ type: 'string' }}{bound} }}
    const {{ rows }} = await agent('List the rows', {{ schema: {{ type: 'object', properties: {{ rows: list }} }} }})
    for (let at = 0; at < rows.length; at += 5000) await agent(`Translate the page at ${{at}}`)"""
    workflow = wfsim.load(put(machine.project / "job.js", script(body)), {"rows": rows})
    assert judge(forecast(workflow, 10), 1_000_000).passes == passes
