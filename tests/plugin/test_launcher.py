"""The plugin's scripts, which find or install wfsim."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wfsim
from tests.paths import ROOT
from tests.plugin.machine import ECHOING_WFSIM, EVENT, PRICE, UV, Machine
from wfsim.cli.hook import PROTOCOL

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")


@pytest.fixture
def bare_machine(tmp_path, scratch_home):
    return Machine(tmp_path, scratch_home)


@pytest.fixture
def machine(bare_machine):
    bare_machine.add_python()
    return bare_machine


@pytest.fixture(params=["sh", "bash", "pwsh"])
def each_shell(request, machine):
    machine.shell = shutil.which(request.param)
    if not machine.shell:
        pytest.skip(f"{request.param} is not on the PATH")


def test_an_installation_survives_a_kill_two_sessions_and_updates(machine):
    machine.edit("claude-plugin/scripts/finding.py", "SILENT_WHEN_DEAD_S = 10", "SILENT_WHEN_DEAD_S = 4")
    (machine.home / ".config" / "pip").mkdir(parents=True)
    (machine.home / ".config" / "pip" / "pip.conf").write_text("[install]\nuser = true\n")
    (machine.home / "kill-the-installer").touch()
    assert "the install was cut short" in machine.new_session()

    sessions = [machine.start("install"), machine.start("install")]
    assert machine.launch() == PRICE
    terminal_command = machine.data / "bin" / "wfsim"
    assert [session.communicate() for session in sessions] == [("", "")] * 2
    assert str(terminal_command) in machine.new_session()
    assert machine.new_session() == ""
    [environment] = machine.data.glob("env-*")

    machine.edit("wfsim/cli.py", "first", "second")
    machine.publish("genai_prices", "2.0")
    assert machine.launch() == PRICE  # the code stays with the mod that it came with
    machine.update()
    assert machine.launch() == {"systemMessage": "second 2.0 hook"}
    assert list(machine.data.glob("env-*")) == [environment]

    machine.edit("wfsim/cli.py", "second", "third")
    shutil.rmtree(machine.index)
    machine.update()
    assert machine.new_session() == ""
    assert b"third 2.0 history a b" in subprocess.check_output([terminal_command, "history", "a b"], env={})


def test_of_sessions_that_all_find_a_dead_installer_only_one_takes_over(machine, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "claude-plugin" / "scripts")
    monkeypatch.setattr("finding.data_folder", lambda: machine.data)
    finding = sys.modules["finding"]
    (machine.data / "installing").touch()
    all_have_looked = threading.Barrier(3)

    def finds_it_dead(touched_s):
        all_have_looked.wait()
        return False

    monkeypatch.setattr(finding, "is_recent", finds_it_dead)
    with ThreadPoolExecutor(3) as sessions:
        claims = [sessions.submit(finding.claim_the_install) for _ in range(3)]
    assert sorted(claim.result() for claim in claims) == [False, False, True]


def test_a_part_with_no_wheel_is_named_and_tried_again_and_the_rest_works(machine):
    next(machine.index.glob("engine-*")).unlink()
    assert machine.new_session().startswith("it needs engine>=1, but it has no wheel for this machine")
    assert b"first 1.0 history" in subprocess.check_output([machine.data / "bin" / "wfsim", "history"])
    machine.publish("engine", "1.0")
    assert machine.new_session().startswith("wfsim is installed")
    assert list(machine.data.glob("env-*/lib/*/site-packages/engine.py"))


def test_a_wfsim_on_the_path_is_used_and_gets_the_limits_as_they_were_typed(machine):
    machine.put_on_path("wfsim", ECHOING_WFSIM)
    answer = machine.launch(CLAUDE_PLUGIN_OPTION_ASK_OVER="$50; exit", CLAUDE_PLUGIN_OPTION_DENY_OVER="")
    assert answer == {"systemMessage": "hook --ask-over=$50; exit"}
    assert not list(machine.data.glob("env-*"))


def test_a_limit_s_variable_beats_its_option(machine):
    machine.put_on_path("wfsim", ECHOING_WFSIM)
    options = {"CLAUDE_PLUGIN_OPTION_ASK_OVER": "1", "CLAUDE_PLUGIN_OPTION_DENY_OVER": "2"}
    answer = machine.launch(**options, WFSIM_ASK_OVER="none", WFSIM_DENY_OVER="7")
    assert answer == {"systemMessage": "hook --deny-over=7"}


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"], ids=["LF", "CRLF"])
def test_the_hook_prices_only_what_no_mod_has(machine, each_shell, line_end):
    for script in filter(Path.is_file, (machine.plugin / "scripts").iterdir()):
        script.write_bytes(script.read_bytes().replace(b"\n", line_end))
    machine.put_on_path("wfsim", f'[ "$1" = hook ] && /bin/cat >"$HOME/event"; {ECHOING_WFSIM}')
    assert machine.launch(WFSIM_CAP_SESSION="this", WFSIM_DENY_OVER="1") is None
    assert not list(machine.data.iterdir())
    assert machine.launch(WFSIM_CAP_SESSION="its parent") == {"systemMessage": "hook"}
    assert json.loads((machine.home / "event").read_bytes()) == EVENT


def test_a_damaged_hook_blocks_no_launch(machine):
    (machine.plugin / "scripts" / "run").write_text("if (")
    assert machine.run_hook().returncode == 1


def test_a_wfsim_on_the_path_that_is_older_than_the_plugin_is_passed_over(machine):
    machine.put_on_path("wfsim", f'[ "$1" = plugin ] && echo {PROTOCOL} || echo wfsim 0.1.9')
    shutil.rmtree(machine.source / "wfsim")
    assert "is older than the plugin, and the plugin could not install wfsim" in machine.new_session()


@pytest.mark.parametrize("name", ["python", "py", "python3.12"])
def test_python_is_found_by_any_of_its_names_and_past_one_that_fails(bare_machine, name):
    bare_machine.put_on_path("python3", "exit 1")
    bare_machine.add_python(name)
    bare_machine.put_on_path("wfsim", ECHOING_WFSIM)
    assert bare_machine.launch() == {"systemMessage": "hook"}


def test_with_only_an_old_python_its_pip_fetches_uv(machine):
    machine.make_python_old()
    assert "astral.sh/uv/install.sh" in machine.new_session()
    machine.publish("uv", "1.0", program=UV)
    assert machine.new_session().startswith("wfsim is installed")
    assert machine.launch() == PRICE


def test_with_nothing_each_message_names_the_next_command(bare_machine):
    machine = bare_machine
    machine.make_python_old()
    assert machine.new_session().endswith("Run: curl -LsSf https://astral.sh/uv/install.sh | sh")
    machine.put_on_path("uv", UV, machine.home / ".local" / "bin")  # where that puts it
    (machine.home / "offline").touch()
    assert machine.new_session().endswith("Run: uv python install")
    (machine.home / "offline").unlink()
    assert machine.launch() == PRICE


def test_the_project_has_no_say_in_what_runs(machine):
    tools = machine.project / ".venv" / "bin"
    for folder in (machine.project, tools):
        for name in ("wfsim", "python3", "uv"):
            machine.put_on_path(name, 'echo >"$HOME/ran"', folder)
    (machine.project / ".python-version").write_text("3.99")
    machine.edit("../bin/python3", "exec", "[ -f .python-version ] || exec")
    machine.put_on_path("wfsim", ECHOING_WFSIM)
    assert machine.launch(PATH=f".::{tools}:{machine.project}:{machine.bin}") == {"systemMessage": "hook"}
    assert not (machine.home / "ran").exists()


def test_a_python_of_the_project_is_passed_over_in_each_shell(machine, each_shell):
    tools = machine.project / ".venv" / "bin"
    machine.put_on_path("python", 'echo >"$HOME/ran"', tools)
    machine.put_on_path("python3", 'echo >"$HOME/ran"', tools)
    machine.put_on_path("wfsim", ECHOING_WFSIM)
    assert machine.launch(PATH=f"{tools}:{machine.bin}") == {"systemMessage": "hook"}
    assert not (machine.home / "ran").exists()


def test_only_one_launch_waits_for_an_index_that_does_not_answer(machine):
    machine.edit("claude-plugin/scripts/environment.py", "--timeout=10", "--timeout=0.5")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/simple"
        down = {"PIP_NO_INDEX": "0", "PIP_FIND_LINKS": "", "PIP_INDEX_URL": address}
        assert "the package index did not answer" in machine.launch(**down)["systemMessage"]
    assert "the package index did not answer" in machine.launch()["systemMessage"]
    machine.wait_for_the_installer()  # which that launch started
    assert machine.launch() == PRICE


def test_only_one_launch_waits_for_a_slow_install(machine):
    machine.edit("claude-plugin/scripts/finding.py", "INSTALL_WAIT_S = 150", "INSTALL_WAIT_S = 0")
    machine.put_on_path("wfsim", f'until [ -f "$HOME/go" ]; do /bin/sleep 0.1; done; {ECHOING_WFSIM}')
    assert "still installing" in machine.launch()["systemMessage"]
    machine.edit("claude-plugin/scripts/finding.py", "INSTALL_WAIT_S = 0", "INSTALL_WAIT_S = 150")
    assert "still installing" in machine.launch()["systemMessage"]
    (machine.home / "go").touch()
    machine.wait_for_the_installer()
    assert machine.launch() == {"systemMessage": "hook"}


@pytest.mark.parametrize("has_python", [True, False])
def test_without_wfsim_only_a_limit_asks_and_a_cap_is_said_to_be_off(machine, each_shell, has_python):
    shutil.rmtree(machine.source / "wfsim")
    if not has_python:
        (machine.bin / "python3").unlink()

    [line] = machine.launch(CLAUDE_PLUGIN_OPTION_DENY_OVER="None", WFSIM_CAP_USD="off").values()
    assert line.startswith("wfsim could not price this launch: ")
    assert "NOT in force" not in line
    limited = machine.launch(WFSIM_DENY_OVER="100", CLAUDE_PLUGIN_OPTION_CAP_USD="5")
    assert "NOT in force" in limited["systemMessage"]
    assert limited["hookSpecificOutput"]["permissionDecision"] == "ask"


def test_the_plugin_keeps_up_with_the_package():
    plugin = ROOT / "claude-plugin"
    manifest = json.loads((plugin / ".claude-plugin" / "plugin.json").read_bytes())
    assert manifest["version"] == wfsim.__version__  # the client updates a plugin only when this changes
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    copied_by_the_installer = {"wfsim": "wfsim", "wfsim.scenarios": "scenarios"}
    assert project["tool"]["setuptools"]["package-dir"] == copied_by_the_installer
