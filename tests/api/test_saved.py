"""A docstring that says `observed` marks what Claude Code 2.1.358 did."""

import pytest

import wfsim
from tests.machine import put, script
from wfsim.api.sources import find_saved, find_saved_as_typed


def save(folder, file_name, meta="{ name: 'audit', description: 'd' }", head=""):
    path = folder / ".claude/workflows" / file_name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"{head}export const meta = {meta}\nconst other = {{ name: 'other' }}\n", encoding="utf-8"
    )
    return path


def test_the_nearest_saved_workflow_wins(machine):
    inner = machine.project / "src"
    save(machine.project.parent, "audit.js")
    assert find_saved("audit", inner) is None
    for folder in (machine.home, machine.project, inner):
        nearest = save(folder, "audit.js")
        assert find_saved("audit", inner) == find_saved_as_typed("/audit", inner) == nearest


def test_a_saved_workflow_goes_by_its_meta_name(machine):
    """Observed."""
    misnamed = save(machine.project, "audit.js", "{ name: 'older' }")
    named = save(machine.home, "v2.js")
    assert find_saved("audit", machine.project) == find_saved_as_typed("v2", machine.project) == named
    assert find_saved("v2", machine.project) is find_saved("/audit", machine.project) is None
    assert find_saved("AUDIT", machine.project) is None
    assert find_saved("older", machine.project) == misnamed
    assert find_saved("other", machine.project) is None


@pytest.mark.parametrize(
    ("head", "meta"),
    [
        ("\ufeff// name: 'no', it's {\n/* { name: 'no' } */\n", "{name:`audit`}"),
        ("", """{ "description": "name: 'no' } \\" http://x", "name": "audit" }"""),
        ("", "{ phases: [{ name: 'no' }],\r\n  name : 'audit' }"),
    ],
)
def test_meta_as_people_write_it(machine, head, meta):
    path = save(machine.project, "file.js", meta, head)
    assert (find_saved("audit", machine.project), find_saved("no", machine.project)) == (path, None)


@pytest.mark.parametrize("name", ["../outside", "*", "", "a\0b", "x" * 5000], ids=range(5))
def test_a_name_is_never_a_path_or_a_pattern(machine, name):
    save(machine.project, "audit.js")
    save(machine.project, "../outside.js")
    assert find_saved_as_typed(name, machine.project) is None


def test_of_two_files_with_one_name_the_last_wins(machine):
    """Observed."""
    last = save(machine.project, "d2.js")
    save(machine.project, "d1.js")
    assert find_saved("audit", machine.project) == last


@pytest.mark.parametrize("file_name", ["deep/audit.js", "audit.mjs"])
def test_only_js_files_in_the_folder_itself_count(machine, file_name):
    """Observed."""
    save(machine.project, file_name)
    assert find_saved("audit", machine.project) is None


def test_outside_a_repository_the_folders_above_count(machine):
    """Observed."""
    (machine.project / ".git").rmdir()
    above = save(machine.project.parent, "audit.js")
    assert find_saved("audit", machine.project) == above


def test_a_plugins_workflow_goes_by_the_plugin_and_its_meta_name(machine):
    """Observed."""
    folder = machine.install("cost", {"workflows/file.js": "export const meta = { name: 'flow' }"})
    assert find_saved("cost:flow", machine.project) == folder / "workflows/file.js"
    assert find_saved("flow", machine.project) is find_saved("cost:file", machine.project) is None


def test_a_manifest_renames_a_plugin_and_moves_its_workflows(machine):
    """Observed."""
    files = {
        ".claude-plugin/plugin.json": '{"name": "other", "workflows": "./flows"}',
        "flows/f.js": "export const meta = { name: 'f' }",
        "workflows/g.js": "export const meta = { name: 'g' }",
    }
    folder = machine.install("two", files)
    assert find_saved("other:f", machine.project) == folder / "flows/f.js"
    assert find_saved("other:g", machine.project) is find_saved("two:f", machine.project) is None


def test_a_saved_workflow_comes_before_a_bundled_scenario_of_its_name(machine):
    assert len(wfsim.load("review").stages) == 2
    put(machine.project / ".claude/workflows/mine.js", script("await agent('Look')", "review"))
    assert len(wfsim.load("review").stages) == 1
    assert len(wfsim.load("Review").stages) == 1


def test_another_project_s_saved_workflow_has_that_project_s_settings(machine):
    machine.write("project", model="haiku")
    put(machine.root / "other/.claude/settings.json", '{"model": "fable"}')
    text = script("await agent('Look')")
    places = {"other/.claude/workflows": "fable", "other/scripts": "haiku"}
    for folder, family in places.items():
        assert wfsim.load(put(machine.root / folder / "job.js", text)).models[0].family == family
    assert wfsim.load(put(machine.home / ".claude/workflows/job.js", text)).models[0].family == "haiku"
