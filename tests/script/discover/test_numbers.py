"""Numbers that agents return, and jobs that are cut into very large batches."""

import pytest

COUNT = "{ type: 'object', properties: { count: { type: 'integer' } } }"


def counted(prompt, batch, each="page ${n}"):
    return f"""const {{ count }} = await agent('{prompt}', {{ label: 'size', schema: {COUNT} }})
    const pages = Array.from({{ length: Math.ceil(count / {batch}) }}, (_, n) => n)
    await parallel(pages.map(n => () => agent(`Translate {each}`, {{ label: 'work' }})))"""


def sizes(workflow):
    return [(size.key, size.is_open_ended) for size in workflow.sizes]


@pytest.mark.parametrize("batch", [1, 10, 100, 1000, 5000])
def test_a_count_of_things_is_open_ended_however_it_is_asked_for_or_cut(script, counts, batch):
    body = counted("How many rows need translating?", batch)
    assert sizes(script(body)) == [("count", True)]
    assert counts(script(body, {"count": 3 * batch}), trials=1).tolist() == [1 + 3]


def test_a_planners_own_number_is_not_open_ended(script):
    assert sizes(script(counted("Plan the work", 1))) == [("count", False)]


@pytest.mark.parametrize("batch", [50, 200, 1000])
@pytest.mark.parametrize(
    "going_through",
    [
        "await parallel(batches.map(ids => () => agent(`Translate ${ids}`)))",
        "for (const ids of batches) await agent(`Translate ${ids}`)",
    ],
)
def test_a_list_in_large_batches_is_open_ended(script, counts, batch, going_through):
    body = f"""const {{ ids }} = await agent('Which rows need translating?', {{ schema: listOf('ids') }})
    const batches = []
    for (let at = 0; at < ids.length; at += {batch}) batches.push(ids.slice(at, at + {batch}))
    {going_through}"""
    assert sizes(script(body)) == [("ids", True)]
    assert counts(script(body, {"ids": 2 * batch}), trials=1).tolist() == [1 + 2]


@pytest.mark.parametrize("number", ["+answer", "Number(BigInt(answer))", "parseInt(answer)"])
def test_text_that_is_taken_for_a_number_is_a_count(script, counts, number):
    body = f"const answer = await agent('Count the rows'); await pipeline(Array({number}).fill(1), () => run('work'))"
    assert counts(script(body, {"answer": 7}), trials=1).tolist() == [1 + 7]


@pytest.mark.parametrize(
    "use",
    [
        "BigInt(`0x${fields.name}`)",
        "text.split('.')[3].length",
        "text.split('\\n')[1].trim()",
        "fields.name.split('/')[4].trim()",
        "const [, , , last] = fields.name.split(':'); last.trim()",
        "fields.name.match(/(a)(b)(c)(d)(e)(f)(g)/)[7].length",
        "fields.list[2].trim()",
    ],
)
def test_a_made_up_answer_has_the_parts_that_the_script_counts_on(script, counts, use):
    schema = "{ type: 'object', properties: { name: { type: 'string' }, list: { type: 'array' } } }"
    body = f"const text = await run('a'); const fields = await run('b', {{ schema: {schema} }}); {use}; await run('c')"
    workflow = script(body)
    assert not workflow.notices
    assert set(counts(workflow)) == {3}
