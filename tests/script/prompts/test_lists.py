"""The few things that prose may say of a list."""

import pytest

from wfsim.script.prompts.lists import Count, count_in, files_named, is_inventory
from wfsim.script.prompts.roles import briefs_of


def brief(prompt):
    return briefs_of({"list": [prompt]})["list"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Expect 40-60 source files.", Count(40, 60, "40-60 source files")),
        ("There are about 1,200 files in all", Count(1000, 1440, "about 1,200 files")),
        ("Name at least 30 modules", Count(30, 60, "at least 30 modules")),
        ("Give exactly 3 files", Count(3, 3, "exactly 3 files")),
        ("Up to 20 paths", Count(20, 20, "Up to 20 paths", is_bound=True)),
    ],
)
def test_a_range_or_a_qualified_number_before_the_lists_noun_is_a_count(text, expected):
    assert count_in(text, "files") == expected


@pytest.mark.parametrize(
    "text",
    [
        "Look for ISO 27001 violations",
        "Do not return more than 5 findings",
        "The manual's sections are 1–40: a reference to any other is stale",
        "Every problem, with its place, as in lines 110-120",
        "Write 2-3 sentences per finding",
        "CWE-79 problems",
    ],
)
def test_no_other_number_is(text):
    assert count_in(text, "findings") is None


def test_a_description_that_opens_with_a_count_names_its_own_entries():
    assert count_in("30-40 paths", "frontend", is_description=True) == Count(30, 40, "30-40 paths")
    assert count_in("2-3 sentences each", "findings", is_description=True) is None


@pytest.mark.parametrize(
    ("prompt", "name", "expected"),
    [
        ("Scan the codebase for REST handlers", "endpoints", True),
        ("Locate usages of the legacy client", "sites", True),
        ("Which Lambda functions still run on Node 16?", "targets", True),
        ("Fetch all unresolved bugs from Jira", "bugs", True),
        ("Review the change, and report all problems", "findings", False),
        ("Propose names for the product", "names", False),
        ("Fix the bug, and say what you touched", "files", False),
    ],
)
def test_a_lone_list_is_an_inventory_by_its_name_its_agent_or_the_word_every(prompt, name, expected):
    assert is_inventory(brief(prompt), name, "", is_lone=True) is expected


@pytest.mark.parametrize(
    ("prompt", "globs", "is_subset"),
    [
        ("List every file that matches src/**/*.{ts,tsx}.", ["src/**/*.{ts,tsx}"], True),
        ("List the files in `packages/*/lib/*.js`, except dist/**", ["packages/*/lib/*.js"], False),
        ("List **every** file in the routes directory", [], False),
        ("List all *.py files under app", [], False),
        ("List the changed files in src/**", [], True),
        ("List the files. Tests live in test/**.", [], False),
    ],
)
def test_only_a_glob_that_is_spelt_out_names_files(prompt, globs, is_subset):
    assert files_named(brief(prompt), "") == (tuple(globs), is_subset)
