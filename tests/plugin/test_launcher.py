"""The plugin's scripts, which find or install wfsim, on a tiny stand-in for its source."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

import wfsim
from tests.paths import ROOT
from wfsim.cli.plugin import PROTOCOL

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")

STAND_IN = f"""
import json, os, pathlib, sys

def main():
    trap = pathlib.Path.home() / "kill-the-installer"
    if sys.argv[1] == "prices" and trap.exists():
        trap.unlink()
        os.kill(os.getppid(), 9)
    elif sys.argv[1] == "plugin":
        print({PROTOCOL!r})
    else:
        print(json.dumps({{"systemMessage": "first " + " ".join(sys.argv[1:])}}))
"""


class Machine:
    """A home, a PATH with Python and little else, and a checkout that has the plugin."""

    def __init__(self, folder, home):
        self.home = home
        self.data = home / ".claude" / "plugins" / "data" / "wfsim-wfsim"
        self.source = folder / "source"
        self.bin = folder / "bin"
        self.bin.mkdir()
        (self.bin / "python3").symlink_to(sys.executable)
        (self.bin / "dirname").symlink_to(shutil.which("dirname"))
        shutil.copytree(ROOT / "claude-plugin" / "scripts", self.source / "claude-plugin" / "scripts")
        shutil.copytree(
            ROOT / "claude-plugin" / ".claude-plugin", self.source / "claude-plugin" / ".claude-plugin"
        )
        (self.source / "wfsim" / "plugin").mkdir(parents=True)
        (self.source / "scenarios").mkdir()
        (self.source / "wfsim" / "cli.py").write_text(STAND_IN)
        (self.source / "pyproject.toml").write_text("[project]\ndependencies = []\n")

    def put_on_path(self, shell_script):
        (self.bin / "wfsim").write_text(f"#!/bin/sh\n{shell_script}\n")
        (self.bin / "wfsim").chmod(0o755)

    def start(self, *command, **variables):
        env = {"PATH": str(self.bin), "HOME": str(self.home), "PIP_NO_INDEX": "1", **variables}
        scripts = self.source / "claude-plugin" / "scripts"
        return subprocess.Popen(command, cwd=scripts, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def new_session(self):
        """Do what a session's start does in the background."""
        return self.start(sys.executable, "installer.py", "--new-session")

    def launch(self, **variables):
        hook = self.start("/bin/sh", "./run", "launch", **variables)
        printed, _ = hook.communicate(b'{"session_id": "this"}')
        assert hook.returncode == 0
        return json.loads(printed)


@pytest.fixture
def machine(tmp_path, scratch_home):
    return Machine(tmp_path, scratch_home)


def test_an_installation_survives_a_kill_two_sessions_and_an_update(machine):
    (machine.home / "kill-the-installer").touch()
    assert machine.new_session().wait() == -9
    assert not (machine.data / "installed.json").exists()

    sessions = [machine.new_session(), machine.new_session()]
    assert machine.launch() == {"systemMessage": "first hook"}
    assert [session.wait() for session in sessions] == [0, 0]
    [environment] = machine.data.glob("env-*")

    (machine.source / "wfsim" / "cli.py").write_text(STAND_IN.replace("first", "second"))
    machine.new_session().wait()
    assert machine.launch() == {"systemMessage": "second hook"}
    assert list(machine.data.glob("env-*")) == [environment]

    shutil.rmtree(machine.source / "wfsim")
    machine.new_session().wait()
    assert machine.launch() == {"systemMessage": "second hook"}


def test_a_wfsim_on_the_path_is_used_and_gets_the_limits_as_they_were_typed(machine):
    machine.put_on_path(f'[ "$1" = plugin ] && echo {PROTOCOL} || echo "{{\\"systemMessage\\": \\"$*\\"}}"')
    machine.new_session().wait()
    answer = machine.launch(CLAUDE_PLUGIN_OPTION_ASK_OVER="$50; exit", CLAUDE_PLUGIN_OPTION_DENY_OVER="")
    assert answer == {"systemMessage": "hook --ask-over=$50; exit"}
    assert not list(machine.data.glob("env-*"))


def test_a_wfsim_on_the_path_that_is_older_than_the_plugin_is_passed_over(machine):
    machine.put_on_path(f'[ "$1" = plugin ] && echo {PROTOCOL} || echo wfsim 0.1.9')
    machine.new_session().wait()
    assert machine.launch() == {"systemMessage": "first hook"}


@pytest.mark.parametrize("has_python", [True, False])
def test_without_wfsim_only_a_limit_asks_and_only_a_running_mod_vouches_for_the_cap(machine, has_python):
    shutil.rmtree(machine.source / "wfsim")
    if not has_python:
        (machine.bin / "python3").unlink()
    capped = {"WFSIM_CAP_USD": "5", "CLAUDE_CODE_SESSION_ID": "this"}

    [line] = machine.launch(**capped, WFSIM_CAP_SESSION="this").values()
    assert line.startswith("wfsim could not price this launch: ")
    assert "NOT in force" not in line
    assert "NOT in force" in machine.launch(**capped)["systemMessage"]
    assert "NOT in force" in machine.launch(**capped, WFSIM_CAP_SESSION="its parent")["systemMessage"]
    limited = machine.launch(CLAUDE_PLUGIN_OPTION_DENY_OVER="100")
    assert limited["hookSpecificOutput"]["permissionDecision"] == "ask"


def test_the_plugin_keeps_up_with_the_package():
    plugin = ROOT / "claude-plugin"
    manifest = json.loads((plugin / ".claude-plugin" / "plugin.json").read_bytes())
    assert manifest["version"] == wfsim.__version__  # the client updates a plugin only when this changes
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    copied_by_the_installer = {"wfsim": "wfsim", "wfsim.scenarios": "scenarios"}
    assert project["tool"]["setuptools"]["package-dir"] == copied_by_the_installer
