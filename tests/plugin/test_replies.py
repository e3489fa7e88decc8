"""What `wfsim plugin` tells the mod."""

import io
import json
import time
from dataclasses import replace

import pytest
from wfsim.plugin.launch_readings import save_launch_readings

from wfsim.learning.results import Repeat, Resume
from wfsim.model.spread import Spread
from wfsim.plugin import wording
from wfsim.plugin.messages import Cap, Request
from wfsim.plugin.outlook import Outlook
from wfsim.store.readings import usd_per_percent

RUN = {"name": "audit", "run_id": "wf_1", "folder": "gone", "transcript": "gone.jsonl", "spent_usd": 12}
REST = Spread(p10=20, p50=29, p90=45, p95=50, mean=31)
OUTLOOK = Outlook(rest_usd=REST, agents=30, resume=Resume(REST, 9, ()), usd_per_percent={"five_hour": 2})


def cap(kind, limit, used):
    return Cap(kind=kind, setting="THE_SETTING", limit=limit, used=used)


def rising_readings():
    """Ten points of the five-hour window for $20."""
    now = time.time()
    same = {"kind": "five_hour", "session": "s", "resets_at": now + 3600}
    return [{**same, "at": now - 100 + n, "percent_used": 10 + n, "session_usd": 2 * n} for n in range(11)]


@pytest.fixture
def ask(cli, monkeypatch):
    def send(request):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(request).encode())))
        return cli("plugin")

    return send


@pytest.mark.parametrize(
    ("one", "is_at_risk"),
    [
        (cap("run", 40, 12), True),  # 12 + 29
        (cap("run", 42, 12), False),
        (cap("session", 100, 72), True),
        (cap("five_hour", 80, 66), True),  # 66 + 29 / 2
        (cap("five_hour", 80, 65), False),
        (cap("seven_day", 80, 79), False),  # what its percent is worth is unknown
    ],
)
def test_a_cap_is_at_risk_if_the_typical_end_is_past_it(one, is_at_risk):
    assert (OUTLOOK.first_at_risk([one]) is one) == is_at_risk


def test_the_status_line_has_the_runs_share_of_the_window_or_else_its_level():
    request = Request(moment="progress", windows={"five_hour": 23.5}, **{**RUN, "spent_usd": 11})
    assert wording.progress(request, OUTLOOK) == "about $40 at the end, 20% of your window"
    assert wording.progress(request, Outlook(REST)) == "about $40 at the end, your window is 23.5% used"


def test_a_question_says_what_is_spent_what_finishing_costs_and_what_a_stop_keeps():
    text = wording.question(Request(moment="warning", **RUN), cap("run", 25, 12), OUTLOOK)
    assert text.startswith("audit has spent $12, and will probably pass your cap of $25 a run.")
    assert "another $20 to $45 (typically $29), and bring the run to about $41." in text
    assert "A stop keeps 9 finished agents of about 30, and a resume pays for nothing twice." in text


def test_what_a_resume_pays_twice_is_named_and_is_in_the_cost_to_finish():
    """Going on costs $29. A resume costs $8 more, for the repeats."""
    repeats = (
        Repeat("fix", "worktree", 2, 3.5),
        Repeat("vet", "cannot_continue", 1, 2),
        Repeat("test", "failure", 4, 2),
        Repeat("sum", "failure", 1, 0.5),
    )
    outlook = replace(OUTLOOK, resume=Resume(Spread(p10=28, p50=37, p90=53, p95=58, mean=39), 4, repeats))
    request = Request(moment="cap", **RUN)
    question = wording.question(request, cap("run", 12, 12), outlook)
    stop = wording.stopped(request, cap("run", 12, 12), outlook)
    for text in (question, stop):
        assert "2 agents of `fix` in a worktree, where a stopped agent starts over ($3.50)" in text
        assert "5 agents of `test` and `sum` that came after one that failed ($2.50)" in text
        assert (
            "1 agent of `vet` that Claude Code cannot continue, as after a skill or a compaction ($2)" in text
        )
        assert "nothing twice" not in text
    assert "(typically $29)" in question
    assert "Finishing after a stop would cost about $37." in question
    assert "another $28 to $53 (typically $37), and bring the run to about $49." in stop


def test_a_run_that_will_not_finish_is_not_given_a_cost_of_finishing():
    outlook = replace(OUTLOOK, will_finish=False)
    assert "will probably not finish" in wording.progress(Request(moment="progress", **RUN), outlook)
    assert "Finishing would" not in wording.question(
        Request(moment="cap", **RUN), cap("run", 12, 12), outlook
    )


def test_a_forecast_that_leaves_agents_out_is_not_given_as_the_cost_to_finish():
    floor = Outlook(REST, is_floor=True, agents=11, resume=Resume(REST, 9, ()))
    text = wording.question(Request(moment="cap", **RUN), cap("run", 12, 12), floor)
    assert "What finishing would cost is not known. A stop keeps 9 finished agents, " in text


def test_a_stop_is_explained_even_without_the_runs_files(ask):
    request = {**RUN, "moment": "stop", "session_id": "s1", "cap": cap("seven_day", 80, 80.2).model_dump()}
    text = ask(request).json["text"]
    assert "cap of 80% of the weekly window (now at 80.2%), with $12 spent" in text
    assert text.endswith("raise THE_SETTING, and ask Claude to resume run wf_1 in `claude --resume s1`.")


def test_readings_teach_what_a_percent_is_worth(ask):
    request = {**RUN, "moment": "end", "has_completed": True, "windows": {"five_hour": 20}}
    assert ask(request).json["text"] == "audit cost $12."
    taught = ask({**request, "readings": rising_readings()})
    assert taught.json["text"] == "audit cost $12, about 6% of your window."


def test_readings_at_a_launch_are_stored_and_junk_is_passed_over(monkeypatch):
    monkeypatch.setenv("WFSIM_WINDOW_READINGS", "[{")
    save_launch_readings()
    assert usd_per_percent("five_hour") is None
    monkeypatch.setenv("WFSIM_WINDOW_READINGS", json.dumps(rising_readings()))
    save_launch_readings()
    assert usd_per_percent("five_hour") == pytest.approx(2)


def test_anything_else_on_stdin_is_bad_input(ask):
    finished = ask(["not", "a", "request"])
    assert finished.code == 2
    assert "not a request of the Claude Code plugin" in finished.err
