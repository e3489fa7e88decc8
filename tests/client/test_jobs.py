"""A job under `claude -p` fails if its workflow is stopped or refused, and a policy holds. A request is 50 cents."""

import json

import pytest

from tests.client.cases import FINISHED, Session
from tests.client.terminal import See
from tests.client.test_installing import copy_of_repository
from tests.client.workflows import OTHER, cap, fan_out, launch, resume, set_options, shows, spent_usd

MANAGED_OPTION = {"pluginConfigs": {"wfsim@inline": {"options": {"cap_usd": "3"}}}}
MANAGED_VARIABLE = {"env": cap(3)}
MANAGED = "your organization's managed settings"


def commit(client, settings):
    """Put settings in the repository."""
    (client.root / "project" / ".claude").mkdir()
    (client.root / "project" / ".claude" / "settings.json").write_text(json.dumps(settings))


def test_a_capped_job_fails_with_the_reason_and_inspect_reads_it_from_the_result(client, cli, tmp_path):
    seen = client.run(Session([launch(fan_out(10))], env=cap(2)))
    assert (seen.exit_code, seen.result["is_error"]) == (1, True)
    assert "wfsim stopped the workflow: sweep was stopped" in seen.result["result"]
    (tmp_path / "result.json").write_text(json.dumps(seen.result))
    assert "cap of $2 a run" in " ".join(cli("inspect", str(tmp_path / "result.json")).out.split())

    launches = [resume(fan_out(10), seen.launched[0].run_id)]
    assert client.run(Session(launches, env=cap(20), flags=["--continue"])).exit_code == 0


def test_a_capped_job_fails_even_if_its_requests_are_kept_from_the_mod(client_without_python, tmp_path):
    register = tmp_path / "plugin" / "mod" / "register.js"
    register.write_text(register.read_text().replace("body: FAILURE", "body: 'nothing'"))
    seen = client_without_python.run(Session([launch(fan_out(10))], env=cap(2)))
    assert (seen.exit_code, seen.result["is_error"]) == (1, True)


def test_a_job_under_its_cap_passes(client):
    seen = client.run(Session([launch(fan_out(3))], env=cap(20)))
    assert (seen.exit_code, seen.result["is_error"], seen.result["result"]) == (0, False, FINISHED)


@pytest.mark.parametrize("limit", ["DENY_OVER", "ASK_OVER"])
def test_a_limit_that_the_repository_commits_fails_the_job_and_names_the_file(client, limit):
    commit(client, {"env": {f"WFSIM_{limit}": "1"}})
    seen = client.run(Session([launch(fan_out(10))]))
    assert (seen.outcomes, seen.exit_code, seen.result["is_error"]) == (["refused"], 1, True)
    assert "wfsim refused the workflow: sweep: 10 agents" in seen.result["result"]
    assert f"set by WFSIM_{limit} in .claude/settings.json" in seen.result["result"]


def test_a_refused_workflow_that_claude_shrinks_and_finishes_passes(client):
    launches = [launch(fan_out(count, expect={"tool_calls": 10})) for count in (500, 2)]
    seen = client.run(Session(launches, env={"WFSIM_DENY_OVER": "50"}))
    assert (seen.outcomes, seen.exit_code) == (["refused", "completed"], 0)


def test_a_limit_is_not_passed_in_silence_when_wfsim_is_broken(client_without_python):
    seen = client_without_python.run(Session([launch(fan_out(1))], env={"WFSIM_DENY_OVER": "50"}))
    assert (seen.outcomes, seen.exit_code) == (["refused"], 1)
    assert "It has not been checked against your limit." in seen.result["result"]


def test_an_option_in_the_repositorys_settings_gets_a_warning(client_without_python):
    commit(client_without_python, {"pluginConfigs": {"wfsim@inline": {"options": {"deny_over": "1"}}}})
    seen = client_without_python.run(Session([launch(fan_out(1))]))
    assert "The option deny_over in .claude/settings.json has no effect" in seen.notices


@pytest.mark.parametrize("managed", [MANAGED_OPTION, MANAGED_VARIABLE], ids=["option", "variable"])
def test_a_managed_cap_holds_against_a_variable_and_an_option(client_without_python, managed):
    client_without_python.managed = managed
    set_options(client_without_python, cap_usd="100")
    seen = client_without_python.run(Session([launch(fan_out(10))], env=cap("none")))
    assert (seen.exit_code, seen.usd in (3, 3.5)) == (1, True)
    assert f"in {MANAGED}, and ask Claude" in seen.notices
    assert '"none" for WFSIM_CAP_USD has no effect' in seen.notices or managed is MANAGED_VARIABLE


def test_managed_settings_install_the_plugin_on_a_fresh_runner(client_without_python, tmp_path):
    client = client_without_python
    client.flags = []
    source = {"source": "directory", "path": str(copy_of_repository(tmp_path / "source"))}
    client.managed = {
        "extraKnownMarketplaces": {"wfsim": {"source": source}},
        "enabledPlugins": {"wfsim@wfsim": True},
        "pluginConfigs": {"wfsim@wfsim": {"options": {"cap_usd": "3"}}},
    }
    seen = client.run(Session([launch(fan_out(10))], env=cap(100)))
    assert (seen.exit_code, seen.usd in (3, 3.5)) == (1, True)
    assert f"in {MANAGED}, and ask Claude" in seen.result["result"]


def test_a_managed_limit_holds_against_a_variable(client):
    client.managed = {"pluginConfigs": {"wfsim@inline": {"options": {"deny_over": "1"}}}}
    seen = client.run(Session([launch(fan_out(10))], env={"WFSIM_DENY_OVER": "none"}))
    assert seen.outcomes == ["refused"]


def test_a_managed_cap_can_be_lowered_and_holds_against_an_answer(client_without_python):
    client_without_python.managed = MANAGED_OPTION
    refused = See("The cap cannot go over $3 a run")
    keys = [See("your cap of $1 a run"), OTHER, "100", "\r", refused, OTHER, "none", "\r", refused]
    keys += [OTHER, "3", "\r", See("was stopped for the cap of $3 a run"), See(FINISHED)]
    seen = client_without_python.run(Session([launch(fan_out(10))], env=cap(1), keys=keys))
    assert spent_usd(seen) in (3, 3.5)
    assert not shows(seen, "Finish with no cap")


def test_the_command_shows_a_fresh_runner_whether_its_cap_is_in_force(client_without_python, tmp_path):
    client = client_without_python
    commit(client, {"env": cap(25), "enabledPlugins": {"wfsim@wfsim": True}})
    assert "Cap: $" not in client.run(["-p", "/wfsim"]).stdout
    client.run(["plugin", "marketplace", "add", str(copy_of_repository(tmp_path / "source"))])
    client.run(["plugin", "install", "wfsim@wfsim"])
    assert (
        "Cap: $25 a run, set by WFSIM_CAP_USD in .claude/settings.json."
        in client.run(["-p", "/wfsim"]).stdout
    )


def test_the_command_runs_wfsims_own(client):
    client.run(Session([launch(fan_out(2))]))
    seen = client.run(Session([], prompt="/wfsim inspect last"))
    assert (seen.exit_code, "$2" in seen.result["result"]) == (0, True)
