"""Real files size a script's lists, and the agents that get them."""

import shutil

import pytest

import wfsim
from tests.workflows import forecast

META = "export const meta = { name: 'job', description: 'A job' }\n"
LISTING = """
const schema = { type: 'object', properties: { files: { type: 'array', items: { type: 'string' }, BOUND } } }
const found = await agent('PROMPT', { label: 'list', schema })
await parallel(found.files.map(file => () => agent(`Review ${file}`, { label: `review:${file}` })))
"""
HANDING_OUT = (
    "await parallel(FILES.map(file => () => agent(`Review ${file}. See big.md.`, { label: 'review' })))"
)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Forty TypeScript files of 5,000 tokens in src, three ignored ones, and a document of 100,000 tokens."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src" / "gen").mkdir(parents=True)
    (tmp_path / ".gitignore").write_text("gen/\n")
    (tmp_path / "big.md").write_text("x" * 400_000)
    ignored = ["gen/a", "gen/b", "gen/c"] if shutil.which("git") else []
    for name in [*map(str, range(40)), *ignored]:
        (tmp_path / "src" / f"{name}.ts").write_text("x" * 20_000)


def script(body, values=None, **more):
    return wfsim.load_script((META + body).encode(), "job.js", values, **more)


def listing(prompt, bound="", values=None):
    return script(LISTING.replace("PROMPT", prompt).replace("BOUND", bound), values)


def length(workflow):
    [size] = workflow.sizes
    return size.quantity.low, size.quantity.high


def item_tokens(workflow):
    given = {stage.name: stage.options.usage.item_tokens for stage in workflow.stages}
    return {name: tokens.low for name, tokens in given.items() if tokens}


@pytest.mark.parametrize(
    "prompt",
    [
        "List every file matching src/**/*.ts",
        "Find all of `./src/*.ts`, except lib/**/*.ts.",
    ],
)
def test_a_listing_agent_finds_the_files_that_its_prompt_names(prompt):
    workflow = listing(prompt)
    estimate = forecast(workflow, 20)
    assert estimate.agents.p50 == 41
    assert not workflow.sizes[0].is_open_ended
    assert estimate.assumptions[0].source.startswith("files matching src/")
    assert item_tokens(workflow) == {"review": 5000}


def test_a_prompt_that_wants_some_of_them_gets_up_to_all():
    assert length(listing("List every file in src/**/*.ts that imports lodash")) == (4, 40)


def test_a_folder_with_no_files_leaves_the_size_unknown():
    assert listing("List every file matching lib/**/*.ts").sizes[0].is_open_ended


@pytest.mark.parametrize(("most", "files"), [(25, 25), (500, 40)])
def test_the_schema_only_bounds_the_count(most, files):
    assert length(listing("List every file matching src/**/*.ts", f"maxItems: {most}")) == (files, files)


def test_the_user_and_the_script_come_before_the_files():
    assert length(listing("List every file matching src/**/*.ts", values={"files": 70})) == (70, 70)
    assert length(listing("List the top 3 files matching src/**/*.ts"))[1] == 3


def test_a_flag_may_be_a_glob():
    workflow = listing("List the files", values={"files": "glob:src/1*.ts"})
    assert length(workflow) == (11, 11)  # 1, and 10 to 19
    assert item_tokens(workflow) == {"review": 5000}
    assert length(workflow.with_values({"files": "glob:*.md"})) == (1, 1)


def test_files_in_the_script_or_its_args_are_read_and_background_is_not():
    in_script = script(HANDING_OUT.replace("FILES", "['src/1.ts', 'src/2.ts']"))
    in_args = script(HANDING_OUT.replace("FILES", "args.files"), args={"files": ["src/1.ts", "src/gone.ts"]})
    assert item_tokens(in_script) == {"review": 5000}
    assert item_tokens(in_args) == {"review": 2500}


def test_a_lone_agent_reads_all_the_files_that_the_args_give_it():
    files = [f"src/{number}.ts" for number in range(40)]
    workflow = script("await agent(`Review these: ${args.join(', ')}`, { label: 'review' })", args=files)
    [agent] = wfsim.trace(workflow).agents
    assert agent.displayed_tokens > 40 * 5000


def test_workflow_scripts_alone_do_not_size_a_list_of_javascript_files(tmp_path):
    (tmp_path / "job.js").write_text(META)
    assert listing("List every file matching **/*.js").sizes[0].is_open_ended
    (tmp_path / "app.js").write_text("console.log(1)")
    assert not listing("List every file matching **/*.js").sizes[0].is_open_ended
