"""Stages, roles, assumptions and args."""

import pytest

import wfsim
from wfsim.model.errors import InputError
from wfsim.model.inputs import Assumption
from wfsim.script.prompts.roles import role_of

AUDIT = """
const { files } = await run('discover', { schema: listOf('files') })
await pipeline(
  files,
  file => run(`audit:${file}`, { schema: listOf('findings') }),
  found => parallel(found.findings.map(finding => async () => {
    const verdict = await run(`verify:${finding}`, { schema: flag('real') })
    if (verdict.real) await run(`fix:${finding}`)
  })),
)
await run('report', { schema: listOf('notes') })
"""
OVER_FILES = (
    "const { files } = await run('a', { schema: listOf('files', %s) }); await pipeline(%s, () => run('b'))"
)


def assumed(workflow):
    return {one.key: (one.value, one.source) for one in workflow.assumptions}


def stages(workflow):
    return [stage.name for stage in workflow.stages]


def test_what_decides_the_size_is_named_and_the_rest_is_not(script):
    workflow = script(AUDIT)
    assert {key: str(one.quantity) for key, one in workflow.inputs.items()} == {
        "files": "5 to 40",
        "findings": "3 to 14",
        "real": "50% to 90%",
    }
    assert next(iter(workflow.inputs)) == workflow.assumptions[0].key == "files"
    assert [(s.name, s.options.role) for s in workflow.stages] == [
        ("discover", "explore"),
        ("audit", "review"),
        ("verify", "verify"),
        ("fix", "implement"),
        ("report", "synthesize"),
    ]
    yields = [(one.stage, one.name, one.follower, one.agents_per_item) for one in workflow.yields]
    assert yields == [("discover", "files", "audit", 1), ("audit", "findings", "verify", 1)]
    assert not workflow.has_fixed_shape


@pytest.mark.parametrize("key", ["findings", "audit.findings", "audit.returns.findings", "Findings"])
def test_exact_values_give_an_exact_count(script, counts, key):
    workflow = script(AUDIT, {"files": "10", key: "3", "real": "100%"})
    assert workflow.has_fixed_shape
    assert set(counts(workflow)) == {1 + 10 + 30 + 30 + 1}
    assert assumed(workflow)["findings"] == ("3", "yours")


def test_means_and_chances_hold_on_average(script, counts):
    workflow = script(AUDIT, {"files": 20, "findings": 1.5, "real": "40%"})
    assert counts(workflow, 1000).mean() == pytest.approx(2 + 20 + 30 + 12, rel=0.02)


def test_a_range_spans_eight_runs_in_ten(script):
    agents = wfsim.estimate(script(OVER_FILES % ("{}", "files"), {"files": "10 to 40"}), advice=False).agents
    assert (agents.p10, agents.p50, agents.p90) == pytest.approx((11, 21, 41), rel=0.12)


def test_more_items_never_start_fewer_agents(script, counts):
    workflow = script(AUDIT)
    sizes = [counts(workflow.with_values({"files": files})) for files in (8, 9, 10)]
    assert (sizes[0] < sizes[1]).all()
    assert (sizes[1] < sizes[2]).all()


@pytest.mark.parametrize(
    ("bounds", "items", "expected"),
    [
        ("{ maxItems: 5 }", "files", "3 to 5"),
        ("{ minItems: 8, maxItems: 20 }", "files", "8 to 20"),
        ("{}", "files.slice(0, 4)", "2 to 4"),
    ],
)
def test_the_script_bounds_a_list(script, bounds, items, expected):
    assert assumed(script(OVER_FILES % (bounds, items)))["files"] == (expected, "script")


def test_a_value_past_max_items_is_cut_with_a_warning(script, counts):
    workflow = script(OVER_FILES % ("{ maxItems: 5 }", "files"), {"files": 50})
    assert set(counts(workflow)) == {6}
    assert [notice.code for notice in workflow.notices] == ["input_bounded"]


def test_the_list_that_costs_most_comes_first(script):
    body = """
    for (const [list, model] of [['cheap', 'haiku'], ['dear', 'opus']]) {
      const found = await run('scout-' + list, { schema: listOf(list) })
      await pipeline(found[list], model === 'opus' ? () => run('b', { model }) : () => run('a', { model }))
    }"""
    assert list(script(body).inputs) == ["dear", "cheap"]


