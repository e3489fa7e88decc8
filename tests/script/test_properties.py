"""What must hold of any script: prose never refuses a launch, and a field that nothing reads changes nothing."""

import json
import random

import pytest

import wfsim
from wfsim.plugin.answer import Limits, answer
from wfsim.report.basis import basis

each_seed = pytest.mark.parametrize("seed", range(12))

SENTENCES = [
    "There are about {n:,} {name}.",
    "Expect {n}-{m} {name}.",
    "Return at least {n} {name}.",
    "Return up to {n} {name}.",
    "Give exactly {n} {name}.",
    "Mind ISO {n} {name}.",
    "It covers all {n} files, and rows {n} to {m}.",
    "Every endpoint may answer Not Found ({n}).",
]


def listing(name, prose="", description=""):
    schema = f"listOf('{name}', {{ description: {json.dumps(description)} }})"
    return f"""
    const found = await agent({json.dumps(f"Review the routes. {prose}")}, {{ label: 'review', schema: {schema} }})
    await pipeline(found.{name}, one => agent({json.dumps(f"Fix it. {prose} ")} + one, {{ label: 'fix' }}))"""


def decision(workflow, limit_usd):
    estimate = wfsim.estimate(workflow, trials=200, advice=False, limits_usd=[limit_usd])
    output = answer(estimate, Limits(deny_over_usd=limit_usd)).get("hookSpecificOutput", {})
    return output.get("permissionDecision"), output.get("permissionDecisionReason", "")


@each_seed
def test_no_number_in_prose_denies_a_launch(script, seed):
    luck = random.Random(seed)
    name = luck.choice(["files", "findings", "tasks"])
    n = round(10 ** luck.uniform(2, 3.5))
    prose = SENTENCES[seed % len(SENTENCES)].format(n=n, m=2 * n, name=name)
    body = listing(name, **{luck.choice(["prose", "description"]): prose})

    limit_usd = 1.5 * wfsim.estimate(script(listing(name)), trials=200, advice=False).usd.p90
    assert decision(script(body), limit_usd)[0] != "deny"


def test_prose_that_puts_a_launch_over_the_limit_asks_and_is_quoted(script):
    workflow = script(listing("findings", "Expect about 600 findings."))
    verdict, reason = decision(workflow, 200)
    assert verdict == "ask"
    assert 'the words "about 600 findings"' in reason
    [read] = [ground for ground in basis(wfsim.estimate(workflow, trials=50)) if ground.heading == "Read"]
    assert read.parts == ['findings = 500 to 720, from the words "about 600 findings"']


def test_prose_does_not_save_a_launch_that_is_over_the_limit_without_it(script):
    body = (
        listing("findings", "Expect 20-30 findings.")
        + "\nawait pipeline(Array(500).fill(0), () => run('port'))"
    )
    assert decision(script(body), 100)[0] == "deny"


def test_a_length_that_the_user_gives_can_deny(script):
    assert (
        decision(script(listing("findings", "Expect about 600 findings."), {"findings": 600}), 200)[0]
        == "deny"
    )


PLANNED = """
const TASK = { type: 'object', properties: { IN_TASK trade: { type: 'string' }, title: { type: 'string' } } }
const plan = await agent('Plan the work', { label: 'plan', schema: { type: 'object',
  properties: { IN_PLAN ready: { type: 'boolean' }, tasks: { type: 'array', items: TASK } } } })
if (!plan.ready) return 'blocked'
for (const trade of ['build', 'check']) {
  await pipeline(plan.tasks.filter(task => task.trade === trade),
    task => agent(`Review ${task.title}`, { label: trade, schema: listOf('findings') }),
    found => parallel(found.findings.map(one => () => agent(`Verify ${one}`, { label: 'verify' }))))
}"""


def any_schema(luck, depth):
    kind = luck.choice(["array", "array", "object"] if depth else ["string", "integer", "boolean"])
    if kind == "array":
        return {"type": kind, "items": any_schema(luck, depth - 1)}
    if kind == "object":
        return {"type": kind, "properties": {name: any_schema(luck, depth - 1) for name in ("left", "right")}}
    return {"type": kind}


@each_seed
def test_an_unused_field_of_a_schema_changes_no_forecast(script, seed):
    def forecast(in_task="", in_plan=""):
        workflow = script(PLANNED.replace("IN_TASK", in_task).replace("IN_PLAN", in_plan))
        estimate = wfsim.estimate(workflow, trials=64, advice=False)
        return workflow.assumptions, estimate.agents, estimate.usd, estimate.warnings

    luck = random.Random(seed)
    field = f"{luck.choice(['paths', 'errors', 'notes', 'count'])}: {json.dumps(any_schema(luck, seed % 4))},"
    assert forecast(**{luck.choice(["in_task", "in_plan"]): field}) == forecast()
