"""Runs a real Claude Code client against the scripted API, cut off from the machine's network and settings.

The client and the API run together in a new network namespace that has only the loopback, with an empty
environment and a scratch home. `Client` is the side that a test holds. It starts this module inside the namespace.
"""

import fcntl
import json
import os
import pickle
import resource
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.client.cases import Seen, Session
from tests.client.scripted_api import ScriptedApi
from tests.client.terminal import See, Terminal
from tests.paths import ROOT

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
TIMEOUT_S = 400
SET_INTERFACE_FLAGS = 0x8914  # SIOCSIFFLAGS
INTERFACE_UP = 0x1


@dataclass
class Client:
    """A client and its scratch folder. Sessions and commands share its home, as they do on a user's machine."""

    program: Path
    root: Path
    flags: list = field(default_factory=list)
    env: dict = field(default_factory=dict)
    allowed_tools: str = "Workflow,Read,TaskStop"
    managed: dict | None = None
    """An organization's settings. The client then gets a scratch folder in place of /etc."""

    def __post_init__(self):
        for name in ("home", "config", "tmp", "project", "bin"):
            (self.root / name).mkdir(parents=True, exist_ok=True)
        (self.root / "project" / "notes.txt").write_text("a line to read\n")
        answered_already = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
            "projects": {str(self.root / "project"): {"hasTrustDialogAccepted": True}},
        }
        (self.root / "config" / ".claude.json").write_text(json.dumps(answered_already))

    def put_on_path(self, name, shell_script):
        """Give the client's PATH a program."""
        program = self.root / "bin" / name
        program.write_text(f"#!/bin/sh\n{shell_script}\n")
        program.chmod(0o755)

    def run(self, job):
        """Return the Seen of a Session, or the finished process of a subcommand such as ["plugin", "list"]."""
        unshare = [shutil.which("unshare"), "--net"]
        if self.managed is not None:
            unshare += ["--mount", "--propagation", "private"]
        if os.geteuid() != 0:
            unshare.append("--map-root-user")
        inside = "from tests.client.recorder import main; main()"
        finished = subprocess.run(
            [*unshare, sys.executable, "-B", "-c", inside],
            cwd=ROOT,
            env={"PATH": SYSTEM_PATH},
            input=pickle.dumps((self, job)),
            capture_output=True,
        )
        if finished.returncode != 0:
            raise RuntimeError(finished.stderr.decode(errors="replace"))
        return pickle.loads(finished.stdout)


def main():
    """Inside the namespace: do the job on stdin, and write what was seen to stdout."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Refusing to run: this network namespace has more than the loopback.")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", INTERFACE_UP))

    client, job = pickle.load(sys.stdin.buffer)
    if client.managed is not None:
        manage(client)
    api = ScriptedApi(job if isinstance(job, Session) else Session([]), client.root)
    threading.Thread(target=api.serve_forever, daemon=True).start()
    env = environment(client, api.server_port)
    if isinstance(job, Session):
        seen = run_session(client, job, api, env)
    else:
        seen = run_to_end([client.program, *job], client, env, given="")
    pickle.dump(seen, sys.stdout.buffer)


def manage(client):
    """Inside a mount namespace of its own: put the organization's settings where the client reads them."""
    etc = client.root / "etc"
    (etc / "claude-code").mkdir(parents=True, exist_ok=True)
    (etc / "claude-code" / "managed-settings.json").write_text(json.dumps(client.managed))
    subprocess.run(["mount", "--no-mtab", "--bind", etc, "/etc"], check=True)


def environment(client, port):
    """Return the client's entire environment."""
    return {
        "PATH": f"{client.root / 'bin'}:{SYSTEM_PATH}",
        "HOME": str(client.root / "home"),
        "CLAUDE_CONFIG_DIR": str(client.root / "config"),
        "CLAUDE_CODE_TMPDIR": str(client.root / "tmp"),
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}",
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        **client.env,
    }


def run_session(client, session, api, env):
    env = {**env, "CLAUDE_CODE_WORKFLOW_MAX_CONCURRENT_AGENTS": str(session.slots), **session.env}
    if session.window is not None:
        env["CLAUDE_CODE_OAUTH_TOKEN"] = env.pop("ANTHROPIC_API_KEY")
    command = [client.program, "--allowedTools", client.allowed_tools, *client.flags, *session.flags]

    if session.keys is None:
        command += ["--permission-mode", "dontAsk", "-p", "--output-format", "stream-json", "--verbose"]
        finished = run_to_end(command, client, env, given=session.prompt)
        exit_code = finished.returncode
        printed = finished.stdout + finished.stderr
    else:
        terminal = Terminal([*command, "--permission-mode", "default"], client.root / "project", env)
        typing = [See("for shortcuts"), session.prompt, See(session.prompt), "\r"]
        printed = terminal.play([*typing, *session.keys])
        exit_code = None
    ended_s = time.time()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = used.ru_utime + used.ru_stime
    (client.root / "printed.txt").write_text(printed)
    api.have_all_ended(wait_s=0)
    return Seen(
        api.launched,
        api.requests,
        api.history,
        printed,
        ended_s,
        cpu_s,
        api.sizing_questions,
        api.told_to_write_expect,
        api.workflow_description,
        exit_code,
    )


def run_to_end(command, client, env, given):
    cwd = client.root / "project"
    return subprocess.run(
        command, cwd=cwd, env=env, input=given, capture_output=True, text=True, timeout=TIMEOUT_S
    )
