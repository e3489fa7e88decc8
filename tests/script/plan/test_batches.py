"""An agent is priced for the items that its prompt carries, as in the scenario of the same job."""

import numpy as np
import pytest

import wfsim
from wfsim.model.draws import Draws

PATHS = "const files = Array.from({ length: 60 }, (_, n) => `src/f${n}.ts`)\n"
NAMES = "const files = Array.from({ length: 60 }, (_, n) => `vendor ${n}`)\n"
OBJECTS = "const files = Array.from({ length: 60 }, (_, n) => ({ path: `src/f${n}.ts`, lines: 9 }))\n"
LISTED = "const { files } = await run('list', { schema: listOf('files', { minItems: 60, maxItems: 60 }) })\n"
SLICED = "const batches = [0, 20, 40].map(at => files.slice(at, at + 20))\n"
DEALT = "const batches = [[], [], []]; files.forEach((file, n) => batches[n % 3].push(file))\n"


def review(text):
    return f"await pipeline(batches, batch => agent('Review these: ' + {text}, {{ label: 'review' }}))"


def items(workflow, stage="review"):
    calls = workflow.plan(Draws(0, np.arange(1), workflow.factors), workflow.failures()).calls
    number = [one.name for one in workflow.stages].index(stage)
    return calls.items[calls.stage == number].tolist()


@pytest.mark.parametrize("files", [PATHS, NAMES, LISTED], ids=["paths", "names", "listed"])
@pytest.mark.parametrize("batches", [SLICED, DEALT], ids=["sliced", "dealt"])
@pytest.mark.parametrize(
    "text",
    [
        "batch.join(', ')",
        "batch",
        "JSON.stringify(batch, null, 2)",
        "JSON.stringify({ files: batch })",
        "batch.map((file, n) => `${n + 1}. ${file}`).join('\\n')",
        "['Rules', ...batch, 'Be brief'].join('\\n')",
        "batch.reduce((text, file) => text + ' ' + file, '')",
    ],
)
def test_a_batch_is_seen_however_it_is_made_and_written(script, files, batches, text):
    assert items(script(files + batches + review(text))) == [20, 20, 20]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (OBJECTS + SLICED + review("JSON.stringify(batch)"), [20] * 3),
        (OBJECTS + SLICED + review("batch.map(one => one.path).join()"), [20] * 3),
        (
            PATHS + "while (files.length) await agent('Review ' + files.splice(0, 25), { label: 'review' })",
            [25, 25, 10],
        ),
        (
            PATHS
            + "const batches = ['', '', '']; for (let n = 0; n < 60; n++) batches[n / 25 | 0] += files[n] + ' '\n"
            + review("batch"),
            [25, 25, 10],
        ),
        (
            PATHS
            + "const batches = ['', '']; files.forEach((file, n) => batches[n / 30 | 0] += ' ' + file)\n"
            + review("batch"),
            [30, 30],
        ),
        (PATHS + "await agent('Review each of ' + files, { label: 'review' })", [60 / 20]),
        (PATHS + "const batches = [files.slice(0, 99)]\n" + review("batch"), [60]),
        (
            PATHS
            + "const prompts = [...Array(20).keys()].map(n => 'Review ' + files.slice(3 * n, 3 * n + 3))\n"
            + "await pipeline(prompts, prompt => agent(prompt, { label: 'review' }))",
            [3] * 20,
        ),
    ],
)
def test_other_batches(script, body, expected):
    assert items(script(body)) == expected


@pytest.mark.parametrize(
    "body",
    [
        "await pipeline(['a', 'b', 'c'], x => agent([`Review ${x}`, `See ${x}.ts`].join(' '), { label: 'review' }))",
        "await pipeline(['a', 'b'], x => agent(`Review ${x} by ${['a.md', 'b.md'].map(String)}`, { label: 'review' }))",
        "const lenses = [['Look for races in the locks', 'Look at each retry too'], ['See if the docs are true', "
        "'See if each name is ok']]; await pipeline(lenses, x => agent('Review. ' + x.join(), { label: 'review' }))",
        "await pipeline([1, 2], () => run('find', { schema: listOf('bugs') }), "
        "found => agent('Review ' + found.bugs, { label: 'review' }))",
        LISTED + "await agent('Summarise each of ' + files, { label: 'review' })",
    ],
)
def test_context_is_no_batch(script, body):
    assert set(items(script(body))) == {1}


@pytest.mark.parametrize(
    "folder",
    [
        "file.split('/').slice(0, -1).join('/')",
        "file.substring(0, file.lastIndexOf('/'))",
        "file.split('/')[0]",
    ],
)
def test_grouping_by_folder_loses_no_file(script, folder):
    body = f"""{LISTED}const groups = {{}}
    for (const file of files) (groups[{folder}] ??= []).push(file)
    const batches = Object.values(groups); {review("batch")}"""
    assert sum(items(script(body))) == 60


