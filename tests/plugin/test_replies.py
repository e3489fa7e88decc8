"""What `wfsim plugin` tells the mod."""

import io
import json
import time
from dataclasses import replace

import pytest

from tests.plugin.test_hook import FOUR, META
from wfsim.learning.results import CutShort, LiveForecast, Repeat, Resume, Surprise
from wfsim.model.spread import Spread
from wfsim.plugin import wording
from wfsim.plugin.messages import Cap, Limit, Risk, RunRequest, Size
from wfsim.plugin.replies import progress

RUN = {"name": "audit", "folder": "gone", "transcript": "gone.jsonl", "spent_usd": 12}
REST = Spread(p10=20, p50=29, p90=45, p95=50, mean=31)
AGENTS = Spread(p10=25, p50=30, p90=40, p95=45, mean=31)
HOUR = Spread(*[3600] * 5)
RESUME = Resume(REST, HOUR, AGENTS, agents_kept=9, repeats=())
LIVE = LiveForecast(
    run="wf_1",
    name="audit",
    status="running",
    spent_usd=12,
    elapsed_s=0,
    quiet_s=0,
    agents_done=9,
    agents_failed=0,
    agents_running=0,
    agents_to_come=AGENTS,
    usd=REST,
    seconds=HOUR,
    agents=AGENTS,
    rest_usd=REST,
    is_floor=False,
    stages=(),
    resume=RESUME,
    bill=None,
)
WORTHS = {"five_hour": 2}
OPEN_LIST = META + (
    "const schema = { type: 'object', properties: { files: { type: 'array', items: { type: 'string' } } } }\n"
    "const { files } = await agent('List them', { label: 'list', schema, expect: { tool_calls: 2 } })\n"
    "await parallel(files.map(file => () => agent(`Read ${file}`, { label: 'read', expect: { tool_calls: 2 } })))"
)


def run(moment="progress", **more):
    return RunRequest(moment=moment, **{**RUN, **more})


def rising_readings():
    """Ten points of the five-hour window for $20."""
    now = time.time()
    same = {"kind": "five_hour", "session": "s", "resets_at": now + 3600}
    return [{**same, "at": now - 100 + n, "percent_used": 10 + n, "session_usd": 2 * n} for n in range(11)]


@pytest.fixture
def send(cli, monkeypatch):
    def send_lines(*requests):
        lines = "".join(f"{json.dumps(request)}\n" for request in requests)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
        return cli("plugin")

    return send_lines


@pytest.fixture
def price(send, tmp_path):
    def price_of(script, caps=(), **limits):
        written = [
            {"kind": kind, "text": text, "setting": f"PLACE_{number}"}
            for kind, texts in limits.items()
            for number, text in enumerate(texts)
        ]
        event = {"tool_input": {"script": script}, "cwd": str(tmp_path)}
        return send({"moment": "launch", "event": event, "limits": written, "caps": caps}).json

    return price_of


@pytest.mark.parametrize(
    ("cap", "risks"),
    [
        (Cap(kind="run", limit=31, used=12), [Risk("run", is_sure=True)]),  # 12 + 20
        (Cap(kind="run", limit=40, used=12), [Risk("run", is_sure=False)]),  # 12 + 29
        (Cap(kind="run", limit=42, used=12), []),
        (Cap(kind="session", limit=100, used=72), [Risk("session", is_sure=False)]),
        (Cap(kind="five_hour", limit=80, used=66), [Risk("five_hour", is_sure=False)]),  # 66 + 29 / 2
        (Cap(kind="five_hour", limit=80, used=65), []),
        (Cap(kind="five_hour", limit=80, used=66, resets_in_s=1800), []),  # half of it is in the next window
        (Cap(kind="seven_day", limit=80, used=79), []),  # what its percent is worth is unknown
    ],
)
def test_a_cap_is_at_risk_if_the_typical_end_is_past_it(cap, risks):
    assert progress(run(caps=[cap]), LIVE, WORTHS).risks == risks


@pytest.mark.parametrize(
    ("kind", "more", "is_over"),
    [
        ("ask_over", {}, True),  # 12 + 45
        ("ask_over", {"approved": Size(usd=60, agents=10)}, False),
        ("deny_over", {"approved": Size(usd=60, agents=10)}, True),
        ("deny_over", {"approved": Size(usd=40, agents=30)}, False),  # the job has not grown
        ("deny_over", {"spent_usd": 30}, False),  # most of it is paid for
        ("deny_over", {"earlier_usd": 10}, False),  # 2 + 45, since a resume is judged on what remained
    ],
)
def test_a_limit_is_judged_again_on_the_high_cost_of_a_job_that_has_grown(kind, more, is_over):
    risks = progress(run(limits=[Limit(kind=kind, usd=50, setting="")], **more), LIVE, WORTHS).risks
    assert risks == [Risk(kind, is_sure=False)] * is_over


