"""The ways in which real scripts decide how many agents to start."""

import pytest

import wfsim

FIND = "(await run('find', { schema: listOf('bugs') })).bugs"
FIX = "() => run('fix')"


def answer(field, schema):
    return (
        f"(await run('ask', {{ schema: {{ type: 'object', properties: {{ {field}: {schema} }} }} }})).{field}"
    )


def typed(field, kind):
    return answer(field, f"{{ type: {kind!r} }}")


@pytest.mark.parametrize(
    ("body", "values", "calls"),
    [
        (f"let dry = 0; while (dry < 2) {{ if ({FIND}.length) dry = 0; else dry++ }}", {"decay": "0%"}, 3),
        (f"const all = []; while (all.length < 10) all.push(...{FIND})", {"bugs": 3}, 4),
        (
            f"const todo = [1]; while (todo.length) {{ todo.pop(); todo.push(...{FIND}) }}",
            {"bugs": 3, "decay": 0},
            4,
        ),
        (
            f"async function go() {{ await parallel({FIND}.map(() => go)) }}; await go()",
            {"bugs": 3, "decay": "0%"},
            4,
        ),
        (
            f"const all = {FIND}; for (let i = 0; i < all.length; i += 20) await run('batch')",
            {"bugs": 41},
            1 + 3,
        ),
        (
            f"const all = {FIND}; let next = 0; "
            "await Promise.all([1, 2].map(async () => { while (next < all.length) { next++; await run('fix') } }))",
            {"bugs": 7},
            1 + 7,
        ),
        (f"await pipeline(Array({typed('shards', 'integer')}).fill(0), {FIX})", {"shards": 9}, 10),
        (f"if ({typed('score', 'number')} < 700) await run('fix')", {"score_high": "100%"}, 1),
        (f"if ({typed('patch', ['string', 'null'])} === null) await run('fix')", {"patch": "0%"}, 2),
        (f"if (!{typed('error', 'string')}) await run('fix')", {"error": "0%"}, 2),
        (
            f"const kind = {typed('kind', 'string')}; switch (kind) {{ case 'bug': await run('fix') }}",
            {"kind_bug": "100%"},
            2,
        ),
        (
            "await pipeline(Object.keys("
            + answer("groups", "{ type: 'object', additionalProperties: { type: 'string' } }")
            + f"), {FIX})",
            {"groups": 5},
            6,
        ),
        ("if ((await run('ask')).trim() === 'YES') await run('fix')", {"answer_YES": "100%"}, 2),
        (f"await pipeline([...(await run('ask')).matchAll(/^- (.+)$/gm)], {FIX})", {"lines": 4}, 5),
        (
            "const text = await run('ask'); "
            f"await pipeline(JSON.parse(text.slice(text.indexOf('{{'), text.lastIndexOf('}}') + 1)).items, {FIX})",
            {"items": 4},
            5,
        ),
        (f"await pipeline(args.split(' '), {FIX})", {"args": 4}, 4),
    ],
)
def test_what_sets_the_count_can_be_set(script, counts, body, values, calls):
    assert set(counts(script(body, values))) == {calls}


def test_a_loop_that_runs_until_dry_ends_well_below_the_agent_cap(script, counts):
    body = f"let dry = 0\nwhile (dry < 2) {{\n if (!{FIND}.length) {{ dry++; continue }}\n dry = 0\n}}"
    assert 3 <= counts(script(body)).min() <= counts(script(body)).max() < 20


def test_a_missing_await_is_pointed_out(script):
    assert [notice.code for notice in script("run('a')").notices] == ["not_awaited"]


@pytest.mark.parametrize(
    ("body", "agents", "finishes"),
    [
        (f"await pipeline({FIND}, {FIX})", 1, 0),
        ("if (!(await run('find'))) return; await run('fix')", 1, 1),
        ("for (let n = 0; n < 3; n++) if (await run('find')) break", 3, 1),
        ("await pipeline([1, 2], async () => (await run('find')) ?? run('fix'))", 4, 1),
    ],
)
def test_the_script_decides_what_follows_a_failure_at_a_given_rate(script, body, agents, finishes):
    estimate = wfsim.estimate(script(body, {"find.failure_rate": "100%"}), trials=40, advice=False)
    assert (estimate.agents.p10, estimate.agents.p90, estimate.chance.finishes) == (agents, agents, finishes)


def test_retries_are_as_many_as_the_failure_rate_gives(script, counts):
    workflow = script(
        "for (let n = 0; n < 3; n++) if (await run('find')) break", {"find.failure_rate": "50%"}
    )
    assert counts(workflow, 2000).mean() == pytest.approx(1 + 0.5 + 0.25, abs=0.06)


def test_what_an_agent_spends_of_the_budget_can_be_set(script, counts):
    workflow = script("while (budget.spent() < 100_000) await run('a')", {"spent_per_agent": "25k"})
    assert set(counts(workflow)) == {4}


def test_args_past_the_item_limit_give_a_run_that_meets_it(script):
    workflow = script(f"await pipeline(Array(args.n).fill(0), {FIX})", args={"n": 5000})
    assert wfsim.estimate(workflow, trials=20).chance.item_cap == 1


def test_a_guideline_caps_the_main_list(script):
    rows = wfsim.compare(
        script(f"await pipeline({FIND}, {FIX})", {"bugs": 40}), guidelines=True, trials=50
    ).rows
    [row] = [row for row in rows if row.label == "medium, less work"]
    assert (row.estimate.agents.p50, row.work_share, row.reason) == (9, 8 / 40, "bugs cut to 8")