def test_a_branch_is_a_chance(script, counts):
    body = """
    const schema = { type: 'object', properties: { size: { enum: ['small', 'large'] } } }
    if ((await run('triage', { schema })).size === 'large') await parallel([1, 2, 3].map(() => () => run('deep')))
    await run('report')"""
    workflow = script(body)
    assert assumed(workflow)["size_large"] == ("30% to 70%", "guess")
    assert set(counts(workflow)) == {2, 5}
    assert set(counts(workflow.with_values({"size_large": "100%"}))) == {5}


def test_a_check_that_ends_the_script_is_mostly_passed(script, counts):
    body = """
    if (!(await run('preflight', { schema: flag('reachable') })).reachable) return { error: 'down' }
    await run('a'); await run('b')
    return { done: true }"""
    assert assumed(script(body))["reachable"][0] == "90% to 100%"
    assert counts(script(body)).mean() > 2.7


def test_a_loop_that_runs_until_dry_finds_less_each_round(script, counts):
    body = """
    for (let round = 0; round < 50; round++) {
      const { bugs } = await run('find', { schema: listOf('bugs') })
      if (!bugs.length) break
      await pipeline(bugs, () => run('fix'))
    }"""
    assert counts(script(body, {"bugs": 8}), 1)[0] in (5 + 15, 6 + 16)  # 8, 4, 2, 1, then half a bug
    assert set(counts(script(body, {"bugs": 2, "decay": "100%"}))) == {150}


def test_a_counted_loop_finds_as_much_each_round(script, counts):
    body = """
    for (let n = 0; n < 3; n++) await pipeline((await run('a', { schema: listOf('bugs') })).bugs, () => run('b'))"""
    assert set(counts(script(body, {"bugs": 4}))) == {15}


def test_free_text_that_is_parsed_has_unknowns_too(script, counts):
    body = """
    await pipeline((await run('list')).trim().split('\\n'), async () => {
      if (!/APPROVED/.test(await run('review'))) await run('fix')
    })"""
    assert set(counts(script(body, {"lines": 5, "answer_has_APPROVED": "0%"}))) == {11}


def test_answers_repeat_the_ids_that_they_are_shown(script, counts):
    body = """
    const withId = { type: 'object', properties: { id: { type: 'string' } } }
    const { bugs } = await run('find', { schema: listOf('bugs', {}, withId) })
    const { kept } = await agent(JSON.stringify(bugs), { label: 'triage', schema: listOf('kept', {}, withId) })
    await pipeline(bugs.filter(bug => kept.some(one => one.id === bug.id)), () => run('fix'))"""
    assert set(counts(script(body, {"bugs": 6, "kept": 4}))) == {6}


def test_unreached_call_sites_are_listed_by_line(script):
    workflow = script(
        "await agent('a')\nif (budget.total) await agent('b')\nif (1 > 2) await agent('c')", helpers=False
    )
    assert (workflow.sites.reached, workflow.sites.total) == (1, 3)
    assert "lines 3 and 4" in workflow.notices[0].message


def test_a_retry_is_reached_but_adds_nothing_to_the_usual_run(script, counts):
    workflow = script("(await agent('a')) ?? (await agent('again'))", helpers=False)
    assert (workflow.sites.reached, set(counts(workflow))) == (2, {1})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("await run('scan src/a.ts'); await run('scan src/b.ts'); await run('fix-r2')", ["scan", "fix"]),
        ("phase('Deep Review'); await pipeline(['auth', 'perf', 'style'], x => run(x))", ["deep-review"]),
        ("await pipeline(['check-auth', 'check-perf'], x => run(x))", ["check"]),
        ("for (const x of ['plan', 'build']) await run(x, { phase: 'Work' })", ["plan", "build"]),
        ("await agent('Please summarize it'); await agent('Hm', { phase: 'Last' })", ["summarize", "last"]),
        ("await run('vote:1'); await run('vote:2', { model: 'haiku' })", ["vote", "vote-haiku"]),
        ("for (const n of [1, 2]) await run('find', { phase: `Round ${n}` })", ["find"]),
    ],
)
def test_stages_are_named_from_labels_and_phases(script, body, expected):
    assert stages(script(body)) == expected


@pytest.mark.parametrize(
    ("clues", "role"),
    [
        (["refute"], "verify"),
        (["fixer", "Review"], "implement"),
        (["auth", "Review"], "review"),
        (["runtime", None, "Explore"], "explore"),
        (["planet", "portfolio"], "general"),
    ],
)
def test_a_role_comes_from_the_first_telling_word(clues, role):
    assert role_of(*clues) == role


