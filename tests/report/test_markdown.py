"""`--markdown`, as a renderer of GitHub's Markdown shows it."""

import json
import re

import pytest
from markdown_it import MarkdownIt

FEW = ("--trials", 16)
NAMES = [
    "a|b \\| c",
    "`code` and ``` fence",
    "<img src=x onerror=alert(1)> &amp; <!--",
    "@octocat fixes #12 and GH-3 :tada:",
    "[link](https://example.com) ![](x) www.example.com a@example.com",
    "one\n\n# two\n- three",
    "**bold** _it_ ~~gone~~ $x$ \\",
    "1. first",
]
LINKED_BY_GITHUB = re.compile(r"@\w|#\d|GH-\d|https?:|www\.|:\w+:")
STRUCTURE = {"text", "code_inline", "strong_open", "strong_close"}


def parsed(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)


def inlines(markdown):
    """Return the parts of each paragraph and cell."""
    return [token.children for token in parsed(markdown) if token.type == "inline"]


def shown(parts):
    return "".join(part.content for part in parts)


def assert_only_text(markdown):
    kinds = {token.type.removesuffix("_open").removesuffix("_close") for token in parsed(markdown)}
    assert kinds <= {
        "paragraph",
        "inline",
        "bullet_list",
        "list_item",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    for parts in inlines(markdown):
        assert {part.type for part in parts} <= STRUCTURE
        assert not any(LINKED_BY_GITHUB.search(part.content) for part in parts if part.type == "text")


def scenario(folder, file, name, count=2):
    (folder / file).write_text(json.dumps({"name": name, "steps": [{"agent": "a", "count": count}]}))
    return file


def test_an_estimate_is_a_headline_two_tables_and_a_list(cli):
    markdown = cli("estimate", "review", "--markdown", *FEW).out
    assert markdown.startswith("**review, 30 files: about $")
    assert sum(token.type == "table_open" for token in parsed(markdown)) == 2
    assert "| review | review | opus-5-6 | 30 | $" in markdown
    assert re.search(r"^- \*\*Next:\*\* .* `--set review.model=sonnet`$", markdown, re.MULTILINE)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("flags", [[], ["--verbose"]])
def test_a_name_stays_text_in_an_estimate(cli, tmp_path, name, flags):
    script = f"""export const meta = {{ name: {json.dumps(name)}, description: 'd' }}
    await agent('Check', {{ label: 'check', model: {json.dumps(name)}, agentType: {json.dumps(name)} }})"""
    (tmp_path / "job.js").write_text(script)
    finished = cli("estimate", "job.js", "--markdown", *flags, *FEW)
    assert_only_text(finished.out)
    assert shown(inlines(finished.out)[0]).startswith(" ".join(name.split())[:35])


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_a_comparison(cli, tmp_path, name):
    files = [scenario(tmp_path, "one.yaml", name), scenario(tmp_path, "two.yaml", "plain", count=9)]
    markdown = cli("compare", *files, "--markdown", *FEW).out
    assert_only_text(markdown)
    cells = [shown(parts) for parts in inlines(markdown)]
    row = cells.index(" ".join(name.split()))
    assert cells[row + 1].startswith("$")
    assert cells[row + 5] == "plain"


def test_guidelines_that_cannot_fit_keep_the_table_whole(cli):
    markdown = cli("compare", "audit", "--set", "files=12", "--guidelines", "--markdown", *FEW).out
    rows = [line for line in markdown.splitlines() if line.startswith("|")]
    assert "cannot fit" in markdown
    assert {row.count("|") for row in rows} == {8}


def test_json_and_markdown_are_refused_together(cli):
    finished = cli("estimate", "review", "--markdown", "--json")
    assert (finished.code, finished.out) == (2, "")
