"""The command line as a program or a person meets it."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import wfsim
from tests.paths import ROOT
from wfsim.cli import COMMANDS
from wfsim.scenario.bundled import bundled

FOUR = """\
name: four
settings: {model: claude-opus-5-5}
steps:
  - agent: worker
    count: 4
    usage: {requests: 3, prefix_tokens: 10k, prompt_tokens: 2k, output_tokens: 500, tool_result_tokens: 1500,
            first_response: 1s, request_time: 10s}
"""
SPREAD = {"p10", "p50", "p90", "p95", "mean"}
posix_only = pytest.mark.skipif(os.name != "posix", reason="signals and pipes")


@pytest.fixture
def four(tmp_path):
    (tmp_path / "four.yaml").write_text(FOUR)
    return "four.yaml"


def spawn(*args, env=None, **options):
    env = {**os.environ, "PYTHONPATH": str(Path(wfsim.__file__).parent.parent), **(env or {})}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "wfsim", *map(str, args)], env=env, **pipes | options)


def test_an_estimate_leads_with_its_answer(cli, four):
    lines = cli("estimate", four, "--verbose").out.splitlines()
    assert lines[0] == "four: $0.32 and 31 seconds."
    rows = {" ".join(line.split()[:-3]): line for line in lines}
    assert "tokens billed 174k 174k 174k 77%" in rows  # 134k of 174k are reads
    assert "tokens displayed 64k 64k 64k" in rows
    assert lines[-1].startswith("Not counted: the main conversation")


def test_json_has_the_documented_names(cli):
    estimate = cli("estimate", "review", "--json", "--trials", 50).json
    assert set(estimate["tokens"]) == {"input", "cache_write", "cache_read", "output", "billed", "displayed"}
    spreads = [estimate["usd"], estimate["seconds"], estimate["agents"], *estimate["tokens"].values()]
    assert all(set(spread) == SPREAD for spread in spreads)
    chances = {"finishes", "agent_cap", "item_cap", "budget", "usage_limit", "large_workflow_warning"}
    assert chances <= set(estimate["chance"])
    assert [(stage["name"], stage["model"]) for stage in estimate["stages"]] == [
        ("review", "claude-opus-5-6"),
        ("summarise", "claude-opus-5-6"),
    ]
    assert estimate["trials"] == 50
    assert estimate["suggested_max_budget_usd"] > estimate["usd"]["p95"]
    assert {"key": "files", "value": "30", "source": "yours"} in estimate["assumptions"]
    assert all(set(warning) == {"code", "message", "facts"} for warning in estimate["warnings"])


def test_the_last_set_wins_whatever_its_spelling(cli):
    flags = ["--set", "files=5", "--set", "inputs.files=7", "--set", "files=9"]
    stages = cli("estimate", "review", *flags, "--json", "--trials", 5).json["stages"]
    assert stages[0]["agents"]["p50"] == 9


def test_the_version_is_the_package_s(cli):
    assert cli("--version").out == f"wfsim {wfsim.__version__}\n"


def test_the_command_and_the_api_give_one_answer(cli):
    printed = cli("estimate", "audit", "--set", "files=20", "--seed", 7, "--json").json
    assert printed == wfsim.estimate(wfsim.load("audit", {"files": 20}), seed=7).to_json()


@pytest.mark.parametrize("name", bundled())
@pytest.mark.parametrize(
    "command", [["estimate", "--trials", 40], ["trace"], ["relaunch", "--stop-at", "5m"]]
)
def test_reports_fit_80_columns(cli, name, command):
    finished = cli(command[0], name, *command[1:])
    assert finished.code == 0
    assert max(map(len, finished.out.splitlines())) <= 80


def test_advice_can_be_pasted_and_saves_what_it_says(cli, four):
    advice = cli("estimate", four, "--json").json["advice"][0]
    assert advice["flag"] == "--set worker.model=sonnet"
    assert advice["usd_ratio"] == pytest.approx(0.5)  # each of Sonnet's rates is half of Opus's
    assert "quality is not modelled" in advice["caveat"]
    assert cli("estimate", four, *advice["flag"].split(), "--json").json["usd"]["p50"] == pytest.approx(
        0.3168 / 2
    )


@pytest.mark.parametrize(
    ("limit", "code"), [("0.32", 0), ("$0.32", 0), ("0.31", 1), ("0", 2), ("nan", 2), ("-1", 2)]
)
def test_fail_over_gates_on_the_high_cost(cli, four, limit, code):
    assert cli("estimate", four, "--fail-over", limit).code == code


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["estimate", "audti"], "Did you mean `audit`?"),
        (["estimate", "."], "folder"),
        (["estimate", "audit", "--set", "files"], "KEY=VALUE"),
        (["estimate", "audit", "--set", "file=3"], "Did you mean `files`?"),
        (["estimate", "audit", "--set", "verify.modle=haiku"], "--set verify.model=haiku"),
        (["estimate", "audit", "--set", "files=10-40"], "--set 'files=10 to 40'"),
        (["estimate", "audit", "--set", "concurrency=257"], "--set concurrency=256"),
        (["estimate", "audit", "--set", "usage_limit.used=35%"], "usd_per_percent"),
        (["estimate", "audit", "--trials", "0"], "from 1 to"),
        (["estimate", "audit", "--args", "{}"], "for scripts"),
        (["compare", "audit"], "--vary"),
        (["compare", "audit", "--vary", "files=1,000"], "thousands"),
        (["fit", "audit", "--budget", "0"], "A shell turns `$50` into `0`"),
        (["fit", "audit", "--budget", "50", "--input", "fils"], "Did you mean `files`?"),
        (["relaunch", "review", "--fail", "reviw:3"], "review:3"),
        (["relaunch", "review", "--stop-at", "soon"], "duration"),
        (["learn", "99"], "from 1 to 8"),
        (["prices", "claude-opus-5-7"], "Did you mean"),
        (["init", "audti"], "Did you mean `audit`?"),
        (["init", "-o", "~no-such-user/a.yaml"], "cannot write here"),
        (["estimate", "audit", "--args", "@~no-such-user/a.json"], "cannot read"),
        (["estimate", "audit", "--args", f"@{__file__}"], "test_commands.py` is not valid JSON"),
        (["inspect", "--limit", "0"], "at least 1"),
    ],
)
def test_bad_flags_get_a_remedy(cli, args, message):
    finished = cli(*args)
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.err


def test_set_takes_mappings_and_null(cli, four):
    assert cli("estimate", four, "--set", "prices={multiplier: 2}", "--json").json["usd"]["p50"] == 2 * 0.3168
    assert cli("estimate", four, "--set", "worker.count=null", "--json").json["agents"]["p50"] == 1


def test_a_stop_after_the_end_says_so(cli, four):
    assert "comes after the run's end, at 31s" in cli("relaunch", four, "--stop-at", "1m").out


def test_a_relaunch_names_the_clients_that_would_differ(cli, four):
    relaunch = cli("relaunch", four, "--fail", "worker:1", "--json").json
    sibling_usd = (6000 * 5 + 36_000 * 0.2 + 1500 * 20) / 1e6
    assert relaunch["relaunch_usd"] == pytest.approx(sibling_usd)
    [older] = relaunch["other_clients"]
    assert (older["versions"], older["relaunch_usd"]) == ("up to 2.1.344", pytest.approx(3 * sibling_usd))


def test_advice_is_judged_without_the_dollar_cap(cli, four):
    [advice] = cli("estimate", four, "--set", "max_budget_usd=0.1", "--json").json["advice"]
    assert (advice["usd_ratio"], advice["seconds_ratio"]) == pytest.approx((0.5, 1))


def test_a_relaunch_says_that_it_lifts_the_cap(cli, four):
    assert "has no budget" in cli("relaunch", four, "--set", "max_budget_usd=0.1").out


def test_a_trace_says_what_a_rate_limit_would_add(cli, four):
    [warning] = cli("trace", four, "--set", "rate_limit.rpm=2", "--json").json["warnings"]
    assert "takes 6m" in warning["message"]  # 12 requests at 2 a minute


def test_an_edited_starter_comes_before_the_bundled_scenario(cli, tmp_path):
    (tmp_path / "review.yaml").write_text(FOUR)
    assert cli("estimate", "review", "--json").json["usd"]["p50"] == 0.3168


def test_the_api_takes_a_lone_name_where_it_takes_several(four, cli):
    assert [tariff.model for tariff in wfsim.prices("opus").tariffs] == ["claude-opus-5-6"]
    assert [row.estimate.usd.p50 for row in wfsim.compare(four, vary={"stagger": "5,0"}).rows] == [
        0.3168,
        0.4608,
    ]


def test_lessons_print_without_a_terminal(cli):
    printed = cli("learn").out
    assert printed.count("Predict:") == printed.count("Rule:") == 8


def test_lessons_give_the_answers_that_the_client_gave():
    ran = [answer.relaunch.ran for answer in wfsim.learn().answers]
    bcd, bc = ["B", "C", "D"], ["B", "C"]
    assert ran == [bcd, ["B"], bcd, ["audit:1", "verify:1"], bcd, bc, bcd, bc]


@pytest.mark.parametrize(
    ("typed", "reply"),
    [
        ("b, c and d", "Right."),
        ("BCD", "Right."),
        ("all but A", "Right."),
        ("B, C and D again", "Right."),
        ("all", "answer is B C D"),
        ("B", "answer is B C D"),
    ],
)
def test_a_lesson_asks_in_a_terminal(cli, monkeypatch, typed, reply):
    monkeypatch.setattr("wfsim.cli.relaunches._is_terminal", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: typed)
    assert reply in cli("learn", 1).out


def test_init_writes_a_scenario_and_never_overwrites(cli, tmp_path):
    assert cli("init", "review").code == 0
    assert cli("estimate", "review.yaml", "--trials", 5, "--json").json["agents"]["p50"] == 31
    (tmp_path / "review.yaml").write_text("mine")
    assert cli("init", "review").code == 2
    assert (tmp_path / "review.yaml").read_text() == "mine"


def test_init_from_a_run_may_write_a_file_that_is_named_like_a_shape(cli, tmp_path):
    assert cli("init", "review.yaml", "--from", ROOT / "tests/data/records/continued").code == 0
    assert "name: continued" in (tmp_path / "review.yaml").read_text()


@pytest.mark.parametrize(
    ("command", "usage"),
    [
        ("estimate", "FILE"),
        ("compare", "FILE..."),
        ("inspect", "[RUN]"),
        ("learn", "[LESSON]"),
        ("prices", "[MODEL]..."),
    ],
)
def test_help_shows_an_argument_as_a_manual_does(cli, command, usage):
    printed = cli(command, "--help").out
    assert printed.startswith(f"Usage: wfsim {command} [OPTIONS] {usage}\n")
    assert f"Arguments:\n  {usage}  " in printed


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_no_python_type(cli, command):
    assert not re.search(r"<\w+>|[{}]|\b(TEXT|INTEGER)\b|--\S+ PATH\b", cli(command, "--help").out)


def test_a_report_never_replaces_a_scenario(cli, four, tmp_path):
    assert cli("estimate", four, "--html", four).code == 2
    assert (tmp_path / four).read_text() == FOUR


@pytest.mark.parametrize("target", ["missing/page.html", ".", "four.yaml/page.html"])
def test_an_unwritable_path_leaves_nothing_behind(cli, four, tmp_path, target):
    finished = cli("estimate", four, "--html", target)
    assert finished.code == 2
    assert "cannot write" in finished.err
    assert [path.name for path in tmp_path.iterdir()] == [four]


@pytest.mark.parametrize(
    "command", [["estimate"], ["trace"], ["relaunch"], ["compare", "--vary", "stagger=0,5"]]
)
def test_names_stay_text_in_a_terminal(cli, tmp_path, command):
    (tmp_path / "s.yaml").write_text(
        FOUR.replace("four", '"[/b]\\e[2J"').replace("worker", '"[red]\\e]0;x\\a"')
    )
    printed = cli(command[0], "s.yaml", *command[1:]).out
    assert "\x1b" not in printed
    assert "\\x1b" in printed
    assert "[/b]" in printed or "[red]" in printed


def test_a_narrow_ascii_terminal_gets_the_same_answer(tmp_path):
    (tmp_path / "s.yaml").write_text(FOUR.replace("worker", "vérifier"), encoding="utf-8")
    process = spawn("trace", tmp_path / "s.yaml", env={"COLUMNS": "20", "PYTHONIOENCODING": "ascii"})
    out, err = process.communicate()
    assert (process.returncode, err) == (0, b"")
    assert "$0.32" in out.decode("ascii")
    assert "####" in out.decode("ascii")


@posix_only
def test_a_closed_pipe_ends_quietly():
    process = spawn("trace", "audit", "--json")
    process.stdout.close()
    assert process.stderr.read() == b""
    assert process.wait() == 128 + signal.SIGPIPE


@posix_only
def test_ctrl_c_leaves_no_file_and_no_process(tmp_path):
    screen, terminal = os.openpty()
    flags = ["--trials", 100_000, "--html", tmp_path / "page.html"]
    process = spawn(
        "estimate", "audit", *flags, env={"TERM": "xterm"}, stderr=terminal, start_new_session=True
    )
    os.close(terminal)
    shown = b""
    while b"Simulating" not in shown:  # the progress bar says that the workers are at it
        shown += os.read(screen, 4096)
    os.killpg(process.pid, signal.SIGINT)
    with suppress(OSError):  # how Linux says that the terminal's other end is closed
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    out, _ = process.communicate(timeout=60)
    assert (process.returncode, out) == (128 + signal.SIGINT, b"")
    assert b"Traceback" not in shown
    assert not list(tmp_path.iterdir())
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


@pytest.mark.parametrize("args", [["--help"], ["init", "-o", "-"]])
def test_help_and_init_load_no_heavy_library(args):
    process = spawn(*args, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in process.communicate()[1].decode().splitlines()}
    assert process.returncode == 0
    assert "typer" in imported
    assert not imported & {"numpy", "genai_prices", "simpy", "jinja2", "yaml"}