def test_set_beats_the_script_and_the_users_settings(script):
    theirs = {"settings": {"model": "sonnet", "concurrency": 4}}
    theirs["sources"] = [
        Assumption("model", "sonnet", "settings.json"),
        Assumption("concurrency", "4", "env"),
    ]
    body = "await run('vote:1'); await run('vote:2', { model: 'haiku' }); await run('other')"
    workflow = script(body, {"concurrency": 8, "vote.role": "design"}, **theirs)
    assert [model.family for model in workflow.models] == ["sonnet", "haiku", "sonnet"]
    assert [stage.options.role for stage in workflow.stages] == ["design", "design", "general"]
    assert (workflow.settings.slots, assumed(workflow)["model"]) == (8, ("sonnet", "settings.json"))
    assert assumed(workflow).get("concurrency") != ("4", "env")


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ({"fils": 3}, "Did you mean `files`"),
        ({"files": "many"}, "--set files=many"),
        ({"real": 40}, "40%"),
        ({"audit.role": "reviw"}, "--set audit.role=review"),
        ({"audit.model": "gpt"}, "--set audit.model=gpt"),
        ({"model": "gpt"}, "--set model=gpt"),
        ({"args.depth": 2}, "never reads `depth`"),
    ],
)
def test_a_bad_value_names_its_flag(script, values, says):
    with pytest.raises(InputError, match=says):
        script(AUDIT, values)


NEEDS_ARGS = """
const given = typeof args === 'string' ? JSON.parse(args) : args
if (!given?.system) throw new Error('needs args.system')
if (!/^[a-z][\\w-]*$/.test(given.system)) throw new Error('unsafe name')
if (!['fast', 'full'].includes(given.mode)) return { error: 'no such mode' }
const votes = given.votes ?? 3
await pipeline(given.units, unit => parallel(Array.from({ length: votes }, () => () => run('vote:' + unit.name))))
if (given.publish === true) await agent('Publish')
"""


def test_args_are_inferred_and_labelled_and_defaults_are_kept(script, counts):
    workflow = script(NEEDS_ARGS)
    assert {key: value for key, value in assumed(workflow).items() if key.startswith("args")} == {
        "args.units": ("3 to 12", "inferred"),
        "args.votes": ("3", "script"),
        "args.system": ("some text", "inferred"),
        "args.mode": ('"fast"', "inferred"),
    }
    assert workflow.notices[0].facts["unpriced_args"] == ["args.publish"]
    assert counts(workflow, 1) == [6 * 3]
    assert counts(workflow.with_values({"args.units": 4, "args.votes": 2, "args.publish": "true"}), 1) == [9]


def test_given_args_are_used_and_their_lists_can_be_resized(script, counts):
    workflow = script(
        NEEDS_ARGS, args={"system": "pay", "mode": "full", "units": [{"name": "a"}, {"name": "b"}]}
    )
    assert [agent.id for agent in wfsim.trace(workflow).agents][:2] == ["vote:a:0", "vote:a:1"]
    assert (assumed(workflow)["args.units"], set(counts(workflow))) == (("2", "yours"), {6})
    assert set(counts(workflow.with_values({"units": 5}))) == {15}


@pytest.mark.parametrize(
    ("body", "key"),
    [
        ("if (typeof args !== 'string') return; await run('a' + args.trim())", "args"),
        ("await pipeline(args, file => run('a:' + file.split('/').pop()))", "args"),
        ("const { files } = JSON.parse(args); await pipeline(files, () => run('a'))", "args.files"),
        ("const { files = [] } = { ...args }; await pipeline(files, () => run('a'))", "args.files"),
        ("for (let n = 0; n < args.count; n++) await run('a')", "args.count"),
    ],
)
def test_args_of_any_shape_are_inferred(script, body, key):
    assert assumed(script(body))[key][1] == "inferred"


def test_no_agent_is_an_error_that_names_the_args(script):
    with pytest.raises(InputError) as caught:
        script(NEEDS_ARGS, args={"mode": "fast"})
    assert caught.value.problems[0].line == 4
    assert all(part in str(caught.value) for part in ("needs args.system", "args.mode", "--args"))
    with pytest.raises(InputError, match=r"never calls `agent\(\)`"):
        script("return 1", helpers=False)


def test_fit_finds_the_most_items_for_a_budget(script):
    usage = {
        "requests": 1,
        "prefix_tokens": 0,
        "prompt_tokens": 0,
        "output_tokens": 50_000,
        "tool_result_tokens": 0,
    }
    values = {**usage, "first_response": 1, "request_time": 2, "model": "claude-opus-5-5"}  # a dollar each
    assert wfsim.fit(script(OVER_FILES % ("{}", "files"), values), 25.5).value == 24
