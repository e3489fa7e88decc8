"""A docstring that says `observed` marks what Claude Code 2.1.358 did; the rest is its documented order."""

import json

import pytest

import wfsim
from tests.machine import put

EXACT = {
    "requests": 1,
    "prefix_tokens": 0,
    "prompt_tokens": 100_000,
    "output_tokens": 0,
    "tool_result_tokens": 0,
    "first_response": 1,
    "request_time": 1,
}


def typed(*names):
    return [{"agentType": name} for name in names]


def test_each_type_runs_on_the_model_of_its_nearest_definition(machine):
    """Observed."""
    machine.define("cheap", "model: haiku")
    machine.define("dear", "model: fable", file="sub/other-name.md")
    machine.define("same", "model: inherit")
    machine.define("mine", "model: sonnet", folder=machine.home)
    machine.define("cheap", "model: opus", folder=machine.home)
    calls = [*typed("cheap", "dear", "same", "mine"), {"agentType": "cheap", "model": "sonnet"}]
    assert machine.models(*calls) == ["haiku-5-5", "fable-5-2", "opus-5-6", "sonnet-5-6", "sonnet-5-6"]


def test_the_organisations_definition_beats_the_projects(machine):
    machine.define("a", "model: haiku")
    machine.define("a", "model: fable", folder=machine.paths["managed"].parent)
    assert machine.models(*typed("a")) == ["fable-5-2"]


def test_a_definition_beats_the_subagent_model_only_if_it_names_one(machine):
    """Observed."""
    machine.export(CLAUDE_CODE_SUBAGENT_MODEL="claude-opus-5")
    machine.define("none")
    machine.define("same", "model: inherit")
    machine.define("Explore", "model: haiku")
    calls = typed("none", "same", "Explore", "Plan", "statusline-setup", "claude")
    assert machine.models(*calls) == ["opus-5", "opus-5-6", "haiku-5-5", "opus-5-6", "sonnet-5-6", "opus-5"]


def test_the_sessions_own_family_means_the_sessions_model(machine):
    """Observed."""
    machine.write("user", model="claude-opus-4-8")
    machine.define("a", "model: opus")
    assert machine.models(*typed("a")) == ["opus-4-8"]


@pytest.mark.parametrize(
    "text",
    [
        '---\nname: a\ndescription: Use when: x. <example>user: "b"</example>\nmodel: haiku\n---\nA\n',
        "---\r\nname: a\r\ndescription: d\r\nmodel: haiku\r\n---\r\nA\r\n",
        "\ufeff---\nname: a\ndescription: d\nmodel: haiku\n---\nA\n",
        "---\nname: 'a'\ndescription: d\nmodel: \"haiku\" # cheap\n---\nA\n",
        "---\nname: a\ndescription: |\n  model: fable\nmodel: Haiku\n---\nmodel: fable\n",
        "---\nname: a\ndescription: d\nmodel: fable\nmodel: haiku\n---",
        "---\nname: a\ndescription: d\ntools:\n\t- Read\nmodel: haiku\n---\nA\n",
        "---\nname: a\ndescription: d\ntools: *\nmodel: haiku\n---\nA\n---\n",
    ],
    ids=["colons", "crlf", "bom", "quotes", "block", "twice", "tabs", "star"],
)
def test_front_matter_as_people_write_it(machine, text):
    put(machine.project / ".claude/agents/file.md", text)
    assert machine.models(*typed("a")) == ["haiku-5-5"]


@pytest.mark.parametrize(
    "text",
    [
        "\n---\nname: a\ndescription: d\nmodel: haiku\n---\n",
        "---\nname: a\nmodel: haiku\n---\n",
        "---\ndescription: d\nmodel: haiku\n---\n",
        "# Notes on our agents\n",
    ],
    ids=["blank first line", "no description", "no name", "no front matter"],
)
def test_a_file_that_the_client_skips_defines_nothing(machine, text):
    """Observed."""
    put(machine.project / ".claude/agents/a.md", text)
    assert machine.settings().agent_types == {}


def test_junk_in_a_definition_is_passed_over(machine):
    junk = ["model: [haiku]", "effort: 50", "experimental: {cacheTtl: [1h]}", "maxTurns: 0", "tools: {a: b}"]
    machine.define("a", *junk, "isolation: " + "[" * 5000)
    given = machine.settings().agent_types["a"].model_dump(exclude_defaults=True)
    assert set(given) == {"file", "system_prompt_bytes"}


@pytest.mark.parametrize(
    ("written", "tools"),
    [
        ("Read, Grep", ["Read", "Grep"]),
        ('["Read", "Grep"]', ["Read", "Grep"]),
        ("\n  - Read\n  - Bash(git diff:*)", ["Read", "Bash"]),
        ("[]", []),
        ("*", None),
        ("", None),
    ],
)
def test_lists_of_tools(machine, written, tools):
    machine.define("a", f"tools: {written}")
    assert machine.settings().agent_types["a"].tools == tools


def test_linked_folders_are_followed_once(machine):
    shared = machine.define("a", "model: haiku", folder=machine.root / "shared").parent
    (shared / "loop").symlink_to(shared)
    (machine.project / ".claude/agents").mkdir()
    (machine.project / ".claude/agents/team").symlink_to(shared)
    assert machine.models(*typed("a")) == ["haiku-5-5"]


def test_a_plugins_agents_go_by_plugin_subfolder_and_name(machine):
    """Observed."""
    files = {
        "agents/file.md": "---\nname: lean\nmodel: haiku\n---\n",
        "agents/sub/deep.md": "---\nname: deep\nmodel: sonnet\n---\n",
        "agents/bare.md": "Answer.",
    }
    machine.install("cost", files)
    assert set(machine.settings().agent_types) == {"cost:lean", "cost:sub:deep", "cost:bare"}
    assert machine.models(*typed("cost:lean", "cost:sub:deep")) == ["haiku-5-5", "sonnet-5-6"]


