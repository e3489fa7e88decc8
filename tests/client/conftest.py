"""These tests run the plugin in a real Claude Code client, which WFSIM_TEST_CLIENT names. Without it they skip."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.paths import ROOT

PROGRAM = os.environ.get("WFSIM_TEST_CLIENT")
WHEELS = os.environ.get("WFSIM_TEST_WHEELS")
OLD_PROGRAM = os.environ.get("WFSIM_TEST_OLD_CLIENT")
REAL_WFSIM = f'PYTHONPATH={shlex.quote(str(ROOT))} exec {shlex.quote(sys.executable)} -m wfsim "$@"'


def new_client(program, root):
    from tests.client.recorder import Client  # it needs Linux

    # Nothing can be fetched in the namespace, and pip need not try.
    client = Client(Path(program).resolve(), root, env={"PIP_NO_INDEX": "1"})
    (root / "bin" / "python3").symlink_to(Path(sys.executable).resolve())  # the one that the wheels are for
    return client


@pytest.fixture
def bare_client(tmp_path):
    """A client with an empty home, no plugin and no wfsim."""
    if not PROGRAM:
        pytest.skip("WFSIM_TEST_CLIENT names no Claude Code client")
    return new_client(PROGRAM, tmp_path / "client")


@pytest.fixture
def client(bare_client, tmp_path):
    """A client that loads the plugin, and has this checkout's wfsim on its PATH."""
    bare_client.flags = ["--plugin-dir", str(copy_of_plugin(tmp_path))]
    bare_client.put_on_path("wfsim", REAL_WFSIM)
    return bare_client


@pytest.fixture
def client_without_python(client):
    """The same, but wfsim crashes. The cap rests on the mod alone, and the tests are quicker."""
    client.put_on_path(
        "wfsim", 'if [ "$2" = --protocol ]; then echo wfsim-plugin 2; else echo Boom >&2; exit 1; fi'
    )
    return client


def copy_of_plugin(folder):
    """Return a copy of the plugin, since the client writes type declarations into one that it is pointed at."""
    return shutil.copytree(ROOT / "claude-plugin", folder / "plugin")
