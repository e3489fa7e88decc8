"""What a script finds around it. A docstring that says `observed` marks what Claude Code 2.1.358 did."""

import pytest

import wfsim
from tests.machine import put, script

CHILD = script("await agent('Look', { label: 'child', model: 'haiku' })", "child")
GHOST = "await agent('Look', { label: 'ghost', agentType: 'no-such-type' })"
TREE = "await agent('Fix it', { label: 'tree', isolation: 'worktree' })"


@pytest.fixture
def load(machine):
    return lambda body: wfsim.load(put(machine.project / "elsewhere/job.js", script(body)))


def stages_run(workflow):
    return [agent.stage for agent in wfsim.trace(workflow).agents]


def codes(workflow):
    return [notice.code for notice in workflow.notices]


def test_a_script_path_is_relative_to_the_working_folder(machine, load):
    """Observed."""
    put(machine.project / "tools/last.js", CHILD)
    assert [model.family for model in load("await workflow({ scriptPath: 'tools/last.js' })").models] == [
        "haiku"
    ]


@pytest.mark.parametrize(
    "target", ["{ scriptPath: 'gone.js' }", "{ scriptPath: '.' }", "'file-stem'", "'/child'"]
)
def test_a_workflow_that_the_client_would_not_find_has_no_price(machine, load, target):
    """Observed, for the names."""
    put(machine.project / ".claude/workflows/file-stem.js", CHILD)
    workflow = load(f"await agent('Look', {{ label: 'own' }}); await workflow({target})")
    assert [stage.name for stage in workflow.stages] == ["own"]
    assert "missing_workflow" in codes(workflow)


def test_a_script_calls_a_plugins_workflow(machine, load):
    """Observed."""
    machine.install("cost", {"workflows/file.js": CHILD})
    assert [model.family for model in load("await workflow('cost:child')").models] == ["haiku"]


def test_a_script_for_another_folder_is_priced_with_a_warning(machine, load):
    (machine.project / ".git").rmdir()
    workflow = load(f"await parallel([async () => {GHOST}, async () => {TREE}])").with_values(
        {"model": "haiku"}
    )
    assert stages_run(workflow) == ["ghost", "tree"]
    assert {"unknown_agent_type", "no_repository"} <= set(codes(workflow))


def test_built_in_types_are_known(load):
    assert "unknown_agent_type" not in codes(load("await agent('Look', { agentType: 'Explore' })"))
