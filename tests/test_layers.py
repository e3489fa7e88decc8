"""Imports point one way, and the engine knows nothing of the machine that it runs on."""

import ast
from pathlib import Path

import pytest

import wfsim

PACKAGE = Path(wfsim.__file__).parent
LAYERS = [
    {"model", "bundled"},
    {"scenario", "script", "history", "runtime"},
    {"forecast"},
    {"report"},
    {"loading", "inspecting"},
    {"api"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def imports_of(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "relative imports would hide from this test"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part_of(module):
    return module.parts[0].removesuffix(".py")


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_imports_point_only_down(module):
    own = part_of(module)
    used = {name.split(".")[1] for name in imports_of(module) if name.startswith("wfsim.")}
    assert {other for other in used - {own} if HEIGHT[other] >= HEIGHT[own]} == set()


def users_of(*libraries):
    return {part_of(m) for m in MODULES if any(name.split(".")[0] in libraries for name in imports_of(m))}


def test_only_the_runtime_uses_simpy():
    assert users_of("simpy") == {"runtime"}


def test_the_engine_reads_no_file_and_no_environment():
    assert not users_of("os", "pathlib", "sys", "shutil") & {"model", "runtime", "forecast"}


def test_nothing_reaches_the_network():
    assert not users_of("socket", "urllib", "http", "httpx", "httpx2", "requests")
