"""A pipe gets UTF-8. A reader that has gone, or a stream that the shell has closed, gives no traceback."""

import os
import subprocess
import sys

import pytest

from tests.paths import ROOT

ESTIMATE = "estimate review --set files=2 --trials 8"
COMMANDS = [ESTIMATE, f"{ESTIMATE} --markdown", "learn 1", "init -o -", "--version", "hook"]


def run(command, tmp_path, stdout=subprocess.PIPE, **variables):
    line = f'"{sys.executable}" -m wfsim {command}'
    variables = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run(
        line, shell=True, cwd=tmp_path, env=variables, input=b"{}", stdout=stdout, stderr=subprocess.PIPE
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_pipe_ends_a_command_quietly(command, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    finished = run(command, tmp_path, stdout=writer)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (141, b"")


def test_help_into_a_closed_pipe_is_quiet(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    assert run("--help", tmp_path, stdout=writer).stderr == b""
    os.close(writer)


def test_a_pipe_gets_utf_8_whatever_the_system_s_own_encoding(tmp_path):
    (tmp_path / "job.yaml").write_text("steps: [agent: проверка]", encoding="utf-8")
    in_ascii = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}
    assert "проверка".encode() in run("trace job.yaml", tmp_path, **in_ascii).stdout
    assert "проверка".encode() in run("trace job.yaml --set x.model=haiku", tmp_path, **in_ascii).stderr


@pytest.mark.skipif(os.name == "nt", reason="these are a Unix shell's redirections")
@pytest.mark.parametrize(
    ("command", "code"),
    [
        (f"{ESTIMATE} >&-", 0),
        (f"{ESTIMATE} --json --fail-over 0.01 >&-", 1),
        (f"{ESTIMATE} >&- 2>&- <&-", 0),
        ("estimate nothing 2>&-", 2),
        ("learn 1 <&- >&-", 0),
        ("hook >&-", 0),
        ("--help >&-", 0),
    ],
)
def test_with_a_closed_stream_the_exit_code_still_answers(command, code, tmp_path):
    finished = run(command, tmp_path)
    assert finished.returncode == code
    assert b"Traceback" not in finished.stderr
    assert finished.stdout == b""