def test_a_manifests_agents_replace_the_usual_folder(machine):
    """Observed."""
    manifest = '{"name": "cost", "agents": ["./x/a.md"]}'
    machine.install("cost", {".claude-plugin/plugin.json": manifest, "x/a.md": "A", "agents/b.md": "B"})
    assert set(machine.settings().agent_types) == {"cost:a"}


def test_a_plugin_that_is_off_or_another_projects_gives_nothing(machine):
    machine.install("cost", {"agents/a.md": "A"}, projectPath=str(machine.project))
    assert set(machine.settings().agent_types) == {"cost:a"}
    assert machine.settings(machine.root).agent_types == {}
    machine.write("local", enabledPlugins={"cost@shop": False})
    assert machine.settings().agent_types == {}


def test_a_plugin_from_a_local_marketplace_runs_from_its_source(machine):
    """Observed."""
    machine.install("cost", {"agents/old.md": "A"}, entryDeclarations={"relativeSource": "./cost"})
    put(machine.root / "market/cost/agents/new.md", "A")
    known = {"shop": {"source": {"source": "directory", "path": str(machine.root / "market")}}}
    put(machine.home / ".claude/plugins/known_marketplaces.json", json.dumps(known))
    assert set(machine.settings().agent_types) == {"cost:new"}


def test_a_definitions_effort_gives_way_only_to_the_calls(machine):
    machine.export(CLAUDE_CODE_SUBAGENT_EFFORT="high")
    machine.define("a", "effort: Max")
    workflow = machine.load({"agentType": "a"}, {"agentType": "a", "effort": "low"}, {})
    assert workflow.efforts == ("max", "low", "high")


@pytest.mark.parametrize(
    ("keys", "lifetimes"),
    [
        ({}, ("1h", "5m", "5m")),
        ({"env": {"ENABLE_PROMPT_CACHING_1H": "1"}}, ("1h", "5m", "1h")),
        ({"subagentPromptCacheTtl": "5m"}, ("5m", "5m", "5m")),
    ],
)
def test_a_definitions_cache_lifetime_ranks_between_the_settings(machine, keys, lifetimes):
    """Observed."""
    machine.write("user", **keys)
    machine.define("long", "experimental:", "  cacheTtl: 1h")
    machine.define("short", "experimental: {cacheTtl: 5m}")
    assert machine.load(*typed("long", "short"), {}).cache_ttls == lifetimes


def test_each_stage_pays_for_its_own_lifetime(machine):
    """Opus 5.6 writes at $8 a million for an hour, and at $5 for five minutes."""
    machine.define("long", "experimental: {cacheTtl: 1h}")
    steps = [{"agent": "a", "agent_type": "long", "usage": EXACT}, {"agent": "b", "usage": EXACT}]
    assert [stage.usd.mean for stage in machine.estimate(*steps).stages] == pytest.approx([0.8, 0.5])


def test_only_the_long_lived_stage_outlasts_a_slow_request(machine):
    """Its second request reads 100k tokens at $0.20 a million. The other stage writes them again, at $5."""
    machine.define("long", "experimental: {cacheTtl: 1h}")
    usage = {**EXACT, "requests": 2, "request_time": "10m"}
    steps = [{"agent": "a", "agent_type": "long", "usage": usage}, {"agent": "b", "usage": usage}]
    assert [stage.usd.mean for stage in machine.estimate(*steps).stages] == pytest.approx([0.82, 1.0])


def test_a_definition_that_leaves_things_out_starts_smaller(machine):
    """Observed: with Read alone, tools and system prompt are 4,497 bytes, against 18,346."""
    machine.define("lean", "tools: Read", "omitClaudeMd: true")
    machine.define("wordy", body="x" * 18_000)
    roles = {f"{stage}.role": "review" for stage in "abc"}
    lean, wordy, plain = machine.load(*typed("lean", "wordy"), {}, values=roles).profiles
    assert lean.prefix_tokens / plain.prefix_tokens == pytest.approx(4497 / 18_346, rel=0.03)
    assert lean.prompt_tokens / plain.prompt_tokens == pytest.approx(1 / 3)
    assert wordy.prefix_tokens / plain.prefix_tokens == pytest.approx(2, rel=0.01)
    assert wordy.prompt_tokens == plain.prompt_tokens


def test_max_turns_ends_an_agent(machine):
    """Three requests of 1,000 output tokens, out of ten."""
    machine.define("brief", "maxTurns: 3")
    usage = {**EXACT, "requests": 10, "output_tokens": 1000}
    assert machine.estimate({"agent": "a", "agent_type": "brief", "usage": usage}).tokens.output.mean == 3000


def test_a_definition_gives_a_workflows_agent_no_worktree(machine):
    """Observed on 2.1.358: only the call's own option does."""
    machine.define("apart", "isolation: worktree")
    step = {"agent": "a", "agent_type": "apart", "count": 2, "usage": {**EXACT, "prefix_tokens": 5000}}
    assert machine.estimate(step).tokens.cache_read.mean == 5000


def test_the_report_names_the_file_behind_a_stage(machine):
    path = machine.define("a", "model: haiku", "effort: low")
    machine.define("unused", "model: fable")
    assumptions = wfsim.estimate(machine.load(*typed("a")), trials=1).assumptions
    from_files = [(own.key, own.value, own.source) for own in assumptions if "agent_types" in own.key]
    assert from_files == [
        ("agent_types.a.model", "haiku", str(path)),
        ("agent_types.a.effort", "low", str(path)),
    ]
