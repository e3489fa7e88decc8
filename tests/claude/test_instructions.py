"""CLAUDE.md, rules and skills in each first context. A token is 2.5 bytes, so 1,000 bytes are 400 tokens."""

import pytest

import wfsim
from tests.machine import put
from wfsim.claude.settings import read_claude_settings

KILOBYTE = "x" * 1000


def counted(machine, cwd=None):
    return read_claude_settings(cwd or machine.project).instructions


def skill(folder, name, *lines):
    put(folder / ".claude/skills" / name / "SKILL.md", "\n".join(["---", *lines, "---", KILOBYTE]))


@pytest.mark.parametrize(
    "name",
    ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/deep/style.md", "../CLAUDE.md"],
)
def test_a_projects_file_counts(machine, name):
    put(machine.project / name, KILOBYTE)
    assert counted(machine) == (400, 0)


def test_the_users_and_the_organisations_files_count_too(machine):
    put(machine.home / ".claude/CLAUDE.md", KILOBYTE)
    put(machine.home / ".claude/rules/a.md", KILOBYTE)
    put(machine.paths["managed"].with_name("CLAUDE.md"), KILOBYTE)
    assert counted(machine) == (1200, 0)


def test_what_waits_until_a_file_is_read_does_not(machine):
    put(machine.project / "sub/CLAUDE.md", KILOBYTE)
    put(machine.project / ".claude/rules/a.md", f"---\npaths:\n  - src/**\n---\n{KILOBYTE}")
    assert counted(machine) == (0, 0)
    assert counted(machine, machine.project / "sub") == (400, 0)


def test_an_import_counts_once_and_not_from_code(machine):
    put(machine.project / "CLAUDE.md", "@a.md @a.md `@b.md` @nowhere @notes".ljust(1000))
    put(machine.project / "a.md", "@CLAUDE.md".ljust(1000))
    put(machine.project / "b.md", KILOBYTE)
    put(machine.project / "notes/c.md", KILOBYTE)
    assert counted(machine) == (800, 0)


def test_an_excluded_file_does_not_count(machine):
    put(machine.project / "CLAUDE.md", KILOBYTE)
    put(machine.project / "CLAUDE.local.md", KILOBYTE)
    machine.write("project", claudeMdExcludes=["**/CLAUDE.local.md"])
    assert counted(machine) == (400, 0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_a_file_counts_however_it_was_saved(machine, encoding):
    (machine.project / "CLAUDE.md").write_bytes(f"é{KILOBYTE}".encode(encoding))
    assert counted(machine).claude_md_tokens == pytest.approx(400, abs=2)


def test_only_the_line_of_a_skill_that_a_model_may_call_counts(machine):
    skill(machine.project, "a", f"description: {'x' * 94}")  # with `- a: ` and a newline, 100 bytes
    skill(machine.home, "b", f"description: {'x' * 94}")
    skill(machine.project, "c", "description: d", "disable-model-invocation: true")
    assert counted(machine) == (0, 80)


def test_each_agent_of_a_script_starts_with_them_but_an_explorer(machine):
    calls = ({}, {"agentType": "Explore"})
    without = machine.load(*calls).profiles
    put(machine.project / "CLAUDE.md", KILOBYTE * 100)
    heavy = machine.load(*calls).profiles
    added = [after.prompt_tokens - before.prompt_tokens for before, after in zip(without, heavy, strict=True)]
    assert added == pytest.approx([40_000, 0], abs=1)
    assert heavy[0].prefix_tokens == without[0].prefix_tokens


def test_a_scenario_and_the_users_usage_are_left_alone(machine):
    exact = {"a.usage.prompt_tokens": 1000, "a.usage.prefix_tokens": 0, "a.usage.requests": 1}

    def written_tokens():
        return wfsim.estimate(machine.load({}, values=exact), trials=8).tokens.cache_write

    before = wfsim.load("audit").profiles, written_tokens()
    put(machine.project / "CLAUDE.md", KILOBYTE * 100)
    assert (wfsim.load("audit").profiles, written_tokens()) == before
