"""A machine for the plugin to install itself on: a home, a PATH, and a tiny stand-in for wfsim's source."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

from tests.paths import ROOT
from wfsim.cli.hook import PROTOCOL

PYTHON = Path(sys.executable).resolve()
POWERSHELL = shutil.which("pwsh")
EVENT = {"session_id": "this", "tool_input": {"script": "'é'\\n %s", "args": {"session_id": "its parent"}}}
STAND_IN = """
import json, os, pathlib, sys
import genai_prices

def main():
    trap = pathlib.Path.home() / "kill-the-installer"
    if sys.argv[1] == "prices" and trap.exists():
        trap.unlink()
        os.kill(os.getppid(), 9)
    print(json.dumps({"systemMessage": " ".join(["first", genai_prices.VERSION, *sys.argv[1:]])}))
"""
PRICE = {"systemMessage": "first 1.0 hook"}
ECHOING_WFSIM = f'[ "$1" = plugin ] && echo {PROTOCOL} || echo "{{\\"systemMessage\\": \\"$*\\"}}"'


UV = f"""
[ -f "$HOME/offline" ] && exit 2
for last; do :; done
case $1 in
  run) while [ "$1" != python ]; do shift; done; shift; exec {shlex.quote(str(PYTHON))} "$@" ;;
  venv) exec {shlex.quote(str(PYTHON))} -m venv --without-pip "$last" ;;
  pip) python=$5; shift 5; exec {shlex.quote(sys.executable)} -m pip --python "$python" install "$@" ;;
esac"""
"""Stands in for uv, which has a Python of its own unless it is offline."""


class Machine:
    """Its PATH is empty at first, and its package index is a folder."""

    def __init__(self, folder, home):
        self.home = home
        self.shell = "/bin/sh"
        self.data = home / ".claude" / "plugins" / "data" / "wfsim-wfsim"
        self.source, self.project = folder / "the sourcé", folder / "project"
        self.bin, self.index = folder / "bin", folder / "index"
        self.plugin = self.source / "claude-plugin"
        for place in (self.bin, self.index, self.project, self.data, self.source / "scenarios"):
            place.mkdir(parents=True)
        shutil.copytree(ROOT / "claude-plugin", self.plugin)
        (self.source / "wfsim" / "plugin").mkdir(parents=True)
        (self.source / "wfsim" / "cli.py").write_text(STAND_IN)
        dependencies = ["genai-prices", "engine>=1; sys_platform == 'nowhere'"]
        (self.source / "pyproject.toml").write_text(f"[project]\ndependencies = {json.dumps(dependencies)}\n")
        self.publish("genai_prices", "1.0")
        self.publish("engine", "1.0")
        self.env = {
            "PATH": str(self.bin),
            "HOME": str(home),
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(self.index),
        }

    def publish(self, name, version, program=None):
        """Put a wheel in the index: of a module that knows its version, and perhaps of a shell script."""
        with zipfile.ZipFile(self.index / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", f"VERSION = {version!r}")
            about = f"{name}-{version}.dist-info"
            wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{about}/RECORD", "")
            if program:
                entry = zipfile.ZipInfo(f"{name}-{version}.data/scripts/{name}")
                entry.external_attr = 0o100755 << 16
                wheel.writestr(entry, f"#!/bin/sh\n{program}\n")

    def put_on_path(self, name, shell_script, folder=None):
        program = (folder or self.bin) / name
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f"#!/bin/sh\n{shell_script}\n")
        program.chmod(0o755)

    def add_python(self, name="python3"):
        self.put_on_path(name, f'exec {shlex.quote(str(PYTHON))} "$@"')

    def make_python_old(self):
        """Let no Python on the PATH be new enough for wfsim."""
        self.edit("claude-plugin/scripts/environment.py", '"tomllib"\n', '"of_a_later_python"\n')

    def edit(self, name, old, new):
        """Change a file of the source."""
        text = (self.source / name).read_text(encoding="utf-8")
        assert old in text
        (self.source / name).write_text(text.replace(old, new), encoding="utf-8")

    def update(self):
        """Give the plugin a higher version."""
        self.edit("claude-plugin/.claude-plugin/plugin.json", '"version": "', '"version": "1')

    def start(self, *arguments, **variables):
        command = ["/bin/sh", self.plugin / "scripts" / "run", *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, cwd=self.project, env={**self.env, **variables}, text=True, **pipes)

    def new_session(self):
        """Return what the user is told at a session's start."""
        self.start("install").communicate()
        while (news := "".join(self.start("news").communicate()).strip()) == "installing":
            time.sleep(0.5)
        return news

    def run_hook(self, **variables):
        """Run the command in hooks.json, as the client does."""
        [entry] = json.loads((self.plugin / "hooks" / "hooks.json").read_bytes())["hooks"]["PreToolUse"]
        line = entry["hooks"][0]["command"]
        if self.shell == POWERSHELL:
            command = [POWERSHELL, "-NoProfile", "-NonInteractive", "-Command", line.replace("${", "${env:")]
        else:
            command = [self.shell, "-c", line]
        env = {**self.env, "CLAUDE_PLUGIN_ROOT": str(self.plugin), **variables}
        event = json.dumps(EVENT, ensure_ascii=False)
        return subprocess.run(command, cwd=self.project, env=env, input=event, capture_output=True, text=True)

    def launch(self, **variables):
        """Return the hook's answer, or None if it is silent."""
        hook = self.run_hook(**variables)
        assert (hook.returncode, hook.stderr) == (0, "")
        return json.loads(hook.stdout or "null")

    def wait_for_the_installer(self):
        while os.path.lexists(self.data / "installing"):
            time.sleep(0.1)
