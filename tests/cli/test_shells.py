"""Flags as each shell passes them, and hints as each needs them."""

import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfsim import shell
from wfsim.shell import Shell, quoted, with_variable

SCRIPT = """export const meta = { name: 'job', description: 'A job' }
await parallel(args.files.map(file => () => agent(file)))
"""


@pytest.fixture
def use(monkeypatch):
    return lambda which: monkeypatch.setattr(shell, "users_shell", lambda: which)


@pytest.mark.parametrize(
    ("platform", "variables", "expected"),
    [
        ("linux", ["PROMPT"], Shell.SH),
        ("win32", ["MSYSTEM", "PROMPT"], Shell.SH),
        ("win32", ["PROMPT"], Shell.CMD),
        ("win32", [], Shell.POWERSHELL),
    ],
)
def test_the_shell_is_known_by_its_variables(platform, variables, expected):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr("os.environ", dict.fromkeys(variables, "x"))
        found = shell.users_shell()
    assert found is expected


@pytest.mark.parametrize("which", Shell)
@pytest.mark.parametrize(
    "word", ["verify.model=sonnet", "проверка.model=haiku", "a.failure_rate=5%", "a/b.yaml"]
)
def test_most_hints_need_no_quotes(use, which, word):
    use(which)
    assert quoted(word) == word


@pytest.mark.parametrize(
    ("word", "sh", "cmd", "powershell"),
    [
        ("Fix it.model=haiku", "'Fix it.model=haiku'", '"Fix it.model=haiku"', '"Fix it.model=haiku"'),
        ("C:\\a.yaml", "'C:\\a.yaml'", "C:\\a.yaml", "C:\\a.yaml"),
        ("a&b,c=1", "'a&b,c=1'", '"a&b,c=1"', '"a&b,c=1"'),
        ("it's $5", "'it'\"'\"'s $5'", '"it\'s $5"', "'it''s $5'"),
        ("%PATH%=1", "%PATH%=1", '""^%"PATH"^%"=1"', "'%PATH%=1'"),
    ],
)
def test_a_word_is_quoted_for_each_shell(use, word, sh, cmd, powershell):
    for which, expected in zip(Shell, (sh, cmd, powershell), strict=True):
        use(which)
        assert quoted(word) == expected


@given(st.text())
def test_sh_gets_the_word_back(word):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shell, "users_shell", lambda: Shell.SH)
        assert shlex.split(quoted(word)) == [word]


@pytest.mark.skipif(sys.platform != "win32", reason="needs cmd")
def test_cmd_passes_each_word_on_whole(use):
    use(Shell.CMD)
    words = ["Fix it.model=haiku", "a&b|c>d=1", 'say "a & b"=1', "C:\\my files\\", "it's $5"]
    show = "import os, sys; print([os.environ['WAIT'], *sys.argv[1:]])"
    line = with_variable("WAIT", 0, " ".join(map(quoted, [sys.executable, "-c", show, *words])))
    assert subprocess.run(line, shell=True, capture_output=True, text=True).stdout == f"{['0', *words]}\n"


def test_the_commands_hints_follow_the_shell(cli, use):
    use(Shell.POWERSHELL)
    assert 'wfsim estimate "my job.yaml"' in cli("init", "-o", "my job.yaml").out
    assert '--set "files=10 to 20"' in cli("estimate", "audit", "--set", "filez=10 to 20").err
    command = cli("estimate", "audit", "--trials", 8, "--json").json["suggested_cap"]["command"]
    assert command.startswith("$env:CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=0; claude -p ")


def test_a_flag_in_single_quotes_works_in_cmd_which_keeps_them(cli):
    answer = cli("estimate", "review", "--set", "'files=3'", "--trials", 5, "--json").json
    assert answer["stages"][0]["agents"]["p50"] == 3


@pytest.mark.parametrize(
    "passed",
    [
        ["'{files:[a.py,b.py]}'"],  # cmd
        ["'{files:", "[a.py,", "b.py]}'"],
        ["{files: [a.py, b.py]}"],  # Windows PowerShell
        ["{files: [my", "a.py]}"],
    ],
)
def test_json_that_a_shell_has_spoilt_is_refused_with_a_way_that_works(cli, tmp_path, passed):
    (tmp_path / "job.js").write_text(SCRIPT)
    refused = cli("estimate", "job.js", "--args", *passed)
    assert refused.code == 2
    assert refused.err.endswith("Save it in a file, and pass --args=@FILE.\n")


def test_args_may_be_saved_by_windows_powershell(cli, tmp_path):
    (tmp_path / "job.js").write_text(SCRIPT)
    (tmp_path / "args.json").write_text('{"files": ["a.py", "b.py"]}\n', encoding="utf-16")
    assert cli("estimate", "job.js", "--args=@args.json", "--trials", 5, "--json").json["agents"]["p50"] == 2
