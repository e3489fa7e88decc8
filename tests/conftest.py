import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, settings

# Whatever runs outside a test, such as a wider fixture or a module's own code, stays out of the real folders too.
_SCRATCH = tempfile.TemporaryDirectory(prefix="wfsim-tests-")
for _name in ("WFSIM_DATA_DIR", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR"):
    os.environ[_name] = os.path.join(_SCRATCH.name, _name.lower())  # noqa: PTH118

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Give what runs outside any one test, such as imports and shared fixtures, a scratch home too."""
    folder = TemporaryDirectory(prefix="wfsim-home-", ignore_cleanup_errors=True)
    monkeypatch = pytest.MonkeyPatch()
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(monkeypatch.undo)
    move_home(Path(folder.name), monkeypatch)


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """An empty home for each test."""
    home = tmp_path_factory.mktemp("home")
    move_home(home, monkeypatch)
    return home


def move_home(home, monkeypatch):
    """Hide the real Claude Code folder, settings and variables, and the real store."""
    for name in list(os.environ):
        if name.startswith(("CLAUDE", "ANTHROPIC", "MAX_STRUCTURED")) or "PROMPT_CACHING" in name:
            monkeypatch.delenv(name)
    for name, value in {
        "HOME": home,
        "USERPROFILE": home,
        "CLAUDE_CONFIG_DIR": home / ".claude",
        "WFSIM_DATA_DIR": home / "wfsim-data",
        "XDG_DATA_HOME": home / "xdg-data",
        "COLUMNS": 80,
        "MSYSTEM": "MINGW64",  # Git Bash, so that hints are quoted on Windows as elsewhere
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("WFSIM_MANAGED_SETTINGS", str(home / "managed-settings.json"))


@pytest.fixture
def machine(tmp_path, scratch_home, monkeypatch):
    from tests.machine import Machine

    return Machine(tmp_path, scratch_home, monkeypatch)


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `wfsim ARGS` in this process, in an empty folder."""
    from wfsim.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*args):
        try:
            main([str(arg) for arg in args])
            code = 0
        except SystemExit as stop:
            code = stop.code or 0
        return Finished(code, *capsys.readouterr())

    return run