def test_the_status_line_has_the_runs_share_of_the_window_or_else_its_level():
    request = run(windows={"five_hour": 23.5}, spent_usd=11)
    assert progress(request, LIVE, WORTHS).text == "about $40 at the end, 20% of a five-hour window"
    assert progress(request, LIVE, {}).text.endswith("the five-hour window is 23.5% used")


def test_a_question_says_why_what_finishing_takes_and_what_a_stop_keeps():
    grown = [Surprise("discover", "files", "files", 400, 20, is_per_agent=False)]
    assert wording.why(grown) == "discover returned 400 files; about 20 were expected."
    figures = wording.figures(run("question"), LIVE, WORTHS)
    assert (
        "another $20 to $45 (typically $29), and take about 60 minutes. That is about $41 in all" in figures
    )
    assert wording.after_a_stop(LIVE).startswith("A stop keeps 9 finished agents of about 30, and a resume")


def test_what_a_resume_pays_twice_is_named_and_is_in_the_cost_to_finish():
    """Going on costs $29. A resume costs $8 more, for the repeats."""
    repeats = (
        Repeat("fix", "worktree", 2, 3.5),
        Repeat("vet", "cannot_continue", 1, 2),
        Repeat("test", "failure", 4, 2),
        Repeat("sum", "failure", 1, 0.5),
    )
    dearer = Spread(p10=28, p50=37, p90=53, p95=58, mean=39)
    live = replace(LIVE, resume=replace(RESUME, usd=dearer, repeats=repeats))
    keeps = wording.after_a_stop(live)
    assert "2 agents of `fix` in a worktree, where a stopped agent starts over ($3.50)" in keeps
    assert "5 agents of `test` and `sum` that came after one that failed ($2.50)" in keeps
    assert "1 agent of `vet` that Claude Code cannot continue, as after a skill or a compaction ($2)" in keeps
    assert "($49 after a stop)" in wording.figures(run("question"), live, WORTHS)
    assert "(typically $29)" in wording.figures(run("question"), live, WORTHS)
    assert "(typically $37)" in wording.figures(run("stop"), live, WORTHS)


def test_a_run_that_will_not_finish_is_not_given_a_cost_of_finishing():
    cut_short = replace(LIVE, cut_short=CutShort("agent_cap", REST, AGENTS))
    figures = wording.figures(run("question"), cut_short, WORTHS)
    assert figures.startswith("It will probably not finish its job. Going on would cost")


def test_a_forecast_that_leaves_agents_out_is_not_given_as_the_cost_to_finish():
    floor = replace(LIVE, is_floor=True)
    assert wording.figures(run("question"), floor, WORTHS) == "What finishing would cost is not known."
    assert wording.after_a_stop(floor).startswith("A stop keeps 9 finished agents, ")


def test_one_process_answers_each_line_and_outlives_a_request_that_fails(send):
    end = {**RUN, "moment": "end", "has_completed": True, "windows": {"five_hour": 20}}
    finished = send(end, {**RUN, "moment": "progress"}, {**end, "readings": rising_readings()})
    plain, failed, taught = map(json.loads, finished.out.splitlines())
    assert plain == {"text": "audit cost $12."}
    assert list(failed) == ["error"]
    assert taught == {"text": "audit cost $12, about 6% of a five-hour window."}


def test_the_lowest_limit_of_a_kind_holds_and_its_place_is_named(price):
    priced = price(FOUR, deny_over=["1,000", "$0.01", "500"])
    assert (priced["decision"], [limit["usd"] for limit in priced["limits"]]) == ("deny", [0.01])
    assert priced["reason"].endswith("is over the deny_over limit of $0.01. That limit is set by PLACE_1.")
    assert "Shrink the script" in priced["advice"]


@pytest.mark.parametrize("text", ["lots", "40%"])
def test_a_limit_that_cannot_be_checked_asks(price, text):
    priced = price(FOUR, deny_over=[text])
    assert priced["decision"] == "ask"
    assert "has not been checked against PLACE_0" in priced["reason"]


def test_an_open_list_alone_is_left_to_the_checkpoint(price, cli, tmp_path):
    (tmp_path / "open.js").write_text(OPEN_LIST)
    assert cli("estimate", str(tmp_path / "open.js"), "--fail-over", "40").code == 1
    assert price(OPEN_LIST, ask_over=["40"])["decision"] is None


@pytest.mark.parametrize(
    ("cap_usd", "words"), [(0.01, "It will probably not fit the cap."), (10_000, "It fits the cap.")]
)
def test_a_price_says_whether_it_fits_the_cap(price, cap_usd, words):
    assert price(FOUR, caps=[{"kind": "run", "limit": cap_usd, "used": 0}])["fit"] == words


def test_anything_else_on_stdin_is_bad_input(send):
    finished = send(["not", "a", "request"])
    assert finished.code == 2
    assert "not a request of the Claude Code plugin" in finished.err
