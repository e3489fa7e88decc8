"""However a script tests an answer, the work behind the test has a price and a share that can be set."""

import pytest

import wfsim
from wfsim.model.quantity import Unit
from wfsim.model.workflow import Cause

FORTY = """
const text = { type: 'string' }
const FINDING = { type: 'object', properties: {
  title: text, severity: text, file: text, impact: { type: 'number' }, line: { type: 'integer' },
  tags: { type: 'array', items: text } } }
const { found } = await run('scan', { schema: listOf('found', { minItems: 40, maxItems: 40 }, FINDING) })
const SEVERE = ['high', 'critical']
const RANK = { low: 0, medium: 1, high: 2, critical: 3 }
const LEAST = 70
"""
FIX_KEPT = "\nawait pipeline(kept, () => run('fix'))"


def shares(workflow):
    return [key for key, one in workflow.inputs.items() if one.quantity.unit is Unit.SHARE]


@pytest.mark.parametrize(
    "test",
    [
        "['high', 'critical'].includes(f.severity)",
        "SEVERE.indexOf(f.severity) >= 0",
        "SEVERE.indexOf(f.severity.trim().toLowerCase()) !== -1",
        "SEVERE.some(level => level === f.severity)",
        "new Set(SEVERE).has(f.severity)",
        "new Map([['high', 2], ['low', 0]]).get(f.severity) > 1",
        "f.severity.toLowerCase() === 'high'",
        "'HIGH' == f.severity.toUpperCase()",
        "f.severity === SEVERE[0]",
        "RANK[f.severity] >= RANK.high",
        "({ high: true })[f.severity]",
        "f.severity in { high: 1 }",
        "Object.hasOwn({ high: 1 }, f.severity)",
        "/^(high|critical)$/i.test(f.severity)",
        "f.severity.match(/high/)",
        "f.severity.startsWith('crit')",
        "f.file.split('.').pop() === 'ts'",
        "f.impact >= LEAST",
        "LEAST * 20 < f.impact",
        "f.impact > 40 && f.impact < 60",
        "f.impact / 100 > 0.7",
        "f.line % 1000 === 777",
        "f.title.length > 80",
        "f.severity[0] === 'h'",
        "f.severity.localeCompare('high') === 0",
        "(() => { switch (f.severity) { case 'high': return true; default: return false } })()",
    ],
)
def test_a_filter_lets_a_share_through(script, counts, test):
    workflow = script(f"{FORTY}const kept = found.filter(f => {test}){FIX_KEPT}")
    assert (workflow.unpriced, workflow.sites.reached) == ((), workflow.sites.total)
    assert 1 + 0.2 * 40 <= counts(workflow).mean() <= 1 + 0.9 * 40
    assert set(counts(workflow.with_values(dict.fromkeys(shares(workflow), "100%")))) == {41}


@pytest.mark.parametrize(
    "body",
    [
        "const kept = []; for (const f of found) { if (!SEVERE.includes(f.severity)) continue; kept.push(f) }",
        "const kept = found.filter(f => f.tags.includes('security'))",
        "const kept = found.flatMap(f => f.title.length > 80 ? [f] : [])",
        "const kept = []; found.forEach(f => f.title.length > 80 && kept.push(f))",
        "const by = { high: [], low: [] }; for (const f of found) by[f.severity]?.push(f); const kept = by.high",
        "const severe = ({ severity }) => SEVERE.includes(severity); const kept = found.filter(severe)",
        "const kept = found.filter(f => f.title.length > 80).filter(f => f.file.length > 80)",
    ],
)
def test_so_does_any_other_way_to_pick(script, counts, body):
    workflow = script(FORTY + body + FIX_KEPT)
    assert workflow.unpriced == ()
    assert 1 + 0.15 * 40 <= counts(workflow).mean() <= 1 + 0.9 * 40


def test_a_share_is_met_on_average(script, counts):
    body = f"{FORTY}const kept = found.filter(f => SEVERE.includes(f.severity)){FIX_KEPT}"
    assert counts(script(body, {"severity_high_or_critical": "25%"})).mean() == pytest.approx(11, abs=0.5)


