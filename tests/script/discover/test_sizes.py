"""Where the length of a list comes from, and that no name or spelling changes it."""

import json

import numpy as np
import pytest

FAN_OUT = "await pipeline(%s, () => run('work'))"


def listing(prompt, name="files", schema="{}", items=None):
    ask = f"const answer = await agent({json.dumps(prompt)}, {{ label: 'list', schema: listOf('{name}', {schema}) }})"
    return f"{ask}\n{FAN_OUT % (items or f'answer.{name}')}"


def main_size(workflow):
    size = workflow.sizes[0]
    return str(size.quantity), size.source, size.is_open_ended


@pytest.mark.parametrize(
    ("prompt", "name"),
    [
        ("List every .ts file in the repo", "files"),
        ("Find all the modules that still use callbacks", "targets"),
        ("Run `git ls-files` and return the paths", "items"),
        ("Enumerate the HTTP endpoints", "endpoints"),
        ("Search the repository for every call site of legacyFetch", "callSites"),
        ("List the open issues on GitHub", "issues"),
        ("Which tests are flaky? Return their paths.", "paths"),
    ],
)
def test_an_inventory_that_nothing_bounds_is_open_ended(script, prompt, name):
    workflow = script(listing(prompt, name))
    assert main_size(workflow) == ("5 to 40", "guess", True)
    assert main_size(workflow.with_values({name: 9})) == ("9", "yours", False)
    assert (workflow.sizes[0].stage, workflow.sizes[0].consumers) == ("list", ("work",))


@pytest.mark.parametrize(
    ("prompt", "name", "expected"),
    [
        ("Review the payment module, and report all that you find", "findings", "3 to 14"),
        ("Find every bug in the parser", "items", "3 to 14"),
        ("Plan the work. List the files that each task touches.", "tasks", "5 to 13"),
        ("Break the question into angles", "angles", "5 to 13"),
    ],
)
def test_what_an_agent_thinks_up_has_a_measured_length(script, prompt, name, expected):
    assert main_size(script(listing(prompt, name))) == (expected, "guess", False)


@pytest.mark.parametrize(
    ("prompt", "schema", "items", "expected"),
    [
        ("List every file", "{ maxItems: 900 }", None, "90 to 900"),
        ("List every file", "{}", "answer.files.slice(0, 200)", "20 to 200"),
        ("List every file", "{}", "answer.files.filter((_, index) => index < 5)", "3 to 5"),
    ],
)
def test_what_the_script_states_or_allows_is_its_size(script, prompt, schema, items, expected):
    assert main_size(script(listing(prompt, "files", schema, items))) == (expected, "script", False)


@pytest.mark.parametrize(
    ("prompt", "schema", "expected", "words"),
    [
        ("List the sources. There are about 1,200 files.", "{}", "1000 to 1440", "about 1,200 files"),
        ("List the files", "{ description: '1,200-1,500 paths' }", "1200 to 1500", "1,200-1,500 paths"),
        ("List at most 10 files", "{}", "6 to 10", "at most 10 files"),
        ("List 20 to 90 files", "{ maxItems: 50 }", "20 to 50", "20 to 90 files"),
    ],
)
def test_a_length_from_prose_is_marked_and_quoted(script, prompt, schema, expected, words):
    workflow = script(listing(prompt, "files", schema))
    assert main_size(workflow) == (expected, "prompt", False)
    assert workflow.sizes[0].hint.words == words


def test_prose_does_not_limit_a_list_of_all_that_there_is(script):
    workflow = script(listing("List every file, in groups of 5-10 files"))
    assert main_size(workflow) == ("5 to 10", "prompt", True)


def test_what_several_agents_extract_in_full_is_open_ended(script):
    body = """
    await pipeline(['a.md', 'b.md'], part => agent(`Extract every statement in ${part}`, { schema: listOf('claims') }),
      found => parallel(found.claims.map(() => () => run('verify'))))"""
    assert main_size(script(body)) == ("3 to 14", "guess", True)


@pytest.mark.parametrize("key", ["id.replace(/\\D/g, '')", "parseInt(id.match(/\\d+/)[0])", "id.slice(0, 8)"])
def test_ids_still_differ_when_a_script_keeps_only_a_part(script, counts, key):
    body = listing("List the tickets", "ids", items=f"[...new Set(answer.ids.map(id => {key}))]")
    assert counts(script(body, {"ids": 100}), trials=1).tolist() == [1 + 100]


def test_the_length_of_a_made_up_list_in_a_prompt_states_nothing(script):
    body = """
    const { bugs } = await run('find', { schema: listOf('bugs') })
    const kept = await agent(`Dedupe about ${bugs.length} bugs`, { label: 'dedupe', schema: listOf('bugs') })
    await pipeline(kept.bugs, () => run('fix'))"""
    assert main_size(script(body)) == ("3 to 14", "guess", False)


def test_the_files_that_a_prompt_names_are_a_fact(script):
    [size] = script(listing("List the files in app/api/**/*.py that have no test")).sizes
    assert (size.globs, size.is_subset) == (("app/api/**/*.py",), True)


