"""`wfsim size`, and `--sizes` on each command that prices a script."""

import io
import json

import pytest

import wfsim

SCRIPT = """export const meta = { name: 'tidy', description: 'Tidy files' }
await parallel(args.map(file => () => agent(`Implement the plan in ${file}.`, { label: `tidy:${file}` })))
"""
ARGS = ("--args", json.dumps([f"file{number}.py" for number in range(6)]))
SMALL = '{"stages": {"tidy": {"tool_calls": 2, "minutes": 0.5}}}'
LARGE = '{"stages": {"tidy": {"tool_calls": 100, "minutes": 30}}}'


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, text in {"job.js": SCRIPT, "small.json": SMALL, "large.json": LARGE}.items():
        (tmp_path / name).write_text(text)


def test_size_prints_the_question_for_a_file_or_a_saved_name(cli, tmp_path):
    (tmp_path / ".claude/workflows").mkdir(parents=True)
    (tmp_path / ".claude/workflows/any.js").write_text(SCRIPT)
    printed = cli("size", "job.js", "--args", '["é.py"]')
    assert (printed.code, printed.err) == (0, "")
    assert '"tidy": line 2' in printed.out
    assert '["é.py"]' in printed.out
    assert (
        printed.out
        == cli("size", "tidy", "--args", '["é.py"]').out
        == wfsim.size_question("tidy", args=["é.py"])
    )


@pytest.mark.parametrize(
    ("command", "usd_in"),
    [
        (["estimate"], lambda result: result["usd"]["p50"]),
        (
            ["compare", "--vary", "concurrency=2,4"],
            lambda result: result["rows"][0]["usd"]["p50"],
        ),
        (["trace"], lambda result: result["usd"]),
        (["relaunch", "--fail", "tidy:file1.py"], lambda result: result["first_usd"]),
    ],
    ids=["estimate", "compare", "trace", "relaunch"],
)
def test_fifty_times_the_tool_calls_cost_over_five_times_as_much(cli, command, usd_in):
    small, large = (
        usd_in(cli(*command, "job.js", *ARGS, "--trials", 64, "--json", "--sizes", file).json)
        for file in ("small.json", "large.json")
    )
    assert large > 5 * small


def test_more_small_agents_fit_a_budget(cli):
    small, large = (
        cli("fit", "job.js", "--budget", 40, "--trials", 32, "--json", "--sizes", file).json["value"]
        for file in ("small.json", "large.json")
    )
    assert small > 5 * large


def test_stdin_serves_every_file_of_a_comparison(cli, monkeypatch):
    command = ("compare", "job.js", "./job.js", *ARGS, "--trials", 32, "--json", "--sizes")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SMALL.encode("utf-16"))))
    assert cli(*command, "-").json == cli(*command, "small.json").json


def test_a_script_with_no_sizes_is_told_how_to_get_them(cli):
    def report(*flags):
        return " ".join(cli("estimate", "job.js", "--trials", 32, "-v", *flags).out.split())

    assert "run `wfsim size job.js | claude -p > sizes.json`" in report()
    assert "run `wfsim size job.js --args ... | claude -p > sizes.json`" in report(*ARGS)
    assert "wfsim size" not in report(*ARGS, "--sizes", "large.json")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["estimate", "job.js", "--sizes", "nowhere.json"], "nowhere.json: cannot read this file"),
        (["estimate", "job.js", "--sizes", "job.js"], "job.js: there is no JSON object of sizes"),
        (["estimate", "audit", "--sizes", "small.json"], "audit: only a script can be sized"),
        (["size", "audit"], "audit: only a script can be sized"),
    ],
)
def test_bad_input(cli, command, message):
    finished = cli(*command)
    assert (finished.code, finished.out) == (2, "")
    assert finished.err.startswith(message)
