"""The words and the width of the reports other than an estimate's."""

import shlex

import pytest
from rich.cells import cell_len

from tests.paths import ROOT
from wfsim.cli import COMMANDS
from wfsim.cli.relaunches import EXAMPLE

GRID = "compare migrate --trials 8 --vary files=1,1200 --vary migrate.model=opus,sonnet"
WIDE_GRID = f"{GRID} --set files=2 --vary migrate.usage.tool_result_tokens=1k".replace("1,1200", "1,2")
REPORTS = [
    GRID,
    WIDE_GRID,
    "compare audit --set files=12 --guidelines --trials 8",
    "fit review --budget 20 --trials 16",
    "estimate review --verbose --trials 8",
    "trace audit",
    "trace migrate --set files=1",
    "relaunch migrate",
    "relaunch audit --set files=3 --fail audit:1",
    "relaunch migrate --stop-at 20m",
    EXAMPLE.removeprefix("wfsim "),
    "learn",
    f"inspect {shlex.quote(str(ROOT / 'tests/data/records/continued'))}",
    "prices",
    *(f"{command} --help" for command in COMMANDS),
]


@pytest.mark.parametrize("command", REPORTS)
def test_a_report_fits_80_columns_in_plain_words(cli, command):
    finished = cli(*shlex.split(command))
    assert finished.code == 0, finished.err
    assert max(map(cell_len, finished.out.splitlines())) <= 80
    prose = " ".join(finished.out.split())
    for fault in ("reuse is still on", "meet it", " 1 files", " 1 agents", " 1 runs", "…"):
        assert fault not in prose


def test_a_long_heading_of_keys_is_whole(cli):
    assert "files, migrate.model, migrate.usage.tool_result_tokens" in cli(*WIDE_GRID.split()).out


def test_guidelines_say_what_their_rows_mean(cli):
    prose = " ".join(cli("compare", "review", "--guidelines", "--trials", 8).out.split())
    assert "small under 5, medium under 10, large under 50" in prose
    assert "Less work leaves items out" in prose
    assert "Claude Code's workflow size setting" in prose
    assert "with the script edited to hand each agent a list" in prose
    assert "cap" not in prose.lower()


def test_a_report_ends_with_its_last_words(cli):
    assert cli("history").out.endswith("other projects.\n")


def test_watch_calls_a_stage_a_stage(cli):
    assert "\n  stage  done   cost\n" in cli("watch", ROOT / "tests/data/records/over-budget", "--once").out
