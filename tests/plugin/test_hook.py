import io
import json
import os
import re
import subprocess
import sys

import pytest

from tests.paths import ROOT
from tests.workflows import CENT

META = "export const meta = { name: 'scan', description: 'd' }\n"
FOUR = META + "await parallel([1, 2, 3, 4].map(n => () => agent(`Look at ${n}`, { label: `look:${n}` })))"
PER_FILE = META + "await parallel(FILES.map(file => () => agent(`Look at ${file}`, { label: 'look' })))"
WORKED_EXAMPLE = {
    "model": "claude-opus-5-5",
    "concurrency": 16,
    "requests": 3,
    "prefix_tokens": "10k",
    "prompt_tokens": "2k",
    "output_tokens": 500,
    "tool_result_tokens": 1500,
    "first_response": "1s",
    "request_time": "10s",
}
EXACT = [word for key, value in WORKED_EXAMPLE.items() for word in ("--set", f"{key}={value}")]
"""Four such agents cost $0.3168 and take 31 s."""
CENTS = [word for key, value in CENT.items() for word in ("--set", f"{key}={value}")]
CENTS += ["--set", "model=claude-opus-5-5"]
"""An agent costs a cent."""


class Answer(dict):
    @property
    def line(self):
        return self["systemMessage"]

    @property
    def decision(self):
        return self.get("hookSpecificOutput", {}).get("permissionDecision")

    @property
    def reason(self):
        return self["hookSpecificOutput"]["permissionDecisionReason"]