def twins(script, per_agent):
    body = f"""
    const files = Array.from({{ length: 120 }}, (_, n) => `src/f${{n}}.ts`)
    const batches = []
    for (let at = 0; at < files.length; at += {per_agent}) batches.push(files.slice(at, at + {per_agent}))
    await pipeline(batches,
      batch => agent('Review ' + batch.join(' '), {{ label: 'review' }}),
      review => agent('Verify this review: ' + review, {{ label: 'verify' }}))"""
    scenario = f"""
    steps:
      - pipeline: 120
        per_agent: {per_agent}
        steps: [{{agent: review, role: review}}, {{agent: verify, role: verify, reads: review}}]"""
    return script(body), wfsim.loads(scenario)


def typical(workflow):
    estimate = wfsim.estimate(workflow, trials=300, advice=False)
    return np.array([estimate.usd.p50, estimate.seconds.p50, estimate.agents.p50])


@pytest.mark.parametrize("per_agent", [1, 7, 40])
def test_a_script_and_its_twin_agree(script, per_agent):
    own, twin = twins(script, per_agent)
    assert np.abs(np.log(typical(own) / typical(twin))).max() < np.log(1.2)


@pytest.mark.parametrize("most", [1, 4, 25])
def test_they_agree_when_a_guideline_batches_them(script, most):
    own, twin = (one.resized(most, batched=True) for one in twins(script, 1))
    assert np.abs(np.log(typical(own) / typical(twin))).max() < np.log(1.2)


def finders(per_agent, files=PATHS, prompt="Review these: ", bound="{}"):
    return f"""{files}
    const batches = []
    for (let at = 0; at < files.length; at += {per_agent}) batches.push(files.slice(at, at + {per_agent}))
    const found = await parallel(batches.map(batch => () =>
      agent('{prompt}' + batch.join(' '), {{ label: 'review', schema: listOf('findings', {bound}) }})))
    await pipeline(found.flatMap(one => one?.findings ?? []), one => agent('Verify ' + one, {{ label: 'verify' }}))"""


@pytest.mark.parametrize("per_agent", [1, 7, 40])
def test_they_agree_on_what_batched_finders_start(script, per_agent):
    twin = wfsim.loads(f"""
    steps:
      - pipeline: 60
        per_agent: {per_agent}
        steps: [{{agent: review, role: review, returns: {{findings: 1 to 3}}}}]
      - pipeline: findings
        steps: [{{agent: verify, role: verify}}]""")
    own = script(finders(per_agent), {"findings": "1 to 3"})
    assert np.abs(np.log(typical(own) / typical(twin))).max() < np.log(1.2)


@pytest.mark.parametrize("per_agent", [20, 100])
@pytest.mark.parametrize("files", [PATHS, "const { files } = await run('list', { schema: listOf('files') })"])
def test_a_batch_finds_as_much_as_its_items_would(script, files, per_agent):
    values = {"findings": 2} if files == PATHS else {"findings": 2, "files": 60}
    assert len(items(script(finders(per_agent, files), values), "verify")) == 60 * 2


@pytest.mark.parametrize(
    "limit", [{"bound": "{ maxItems: 25 }"}, {"prompt": "Review. At most 25 findings. "}]
)
def test_a_batch_finds_no_more_than_it_may(script, limit):
    assert len(items(script(finders(20, **limit), {"findings": 2}), "verify")) == 3 * 25


def test_batching_keeps_all_the_work_of_a_job_past_the_agent_cap(script):
    body = """
    const { files } = await run('list', { schema: listOf('files') })
    await pipeline(files, () => run('review'), () => parallel([1, 2, 3].map(() => () => run('vote'))))"""
    workflow = script(body, {"files": 600}).resized(4, batched=True)
    assert (items(workflow), items(workflow, "vote")) == ([150] * 4, [450] * 4)
    assert wfsim.trace(workflow).status == "completed"


def test_guidelines_batch_a_script(script):
    rows = wfsim.compare(twins(script, 1)[0], guidelines=True, trials=50).rows
    [row] = [row for row in rows if row.label == "medium, same work"]
    assert (row.estimate.agents.p50, row.work_share, row.reason) == (8, 1, "30 items to an agent")


def test_a_pilot_is_told_that_only_a_batch_multiplies_a_list(script):
    [batched] = script(finders(20)).yields
    [with_context] = script(finders(20).replace("batch.join(' ')", "files.join(' ')")).yields
    assert (batched.is_per_item, with_context.is_per_item) == (True, False)


def test_a_coarse_script_stays_coarse_with_other_values(script):
    workflow = script(finders(1, "const { files } = await run('list', { schema: listOf('files') })"))
    coarse = workflow.coarse()
    assert coarse.pool.size < workflow.pool.size
    assert coarse.with_values({"files": 3}).pool.size == coarse.pool.size
