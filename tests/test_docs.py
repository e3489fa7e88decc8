"""The examples in the README and the manual run, and print what they show.

After a change that is meant to move their output: UPDATE_DOCS=1 pytest tests/test_docs.py
"""

import json
import os
import re
import shlex

import pytest

import wfsim
from tests.paths import DATA, ROOT
from wfsim.cli import COMMANDS
from wfsim.model.settings import Settings, Usage
from wfsim.scenario import language

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def path_of(page):
    return page.relative_to(ROOT).as_posix()


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def code_words_of(name):
    """The words that a page sets as code."""
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", prose_of(ROOT / name)))))


def json_names(value):
    """The keys at every depth of a JSON value, but for those of a warning's facts."""
    if isinstance(value, dict):
        return set(value) | json_names([entry for key, entry in value.items() if key != "facts"])
    if isinstance(value, list):
        return {name for entry in value for name in json_names(entry)}
    return set()


def session(cli, text):
    """The block as it would read with today's output. Where it shows none, or `...`, it stays so."""
    replayed = ""
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        program, *args = shlex.split(command, comments=True)
        if program == "wfsim":
            finished = cli(*(ROOT / word if word.startswith("tests/") else word for word in args))
            assert finished.code == 0 or shown, f"{command}: {finished.err}"
            printed = finished.out if finished.code == 0 else finished.out + finished.err
            if shown.endswith("...\n"):
                shown = "".join(printed.splitlines(keepends=True)[: shown.count("\n") - 1]) + "...\n"
            elif shown:
                shown = printed
        replayed += f"$ {command}\n{shown}"
    return replayed


@pytest.mark.parametrize("page", PAGES, ids=path_of)
def test_examples_run_and_show_real_output(cli, tmp_path, page):
    def run(block):
        kind, text = block.groups()
        if name := re.match(r"(?:#|//) ([\w-]+\.(?:yaml|js))\n", text):
            (tmp_path / name[1]).write_text(text, encoding="utf-8")
        if kind == "yaml" and re.search("^steps:", text, re.MULTILINE):
            assert wfsim.loads(text).stages
        elif kind == "python":
            exec(text, {"__name__": "__main__"})
        elif kind == "console":
            return f"```console\n{session(cli, text)}```"
        return block[0]

    written = page.read_text(encoding="utf-8")
    current = BLOCK.sub(run, written)
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(current, encoding="utf-8")
    else:
        assert written == current


@pytest.mark.parametrize("page", PAGES, ids=path_of)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose_of(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_code_cites_only_pages_that_exist():
    folders = ("wfsim", "tests", "scenarios", "claude-plugin", "benchmarks")
    suffixes = {".py", ".js", ".yaml", ".md", ".html", ".sh"}
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in suffixes]
    texts = [path.read_text(encoding="utf-8") for path in files if not path.is_relative_to(DATA)]
    cited = set(re.findall(r"\bdocs/[\w/-]+\.md", "\n".join(texts)))
    assert [page for page in cited if not (ROOT / page).exists()] == []


def test_the_readme_lists_every_page():
    assert [page for page in map(path_of, PAGES[1:]) if f"({page})" not in read("README.md")] == []


def test_the_reference_has_every_key():
    sections = [Settings, Usage, language.AgentStep, language.PipelineStep, language.RepeatStep]
    keys = {key for section in sections for key in section.key_names().values()}
    documented = code_words_of("docs/reference/scenarios.md") | code_words_of("docs/reference/settings.md")
    assert keys - documented == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_has_every_flag(cli, command):
    flags = set(re.findall(r"(?:^ +(?:-\w, )?| / )(--[\w-]+)", cli(command, "--help").out, re.MULTILINE)) - {
        "--help"
    }
    assert {command, *flags} - code_words_of("docs/reference/commands.md") == set()


RUN = DATA / "records" / "relaunched"
LIMITS = ["cap_usd=50", "max_budget_usd=300", "rate_limit=start", "usage_limit.usd_per_percent=5"]
JSON_COMMANDS = [
    ["estimate", "audit", "--trials", 20, "--set", "files=700", *(f"--set={limit}" for limit in LIMITS)],
    ["compare", "review", "--guidelines", "--trials", 20],
    ["fit", "review", "--budget", 50, "--trials", 20],
    ["learn", 2],
    ["inspect", RUN],
    ["inspect"],
    ["watch", RUN, "--once"],
    ["history"],
    ["history", "--forget"],
]


@pytest.mark.parametrize("words", JSON_COMMANDS, ids=lambda words: words[0])
def test_the_reference_has_every_json_name(cli, words):
    printed = json.loads(cli(*words, "--json").out)
    assert json_names(printed) - code_words_of("docs/reference/output.md") == set()


def test_the_reference_has_every_python_name():
    assert [name for name in dir(wfsim) if f"`wfsim.{name}" not in read("docs/reference/python.md")] == []


def test_ci_calls_the_readme_test_command():
    [command] = [line for line in read("README.md").splitlines() if line.endswith("pytest")]
    assert command in read(".ci/run").splitlines()