@pytest.fixture
def send(cli, monkeypatch):
    """Whatever the input, the hook exits with 0, never allows, and keeps within the client's field size."""

    def run(content, *flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        done = cli("hook", *flags)
        assert (done.code, done.err) == (0, "")
        answer = Answer(json.loads(done.out or "{}"))
        assert answer.decision in (None, "ask", "deny")
        assert len(done.out) < 10_000
        return answer

    return run


@pytest.fixture
def hook(send, tmp_path):
    project = tmp_path / "project"
    (project / ".claude/workflows").mkdir(parents=True)

    def run(launch, *flags, **fields):
        event = {"hook_event_name": "PreToolUse", "tool_name": "Workflow", "cwd": str(project), **fields}
        return send(json.dumps({**event, "tool_input": launch}).encode(), *flags)

    run.project = project
    return run


@pytest.mark.parametrize(
    ("entrypoint", "ceiling_ms", "request_time", "warning"),
    [
        ("sdk-cli", None, "4m", "kills a workflow 10 minutes after"),
        ("sdk-cli", None, "3m", None),
        ("sdk-cli", "300000", "3m", "kills a workflow 5 minutes after"),
        ("sdk-cli", "0", "4m", None),
        ("cli", None, "4m", None),
    ],
)
def test_under_print_mode_it_says_when_the_run_outlasts_the_clients_wait(
    hook, monkeypatch, entrypoint, ceiling_ms, request_time, warning
):
    """An agent sends three requests, so the run takes 12 minutes or 9."""
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", entrypoint)
    if ceiling_ms:
        monkeypatch.setenv("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", ceiling_ms)
    line = hook({"script": FOUR}, *EXACT, "--set", f"request_time={request_time}").line
    assert ("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=0" in line) == bool(warning)
    assert (warning or "") in line


def test_without_a_limit_it_only_tells_the_user(hook):
    answer = hook({"script": FOUR}, *EXACT)
    assert list(answer) == ["systemMessage"]
    assert answer.line.startswith("wfsim: scan: 4 agents, $0.32, about 31 seconds, on opus-5-5. Main risk:")


@pytest.mark.parametrize(
    ("flags", "decision"),
    [
        ("--ask-over 0.32 --deny-over 0.32", None),
        ("--ask-over 0.31", "ask"),
        ("--ask-over=$0.31 --deny-over 0.32", "ask"),
        ("--deny-over 0.31", "deny"),
        ("--ask-over 0.1 --deny-over 0.31", "deny"),
        ("--ask-over 5 --deny-over 0.31", "deny"),
    ],
)
def test_both_sides_of_each_limit(hook, flags, decision):
    answer = hook({"script": FOUR}, *EXACT, *flags.split())
    assert answer.decision == decision
    assert not decision or "limit of $0.31" in answer.reason


def test_limits_are_judged_on_the_high_cost(hook):
    low, high, typical = map(float, re.findall(r"\$([\d.]*\d)", hook({"script": FOUR}).line))
    assert low < typical < high
    assert hook({"script": FOUR}, "--deny-over", (typical + high) / 2).decision == "deny"
    assert hook({"script": FOUR}, "--deny-over", high * 1.1).decision is None


def test_a_refusal_tells_claude_what_to_shrink_and_by_how_much(hook):
    reason = hook({"script": FOUR}, *EXACT, "--deny-over", "0.16").reason
    assert "- look: 4 agents on opus-5-5, $0.32" in reason
    assert "51% of this work: roughly 2 such agents" in reason


def test_the_main_risk_is_what_stops_the_run(hook):
    script = (
        PER_FILE.replace("FILES", "Array.from({ length: 1100 }, (_, n) => n)") + "\nawait agent('Report')"
    )
    assert "1,000-agent maximum" in hook({"script": script}, *EXACT).line


def test_a_path_beats_a_name_which_beats_a_script(hook):
    (hook.project / "one.js").write_text(PER_FILE.replace("FILES", "[1]"))
    (hook.project / ".claude/workflows/saved.js").write_text(PER_FILE.replace("FILES", "[1, 2]"))
    assert ": 2 agents," in hook({"name": "scan"}).line
    assert ": 2 agents," in hook({"name": "scan", "script": FOUR}).line
    assert ": 1 agent," in hook({"name": "scan", "script": FOUR, "scriptPath": "one.js"}).line


@pytest.mark.parametrize(
    ("files", "args"),
    [
        ("args.files", {"files": list("abcdefg")}),
        ("args", list("abcdefg")),
        ("args.files", json.dumps({"files": list("abcdefg")})),
        ("JSON.parse(args)", json.dumps(list("abcdefg"))),
        ("args.split(' ')", "a b c d e f g"),
    ],
)
def test_args_in_each_form(hook, files, args):
    assert ": 7 agents," in hook({"script": PER_FILE.replace("FILES", files), "args": args}).line


def test_a_resume_of_a_run_that_is_not_there_is_priced_whole(hook, tmp_path):
    resuming = {"script": FOUR, "resumeFromRunId": "wf_1"}
    assert "scan: 4 agents, $0.32," in hook(resuming, *EXACT, transcript_path=str(tmp_path / "s.jsonl")).line


def test_the_line_tells_of_a_price_that_is_assumed_or_left_out(hook):
    assert "`my-gateway` has no known price" in hook({"script": FOUR}, model="my-gateway").line
    (hook.project / ".claude/settings.json").write_text('{"advisorModel": "fable"}')
    assert "advisor" in hook({"script": FOUR}).line


def test_the_model_is_the_sessions_or_else_the_projects(hook):
    (hook.project / ".claude/settings.json").write_text('{"model": "sonnet"}')
    assert "on sonnet-5-6" in hook({"script": FOUR}, "--deny-over", "0.001").reason
    assert (
        "on fable-5-2" in hook({"script": FOUR}, "--deny-over", "0.001", model="claude-fable-5-2[1m]").reason
    )


@pytest.mark.parametrize(
    ("launch", "fields", "cause"),
    [
        ({"script": META + "await agent("}, {}, "script:2"),
        ({"script": META + "return 1"}, {}, "agent"),
        ({"script": 5, "resumeFromRunId": "wf_1"}, {}, "no `script`"),
        ({"scriptPath": "gone.js"}, {}, "gone.js: no such file"),
        ({"scriptPath": "."}, {}, "no such file"),
        ({"name": "no-such-workflow"}, {}, "in no .claude/workflows folder"),
        ([], {}, "tool_input"),
    ],
)
def test_with_no_estimate_it_asks_only_if_a_limit_is_set(hook, launch, fields, cause):
    told = hook(launch, **fields)
    assert told.decision is None
    assert cause in told.line
    assert "$0" not in told.line
    for flag in ("--ask-over", "--deny-over"):
        asked = hook(launch, flag, "1000", **fields)
        assert asked.decision == "ask"
        assert cause in asked.reason


@pytest.mark.parametrize(
    ("ending", "cause"),
    [("await workflow('not-saved')", "not-saved"), ("throw new Error('no')", "threw")],
)
def test_a_script_priced_in_part_asks_if_a_limit_is_set(hook, ending, cause):
    launch = {"script": f"{FOUR}\n{ending}"}
    assert hook(launch).decision is None
    assert cause in hook(launch, "--deny-over", "1000").reason
    assert hook(launch, "--deny-over", "0.001").decision == "deny"


@pytest.mark.parametrize(
    "body", ["await agent(args?.topic ?? 'a')", "if (args?.n * 7 === 91.7) await agent('a')"]
)
def test_it_never_advises_a_flag_that_it_lacks(hook, body):
    assert "--args" not in hook({"script": META + body}).line


def test_it_names_unreached_calls_without_the_flag_that_could_reach_them(hook):
    body = "for (const letter of [...(await agent('a'))].slice(99)) await agent(letter)"
    line = hook({"script": META + body}).line
    assert "Not in this price: the agent at line 2" in line
    assert "--args" not in line


def test_a_broken_settings_file_is_named(hook):
    (hook.project / ".claude/settings.local.json").write_text("{")
    assert "settings.local.json" in hook({"script": FOUR}, "--ask-over", "1000").reason


@pytest.mark.parametrize(
    "content", [b"", b"junk", b"[]", b"null", b"{}", b"\xff\xfe\xfd", b"[" * 200_000], ids=range(7)
)
def test_junk_on_stdin(send, content):
    assert (send(content).decision, send(content, "--deny-over", "5").decision) == (None, "ask")


@pytest.mark.parametrize(
    ("flags", "decision"),
    [
        ("--bogus", None),
        ("--trials 0", None),
        ("--set cuont=3", None),
        ("--deny-ovr 5", "ask"),
        ("--deny-over", "ask"),
        ("--deny-over lots", "ask"),
        ("--deny-over 0", "ask"),
        ("--ask-over 1000 extra", "ask"),
    ],
)
def test_a_bad_flag_is_told_and_opens_no_gate(hook, flags, decision):
    answer = hook({"script": FOUR}, *flags.split())
    assert answer.line.startswith("wfsim could not price this launch")
    assert answer.decision == decision


def test_a_fault_of_its_own_asks(hook, monkeypatch):
    monkeypatch.setattr("wfsim.api.estimate", lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError" in hook({"script": FOUR}, "--deny-over", "1000").reason


@pytest.mark.parametrize("fields", [{"tool_name": "Bash"}, {"hook_event_name": "PostToolUse"}])
def test_it_says_nothing_of_other_events(hook, fields):
    assert hook({"script": FOUR}, "--deny-over", "junk", **fields) == {}


def test_a_scripts_words_stay_one_plain_line(hook):
    script = FOUR.replace("'scan'", r"'\u001b[2J\n\u202e" + "x" * 20_000 + "'")
    answer = hook({"script": script}, "--deny-over", "0.001")
    assert answer.decision == "deny"
    assert answer.line.isprintable()


def test_the_documented_snippet_works_as_a_process(tmp_path):
    snippet = re.search(r"```json\n(.*?)```", (ROOT / "docs/guides/plugin.md").read_text("utf-8"), re.DOTALL)[
        1
    ]
    [entry] = json.loads(snippet)["hooks"]["PreToolUse"]
    script = PER_FILE.replace("FILES", "Array.from({ length: 500 }, (_, n) => n)")
    done = subprocess.run(
        [sys.executable, "-m", *entry["hooks"][0]["command"].split()],
        input=json.dumps({"tool_name": entry["matcher"], "tool_input": {"script": script}}).encode(),
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
    )
    assert (done.returncode, Answer(json.loads(done.stdout)).decision) == (0, "deny")


LISTING = META + (
    "const LIST = { type: 'object', properties: { files: { type: 'array', items: { type: 'string' } } } }\n"
    "const { files } = await agent('List every .ts file in the repo', { label: 'list', schema: LIST })\n"
    "await pipeline(FILES, file => agent(`Review ${file}`, { label: 'review' }))"
)


@pytest.mark.parametrize("flag", ["--ask-over", "--deny-over"])
def test_an_open_ended_list_asks_with_the_price_of_an_item(hook, flag):
    answer = hook({"script": LISTING.replace("FILES", "files")}, *CENTS, flag, "3.005")
    assert answer.decision == "ask"
    assert "each one more adds $0.01" in answer.line
    assert "if `files` has about 300 entries" in answer.reason  # and a cent for the list
    assert "--set" not in answer.reason


@pytest.mark.parametrize(("files", "limit"), [("files.slice(0, 20)", "3"), ("files", "10.5")])
def test_a_list_that_the_script_or_the_client_bounds_within_the_limit_passes(hook, files, limit):
    assert hook({"script": LISTING.replace("FILES", files)}, *CENTS, "--ask-over", limit).decision is None


@pytest.mark.parametrize("items", [1500, 5000])
def test_a_launch_that_a_cap_cuts_short_is_judged_whole(hook, items):
    launch = {"script": PER_FILE.replace("FILES", f"Array.from({{ length: {items} }}, (_, n) => n)")}
    assert f"{items:,} agents, ${items // 100}, on" in hook(launch, *CENTS).line
    assert hook(launch, *CENTS, "--deny-over", "12").decision == "deny"
    assert hook(launch, *CENTS, "--deny-over", "1000").decision == "ask"


def test_one_trial_does_not_open_the_gate(hook):
    _, high, typical = map(float, re.findall(r"\$([\d.]*\d)", hook({"script": FOUR}).line))
    assert hook({"script": FOUR}, "--trials", 1, "--deny-over", (typical + high) / 2).decision == "deny"


def test_the_line_names_the_models_with_the_dearest_first(hook):
    script = META + "await agent('Look', { model: 'haiku' }); await agent('Judge', { label: 'judge' })"
    assert re.search(
        r"on fable-5-2 and haiku-[\d-]+\.", hook({"script": script}, model="claude-fable-5-2").line
    )