def test_a_text_keeps_its_meaning_from_one_test_to_the_next(script, counts):
    body = f"""{FORTY}
    await pipeline(found.filter(f => f.severity === 'high'), () => run('now'))
    await pipeline(found.filter(f => !['high'].includes(f.severity)), () => run('later'))"""
    assert set(counts(script(body))) == {41}


def test_leaving_a_few_names_out_keeps_most(script, counts):
    body = f"{FORTY}const kept = found.filter(f => !['README.md', 'LICENSE'].includes(f.file)){FIX_KEPT}"
    assert counts(script(body)).mean() > 1 + 0.85 * 40


def test_removing_duplicates_drops_nothing(script, counts):
    body = f"{FORTY}const seen = new Set(); const kept = found.filter(f => !seen.has(f.file) && seen.add(f.file))"
    assert set(counts(script(body + FIX_KEPT))) == {41}


def test_a_chain_of_checks_that_no_made_up_answer_passes_is_nearly_always_passed(script, counts):
    body = "".join(f"if ((await run('check{n}')).length < 500) return {{ error: {n} }}\n" for n in "abc")
    workflow = script(body + "await parallel([1, 2, 3, 4].map(() => () => run('work'))); return { done: 1 }")
    assert workflow.unpriced == ()
    assert (counts(workflow) == 7).mean() >= 0.85


def test_a_loop_that_no_made_up_answer_ends_is_ended(script, counts):
    workflow = script("let r; do { r = await run('try') } while (r.length < 500); await run('after')")
    assert workflow.unpriced == ()
    assert counts(workflow).mean() < 10


@pytest.mark.parametrize(
    "step",
    [
        "r.value.split(':')[1].trim()",
        "r.value.split('/').at(-2).toUpperCase()",
        "JSON.parse(r.value).target.trim()",
        "JSON.parse(r.value.slice(r.value.indexOf('{'))).target.trim()",
        "r.value.match(/(\\w+):(\\d+)/)[2].trim()",
        "/(?<path>\\S+):(\\d+)/.exec(r.value).groups.path",
        "({ js: { name: 'a' } })[r.value].name",
        "[{ id: 'a' }].find(one => one.id === r.value).id",
        "{ if (!r.value.includes(':')) throw new Error('no line'); return 1 }",
        "{ if (r.value.length < 40) throw new Error('too short'); return 1 }",
    ],
)
def test_taking_an_answer_apart_does_not_end_its_item(script, counts, step):
    body = f"""
    const schema = {{ type: 'object', properties: {{ value: {{ type: 'string' }} }} }}
    await pipeline(Array(20).fill(0), () => run('locate', {{ schema }}), r => {step}, () => run('port'))"""
    workflow = script(body)
    assert (workflow.unpriced, workflow.notices) == ((), ())
    assert counts(workflow).mean() >= 20 + 0.85 * 20


def test_a_throw_that_nothing_avoids_is_reported_with_what_it_hides(script):
    workflow = script("await pipeline([1, 2], () => run('a'),\n r => r.no.such,\n () => run('port'))")
    assert [(one.cause, one.line, one.may_run) for one in workflow.unpriced] == [(Cause.THROWS, 4, True)]
    [thrown] = [notice.message for notice in workflow.notices if notice.code == "branch_throws"]
    assert thrown.startswith("test.js:3: TypeError")


@pytest.mark.parametrize(
    "items",
    [
        "(() => { const all = []; const p = /^FAIL (\\S+)$/gm; let m; while (m = p.exec(text)) all.push(m[1]); return all })()",  # noqa: E501
        "text.match(/\\S+\\.ts/g) ?? []",
        "Array.from(text.matchAll(/- (.+)/g), m => m[1])",
        "text.split('---')",
        "text.split(/\\r?\\n/).map(line => line.trim()).filter(Boolean)",
    ],
)
def test_items_in_free_text_are_a_list(script, counts, items):
    body = f"const text = await run('list'); await pipeline({items}, () => run('fix'))"
    assert set(counts(script(body, {"lines": 7}))) == {8}


