"""The engine knows nothing of the machine that it runs on, and nothing reaches the network.

The levels, and the ban on circles, are contracts in pyproject.toml.
"""

import ast

from tests.paths import ROOT

PACKAGE = ROOT / "wfsim"
PURE_PACKAGES = {"model", "notices", "runtime", "bill", "forecast", "relaunching"}


def libraries_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


def users_of(*libraries):
    """The packages that import any of these."""
    paths = [path for path in PACKAGE.rglob("*.py") if set(libraries_of(path)) & set(libraries)]
    return {path.relative_to(PACKAGE).parts[0] for path in paths}


def test_only_the_runtime_uses_simpy():
    assert users_of("simpy") == {"runtime"}


def test_the_engine_reads_no_file_and_no_environment():
    assert not users_of("os", "pathlib", "sys", "shutil") & PURE_PACKAGES


def test_learning_reads_files_only_to_find_pilots_and_history():
    paths = (PACKAGE / "learning").glob("*.py")
    assert {path.stem for path in paths if {"os", "pathlib"} & set(libraries_of(path))} == {
        "informed",
        "pilots",
    }


def test_nothing_reaches_the_network():
    assert not users_of("socket", "urllib", "http", "httpx", "httpx2", "requests")
