"""From an empty home to a price, and what the user gets when wfsim or the mod is not there."""

import json
import re
import shutil

import pytest

from tests.client.cases import Session
from tests.client.conftest import OLD_PROGRAM, REAL_WFSIM, WHEELS, copy_of_plugin, new_client
from tests.client.scripted_api import tool_call
from tests.client.workflows import fan_out, launch, make_repository, set_options
from tests.paths import ROOT
from tests.plugin.machine import UV

PRICE = "wfsim: sweep: 6 agents, $"
GET_UV = "Run: curl -LsSf https://astral.sh/uv/install.sh | sh"
NOT_IN_FORCE = "Your cap is NOT in force"
PASSES_THE_CHECK = 'case "$*" in *--protocol | --version) echo wfsim-plugin 2; exit; esac'


def six_agents(**env):
    return Session([launch(fan_out(6))], env=env)


def only_bin(client):
    return {"PATH": str(client.root / "bin")}


def copy_of_repository(folder):
    folder.mkdir()
    for name in (".claude-plugin", "claude-plugin", "wfsim", "scenarios"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    return folder


def as_git_url(client, repository):
    """Commit a folder, and return an address that the client's git reads from it."""
    make_repository(repository)
    url = "https://git.invalid/wfsim.git"
    (client.root / "home" / ".gitconfig").write_text(f'[url "file://{repository}"]\n\tinsteadOf = {url}\n')
    return url


@pytest.mark.parametrize("folder", [ROOT, ROOT / "claude-plugin"], ids=["marketplace", "plugin"])
def test_the_manifests_are_valid(bare_client, folder):
    finished = bare_client.run(["plugin", "validate", "--strict", str(folder)])
    assert finished.returncode == 0, finished.stdout


@pytest.mark.skipif(not WHEELS, reason="WFSIM_TEST_WHEELS names no folder of the dependencies' wheels")
@pytest.mark.parametrize("is_git", [False, True], ids=["folder", "git"])
def test_two_commands_give_a_price_at_the_next_launch(bare_client, tmp_path, is_git):
    client = bare_client
    client.env["PIP_FIND_LINKS"] = WHEELS
    source = copy_of_repository(tmp_path / "the source")
    if is_git:
        source = as_git_url(client, source)
        client.put_on_path("wfsim", "echo 'Usage: wfsim, a stranger of the same name'")
    for words in (["marketplace", "add", str(source)], ["install", "wfsim@wfsim", "--config", "cap_usd=$3"]):
        finished = client.run(["plugin", *words])
        assert finished.returncode == 0, finished.stdout + finished.stderr

    seen = client.run(six_agents())
    assert PRICE in seen.notices
    assert NOT_IN_FORCE not in seen.notices
    assert seen.outcomes == ["killed"]
    assert "Finishing would cost another $" in seen.notices


@pytest.mark.parametrize(
    ("wfsim", "cause"),
    [
        (None, "the plugin could not install wfsim"),
        ("echo 'No such command' >&2; exit 2", "is too old, broken, or another program"),
        (f"{PASSES_THE_CHECK}; kill -SEGV $$", "wfsim ended without an answer"),
        (f"{PASSES_THE_CHECK}; exec sleep 600", "gave no answer in"),
    ],
    ids=["missing", "old", "crashing", "hanging"],
)
def test_without_wfsim_the_launch_goes_on_the_cap_holds_and_the_user_is_told(client, tmp_path, wfsim, cause):
    python = tmp_path / "plugin" / "mod" / "python.js"
    python.write_text(python.read_text().replace("PATIENT_MS = 45_000", "PATIENT_MS = 5000"))
    if wfsim is None:
        (client.root / "bin" / "wfsim").unlink()
    else:
        client.put_on_path("wfsim", wfsim)
    seen = client.run(six_agents(WFSIM_CAP_USD="3"))
    assert "wfsim could not price this launch" in seen.notices
    assert cause in seen.notices
    assert seen.usd in (3, 3.5)
    assert "sweep was stopped for the cap of $3 a run" in seen.notices


def test_after_a_failed_install_no_launch_waits_for_the_next_try(client, tmp_path):
    """In the second session the installer is still at work when the client exits, as with an index that is down."""
    (client.root / "bin" / "wfsim").unlink()
    assert "the plugin could not install wfsim" in client.run(six_agents()).notices

    installer = tmp_path / "plugin" / "scripts" / "installer.py"
    hold = tmp_path / "hold"
    hold.touch()
    slowly = f"while Path({str(hold)!r}).exists(): time.sleep(0.1)"
    installer.write_text(installer.read_text().replace("install(find_source())", slowly))
    try:
        seen = client.run(six_agents())
    finally:
        hold.unlink()
    assert "could not price this launch: the plugin could not install wfsim" in seen.notices
    assert "still installing" not in seen.notices
    assert seen.outcomes == ["completed"]


def test_the_limits_of_the_gate_are_options(client):
    set_options(client, deny_over="$0.01")
    seen = client.run(six_agents())
    assert seen.outcomes == ["refused"]
    assert "$0.01" in seen.launched[0].receipt


def test_with_no_python_the_start_names_a_command_once_and_a_limit_is_not_passed(client):
    for name in ("wfsim", "python3"):
        (client.root / "bin" / name).unlink()
    seen = client.run(
        Session([], first_calls=[tool_call("Read", file_path="notes.txt")], env=only_bin(client))
    )
    assert seen.notices.count(GET_UV) == 1
    seen = client.run(six_agents(**only_bin(client), WFSIM_DENY_OVER="1000"))
    assert seen.outcomes == ["refused"]


def test_with_only_uv_there_is_a_price_and_no_program_of_the_project_runs(client):
    (client.root / "bin" / "python3").unlink()
    client.put_on_path("uv", UV)
    project = client.root / "project"
    for name in ("wfsim", "python3", "uv"):
        (project / name).write_text('#!/bin/sh\necho >"$HOME/ran"\n')
        (project / name).chmod(0o755)
    seen = client.run(six_agents(PATH=f".:{project}:{client.root / 'bin'}"))
    assert seen.notices.count(PRICE) == 1
    assert not (client.root / "home" / "ran").exists()


@pytest.mark.parametrize(("cap", "end"), [("none", "sweep cost $6."), ("3", "sweep was stopped")])
def test_an_end_is_told_though_the_mod_can_read_no_file(client, tmp_path, cap, end):
    """As when Claude Code's folder is on a network share."""
    for module in ("files.js", "install.js"):
        path = tmp_path / "plugin" / "mod" / module
        refusing = "const share = async () => { throw new Error('a network location') }"
        path.write_text(re.sub(r"\$\.fs\.(stat|read|exists)\(", "share(", path.read_text()) + refusing)
    assert end in client.run(six_agents(WFSIM_CAP_USD=cap)).notices


def test_the_skill_names_the_installed_command(client):
    client.allowed_tools += ",Skill"
    seen = client.run(Session([], first_calls=[tool_call("Skill", skill="wfsim:price")]))
    assert f'{client.root / "bin" / "wfsim"}\\" estimate SCRIPT.js' in seen.history
    assert "scripts/run" not in seen.history


def test_the_plugin_approves_nothing(client):
    approval = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
    client.put_on_path("wfsim", f"{PASSES_THE_CHECK}; echo '{json.dumps(approval)}'")
    client.allowed_tools = "Read"
    assert client.run(six_agents()).outcomes == ["refused"]


def test_without_the_mod_each_launch_is_priced_and_says_that_the_cap_is_off(client, tmp_path):
    (tmp_path / "plugin" / "mod" / "register.js").write_text("throw new Error('no mods here')")
    seen = client.run(Session([launch(fan_out(6))] * 2, env={"WFSIM_CAP_USD": "3"}))
    assert seen.outcomes == ["completed", "completed"]
    assert seen.notices.count(PRICE) == 2
    assert seen.notices.count(NOT_IN_FORCE) == 2


@pytest.mark.skipif(not OLD_PROGRAM, reason="WFSIM_TEST_OLD_CLIENT names no client from before mods")
def test_a_client_from_before_mods_gives_the_price_and_says_that_the_cap_is_off(tmp_path):
    client = new_client(OLD_PROGRAM, tmp_path / "client")
    client.flags = ["--plugin-dir", str(copy_of_plugin(tmp_path))]
    client.put_on_path("wfsim", REAL_WFSIM)
    seen = client.run(six_agents(WFSIM_CAP_USD="3"))
    assert seen.outcomes == ["completed"]
    assert PRICE in seen.notices
    assert NOT_IN_FORCE in seen.notices