def test_finders_find_as_much_as_in_real_runs(script, counts):
    body = """
    const reviews = await parallel([1, 2, 3, 4, 5, 6].map(() => () => run('review', { schema: listOf('findings') })))
    await pipeline(reviews.flatMap(review => review.findings), () => run('verify'))"""
    low, high = np.percentile(counts(script(body), 400), [10, 95])
    assert low <= 6 + 64 <= high  # a run that a user reported


def test_a_short_bounded_list_comes_back_nearly_full(script, counts):
    body = """
    await pipeline(Array(10).fill(0), () => run('search', { schema: listOf('hits', { maxItems: 6 }) }),
      found => parallel(found.hits.map(() => () => run('fetch'))))"""
    assert 10 + 45 <= counts(script(body)).mean() <= 10 + 60


THIRTY = "{ minItems: 30, maxItems: 31 }"


@pytest.mark.parametrize(
    "body",
    [
        f"const {{ files: todo = [] }} = await run('a', {{ schema: listOf('files', {THIRTY}) }}); {FAN_OUT % 'todo'}",
        f"const {{ ...all }} = await run('a', {{ schema: listOf('x', {THIRTY}) }}); {FAN_OUT % 'all[`x`]'}",
        f"const r = await run('a', {{ schema: listOf('x', {THIRTY}) }}); {FAN_OUT % 'Object.values(r).flat()'}",
        f"const r = await run('a', {{ schema: listOf('x', {THIRTY}) }}); for (const k in r) {FAN_OUT % 'r[k]'}",
        f"const r = await run('a', {{ schema: listOf('x', {THIRTY}) }}); "
        + FAN_OUT % "JSON.parse(JSON.stringify(r)).x",
        *(
            f"const r = await run('a', {{ schema: listOf('all', {{ minItems: 1, maxItems: 1 }}, listOf('{name}', "
            f"{THIRTY})) }}); {FAN_OUT % f'r.all[0].{name}'}"
            for name in ("dependencies", "deps", "requires", "errors")
        ),
        *(
            f"const schema = {{ type: 'object', properties: {{ {name}: {{ type: 'integer', minimum: 30, maximum: 40 }} }} }}"  # noqa: E501
            f"; const r = await run('a', {{ schema }}); {FAN_OUT % f'Array(r.{name}).fill(0)'}"
            for name in ("pipelineCount", "orders", "failedJobs", "number", "rankings", "passing")
        ),
    ],
)
def test_no_name_or_way_of_reading_hides_a_list(script, counts, body):
    workflow = script(body)
    assert 31 <= counts(workflow).min() <= counts(workflow).max() <= 41


@pytest.mark.parametrize(
    "loop",
    [
        "for (let i = 0; i < 6; i++) { await pipeline(FOUND, i => run('fix')) }",
        "for (let i = 0; i < 6; i++) { const breakdown = FOUND; await pipeline(breakdown, () => run('fix')) }",
        "for (let i = 0; i < 6; i += 1) { for (const x of FOUND) { await run('fix'); if (!x) break } }",
        "for (let i = 0; i < 6; i++) { switch (i) { case 9: break }; await pipeline(FOUND, () => run('fix')) }",
        "for (let i = 6; i > 0; i--) await pipeline(FOUND, () => run('fix'))",
        "let n = 0; while (n < 6) { await pipeline(FOUND, () => run('fix')); n = n + 1 }",
        "for (let i = 0; i < 6; i++) { const all = FOUND; if (!all) break; await pipeline(all, () => run('fix')) }",
    ],
)
def test_a_loop_that_empty_lists_do_not_end_finds_as_much_each_round(script, counts, loop):
    body = loop.replace("FOUND", "(await run('review', { schema: listOf('issues') })).issues")
    assert set(counts(script(body, {"issues": 10}))) == {6 + 60}


def test_tasks_that_wait_for_each_other_all_run(script, counts):
    body = """
    const task = { type: 'object', properties: { id: { type: 'string' }, after: listOf('x').properties.x } }
    let { tasks } = await run('plan', { schema: listOf('tasks', {}, task) })
    const done = new Set()
    while (tasks.length) {
      const ready = tasks.filter(one => one.after.every(id => done.has(id)))
      if (!ready.length) break
      await pipeline(ready, () => run('build'))
      for (const one of ready) done.add(one.id)
      tasks = tasks.filter(one => !done.has(one.id))
    }"""
    assert set(counts(script(body, {"tasks": 8}))) == {9}


def test_args_as_json_text_are_decoded(script, counts):
    assert set(counts(script(FAN_OUT % "[...args]", args='["a.ts", "b.ts"]'))) == {2}


@pytest.mark.parametrize(
    "body",
    [
        FAN_OUT % "[...args.files]",
        FAN_OUT % "Array.from(args.files)",
        "for (const file of args.files) await run('work')",
        "for (let i = 0; i < args.files.length; i += 5) await run('work')",
    ],
)
def test_text_that_is_taken_for_a_list_is_pointed_out(script, body):
    [notice] = script(body, args={"files": "a.ts, b.ts"}).notices
    assert (notice.code, notice.facts) == ("text_arg_as_list", {"key": "args.files"})


def test_text_that_is_split_is_not(script):
    assert script(FAN_OUT % "args.files.split(',')", args={"files": "a.ts, b.ts"}).notices == ()