@pytest.mark.parametrize(
    ("helper", "call"),
    [
        ("const ask = label => agent('Go', { label })", "ask"),
        ("async function ask(label) { await null; return agent('Go', { label }) }", "ask"),
        ("const inner = label => agent('Go', { label }); const ask = label => inner(label)", "ask"),
        ("const ask = agent", "ask"),
        ("const twice = f => (...given) => f(...given); const ask = twice(agent)", "ask"),
        ("const team = { ask(label) { return agent('Go', { label }) } }", "team.ask"),
        ("class Team { ask(label) { return agent('Go', { label }) } }; const team = new Team()", "team.ask"),
    ],
)
def test_a_helper_hides_no_call_that_is_never_reached(script, helper, call):
    body = f"{helper}\nconst text = await {call}('a')\nfor (const x of [...text].slice(99)) await {call}('b')"
    workflow = script(body, helpers=False)
    assert [(one.cause, one.line) for one in workflow.unpriced] == [(Cause.UNREACHED, 4)]
    assert workflow.sites.reached == workflow.sites.total - 1


@pytest.mark.parametrize(
    ("body", "args"),
    [
        ("if (args.publish) await run('b')", {"publish": False}),
        ("if (!args.publish) return; await run('b')", {}),
        ("const { mode } = args; if (mode === 'deep') await run('b')", {"mode": "quick"}),
        ("await parallel(args.extra.map(() => () => run('b')))", {"extra": []}),
        ("for (const x of args.extra ?? []) await run('b')", {}),
        ("const deep = () => run('b'); args.deep && await deep()", {}),
        ("const DRY_RUN = true; if (!DRY_RUN) await run('b')", None),
        ("while (budget.total && budget.remaining() > 5) await run('b')", None),
        (
            "function read(raw) { const own = {}; own.deep = raw.deep; return own }\n"
            "const config = read(args); if (config.deep) await run('b')",
            {},
        ),
    ],
)
def test_what_args_or_constants_rule_out_cannot_run(script, counts, body, args):
    workflow = script(f"await run('a'); {body}", args=args)
    assert set(counts(workflow)) == {1}
    assert {(one.cause, one.may_run) for one in workflow.unpriced} == {(Cause.SWITCHED_OFF, False)}


def test_a_function_that_nothing_calls_has_no_site(script):
    workflow = script("const unused = () => agent('b'); await agent('a')", helpers=False)
    assert (workflow.sites.total, workflow.unpriced) == (1, ())


def test_a_missing_workflow_is_unpriced(script):
    [missing] = script("await run('a'); await workflow('gone')").unpriced
    assert (missing.cause, missing.name, missing.may_run) == (Cause.MISSING_WORKFLOW, "gone", True)


def test_a_launch_without_args_gets_none(script):
    with pytest.raises(wfsim.InputError, match="starts no agent with no args: it returns first"):
        script("if (!args) return; await run('a')", infer_args=False)


@pytest.mark.parametrize("loop", ["while (true)", "for (let n = 0; n < 50; n++)"])
def test_a_long_loop_that_a_flag_ends_takes_several_rounds(script, counts, loop):
    workflow = script(f"{loop} if ((await run('fix', {{ schema: flag('done') }})).done) break")
    assert str(workflow.inputs["done"].quantity) == "10% to 50%"
    assert counts(workflow.with_values({"done": "25%"})).mean() == pytest.approx(4, rel=0.3)


def test_what_only_a_failure_leads_to_is_reached_but_not_priced(script, counts):
    body = """
    const first = await run('a')
    if (!first) { try { await run('b') } catch { if (!(await run('c'))) await run('d') } }"""
    workflow = script(body)
    assert (workflow.unpriced, workflow.sites.reached, set(counts(workflow))) == ((), 4, {1})


@pytest.mark.parametrize("operator", ["??", "||"])
def test_an_arg_that_is_given_switches_its_fallback_off(script, counts, operator):
    body = f"""
    const files = args?.files {operator} (await run('list', {{ schema: listOf('files') }})).files
    await pipeline(files, () => run('work'))"""
    workflow = script(body, args={"files": ["a.py", "b.py", "c.py"]})
    assert set(counts(workflow)) == {3}
    assert [(one.line, one.may_run) for one in workflow.unpriced] == [(3, False)]
