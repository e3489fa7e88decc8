"""The output of `claude -p`."""

import json
import os
from dataclasses import astuple

import pytest
from pytest import approx

from tests.records.run_files import RECORDS, codes, write, write_lines
from wfsim.api.inspecting import inspect
from wfsim.model.errors import InputError
from wfsim.records.read import read_run


def result(session, usd, subtype="success", **fields):
    """All of it is output, at $20 a million."""
    usage = {"claude-opus-5-6[1m]": {"outputTokens": usd * 50_000, "costUSD": usd}} if usd else {}
    totals = {"total_cost_usd": usd, "modelUsage": usage, "usage": {"output_tokens": 1}}
    return {
        "type": "result",
        "subtype": subtype,
        "session_id": session,
        "result": "PRIVATE",
        **totals,
        **fields,
    }


def test_a_json_result_gives_cost_by_model():
    bill = inspect(RECORDS / "pipeline/result.json")
    assert bill.usd == approx(0.458816)
    assert [(own.model, own.usd) for own in bill.models] == [
        ("claude-opus-5-6", approx(0.3444)),
        ("claude-sonnet-5-6", approx(0.114416)),
    ]
    assert astuple(bill.tokens)[:4] == (63, 73_900, 205_400, 8120)


def test_a_stream_with_several_results_is_one_call():
    bill = inspect(RECORDS / "continued/result.jsonl")
    assert (bill.usd, len(bill.calls)) == (approx(0.00144), 1)


@pytest.mark.parametrize(
    "saved",
    [
        lambda one: json.dumps(one, indent=2).encode(),
        lambda one: json.dumps([{"type": "system"}, one]).encode(),
        lambda one: json.dumps([{"type": "system"}, one], indent=1).encode(),
        lambda one: f"Warning: no stdin\r\n{json.dumps(one)}\r\n".encode("utf-16"),
        lambda one: f'{json.dumps(one)}\n{{"type":"result","total_cost_usd":'.encode(),
    ],
)
def test_a_result_however_it_was_saved(tmp_path, saved):
    (tmp_path / "out").write_bytes(saved(result("s", 2)))
    assert inspect(tmp_path / "out").usd == 2


def test_a_resumed_conversation_counts_once_and_its_cap_is_for_one_call(tmp_path, cli):
    files = {
        "a-resumed": result("long", 5),
        "b-first": result("long", 3),
        "c-copy": result("long", 3),
        "deep/other": result("short", 1),
        "runaway": result("lost", 40, "error_max_budget_usd"),
        "refused": result("api", 9, is_error=True),
    }
    for name, content in files.items():
        write_lines(tmp_path / f"logs/{name}.json", [content])
    bill = cli("inspect", "logs", "--json").json
    assert (bill["usd"], bill["conversations"], bill["tokens"]["output"]) == (55, 4, 55 * 50_000)
    assert [call["usd"] for call in bill["calls"]] == [2, 3, 1, 9, 40]
    assert bill["suggested_max_budget_usd"] == 4.5
    shown = cli("inspect", "logs").out
    assert ("--max-budget-usd 4.5" in shown, "PRIVATE" in shown) == (True, False)


@pytest.mark.parametrize(("version", "usd"), [("2.1.276", 8), ("2.1.277", 5)])
def test_older_clients_start_a_resumed_total_at_zero(tmp_path, version, usd):
    init = {"type": "system", "subtype": "init", "claude_code_version": version}
    assert (
        inspect(write_lines(tmp_path / "log.jsonl", [init, result("s", 3), init, result("s", 5)])).usd == usd
    )


def test_a_crash_that_zeroed_its_totals_keeps_the_earlier_ones(tmp_path):
    lines = [result("s", 3, result_index=0), result("s", 0, "error_during_execution", result_index=1)]
    bill = inspect(write_lines(tmp_path / "log.jsonl", lines))
    assert (bill.usd, bill.suggested_max_budget_usd) == (3, None)


def test_a_file_with_no_result_is_named(tmp_path):
    write_lines(tmp_path / "cut.jsonl", [{"type": "system", "subtype": "init"}])
    write_lines(tmp_path / "whole.json", [result("s", 1)])
    assert "cut.jsonl" in inspect(tmp_path).notices[0].message
    with pytest.raises(InputError, match="no result line"):
        inspect(tmp_path / "cut.jsonl")


def test_an_unknown_model_in_a_result_is_named_and_never_free(tmp_path):
    usage = {"glm-9": {"outputTokens": 1_000_000, "costUSD": 0, "costBasis": "unknown"}}
    bill = inspect(write_lines(tmp_path / "out.json", [result("s", 0, modelUsage=usage)]))
    assert (bill.usd, codes(bill)) == (20, ["unknown_model"])


def test_your_own_rates_reprice_a_result():
    rates = {"input": 2, "output": 10, "cacheRead": 0.1, "cacheWrite": 2.5}
    bill = inspect(RECORDS / "pipeline-289/result.json", values={"prices.overrides.claude-sonnet-5-5": rates})
    assert bill.usd == approx(0.466836 - 80_200 * 0.10e-6)


@pytest.mark.parametrize(("basis", "printed_usd"), [("list", 20), ("managed", 10)])
def test_an_organisation_s_multiplier_counts_once(machine, basis, printed_usd):
    machine.write("managed", modelPricing={"multiplier": 0.5})
    usage = {"claude-opus-5-6": {"outputTokens": 1_000_000, "costUSD": printed_usd, "costBasis": basis}}
    path = write_lines(machine.root / "out.json", [result("s", printed_usd, modelUsage=usage)])
    assert inspect(path).usd == 10
    assert inspect(path, values={"prices.multiplier": 2}).usd == 40


def test_a_result_is_no_pilot():
    with pytest.raises(InputError, match="totals but no agents"):
        read_run(RECORDS / "pipeline/result.json")


@pytest.mark.parametrize("total", ["NaN", "null", "-1", "1,"])
def test_a_result_with_no_usable_total_names_the_cause(tmp_path, total):
    (tmp_path / "out.json").write_text(f'{{"type": "result", "total_cost_usd": {total}}}')
    with pytest.raises(InputError, match="`total_cost_usd` is no number"):
        inspect(tmp_path / "out.json")


OVER_BUDGET = "Budget limit reached ($5.20 of $5.00); stopping background agents."
OUT_OF_TIME = 'Background tasks still running 10m after the last turn (workflow "x"); stopping them.'


@pytest.mark.parametrize("stderr", [OVER_BUDGET, OUT_OF_TIME, f"2027-01-04 02:00:00 {OVER_BUDGET}"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("place", [1, 2])
def test_a_call_whose_workflow_was_killed_is_no_success(tmp_path, stderr, indent, place):
    lines = [json.dumps(one, indent=indent) for one in (result("a", 2, result=OVER_BUDGET), result("b", 5.2))]
    lines.insert(place, stderr)
    (tmp_path / "night.log").write_text("\n".join(lines))
    bill = inspect(tmp_path / "night.log")
    assert [call.outcome for call in bill.calls] == ["success", "workflow_killed"]
    assert (bill.suggested_max_budget_usd, codes(bill)) == (3, ["workflow_cut_short"])


@pytest.mark.parametrize(
    ("status", "outcome"),
    [("killed", "workflow_killed"), ("failed", "workflow_failed"), ("completed", "success")],
)
def test_the_sessions_last_record_tells_how_a_call_ended(scratch_home, tmp_path, status, outcome):
    session = scratch_home / ".claude/projects/p/s"
    write(session, {}, [], run_id="wf_earlier", status="killed")
    write(session, {}, [], start=900, status=status)
    assert inspect(write_lines(tmp_path / "out.json", [result("s", 2)])).calls[0].outcome == outcome


def test_an_errors_text_is_no_success(tmp_path):
    bill = inspect(write_lines(tmp_path / "out.json", [result("s", 2, result="API Error: 529 Overloaded")]))
    assert (bill.calls[0].outcome, bill.suggested_max_budget_usd) == ("error", None)


def test_a_repriced_result_keeps_its_web_searches(tmp_path):
    usage = {
        "anthropic--claude-4.6-opus": {"outputTokens": 1000, "webSearchRequests": 3, "costBasis": "unknown"}
    }
    bill = inspect(write_lines(tmp_path / "out.json", [result("s", 0, modelUsage=usage)]))
    assert (bill.usd, codes(bill)) == (approx(0.025 + 0.03), [])


def test_results_behind_a_logs_stamps_and_after_a_damaged_one_are_read(tmp_path):
    lines = ['{"type":"result","total_cost_usd":', *(f"[02:00] {json.dumps(result(s, 2))}" for s in "ab")]
    (tmp_path / "night.log").write_text("\n".join(lines))
    bill = inspect(tmp_path / "night.log")
    assert (bill.usd, codes(bill)) == (4, ["damaged_result"])


def test_a_result_quoted_on_a_web_page_is_read(tmp_path):
    lines = [OVER_BUDGET, *json.dumps(result("s", 2), indent=2).splitlines()]
    text = "\n".join(f"> {line}" for line in lines).replace(" ", "\N{NO-BREAK SPACE}")
    (tmp_path / "paste.txt").write_text(text, encoding="utf-8")
    (call,) = inspect(tmp_path / "paste.txt").calls
    assert (call.usd, call.outcome) == (2, "workflow_killed")


def test_a_command_that_was_cut_off_among_whole_ones_is_named(tmp_path):
    init = {"type": "system", "subtype": "init", "claude_code_version": "2.1.358"}
    lines = [init | {"session_id": "cut"}, init | {"session_id": "whole"}, result("whole", 2)]
    assert codes(inspect(write_lines(tmp_path / "night.log", lines))) == ["no_result"]
    assert codes(inspect(write_lines(tmp_path / "night.log", lines[1:]))) == []


def test_a_count_that_falls_shows_that_totals_do_not_add_up(tmp_path):
    mostly_read = {"claude-opus-5-6": {"cacheReadInputTokens": 10_000_000, "costUSD": 2}}
    lines = [result("s", 3), result("s", 2, modelUsage=mostly_read), result("s", 4)]
    assert inspect(write_lines(tmp_path / "log.jsonl", lines)).usd == 9


def test_results_inside_a_scripts_own_json_or_in_colour(tmp_path):
    write_lines(tmp_path / "logs/wrapped.log", [{"jobs": [{"name": "a", "claude": result("a", 1)}]}])
    coloured = json.dumps(result("b", 2), indent=2).replace(": ", "\x1b[0m: \x1b[0;32m")
    (tmp_path / "logs/coloured.log").write_text(coloured, encoding="utf-8")
    assert inspect(tmp_path / "logs").usd == 3


@pytest.mark.skipif(os.name != "posix", reason="makes links")
def test_rotated_logs_and_linked_folders_count_once(tmp_path):
    write_lines(tmp_path / "logs/out.json.1", [result("a", 1)])
    write_lines(tmp_path / "logs/out.log-20270104", [result("b", 2)])
    write_lines(tmp_path / "archive/out.json", [result(None, 4)])
    write_lines(tmp_path / "beside.json", [result("d", 8)])
    for name, target in {"old": "archive", "older": "archive", "up": ".", "loop": "logs"}.items():
        (tmp_path / "logs" / name).symlink_to(tmp_path / target)
    assert inspect(tmp_path / "logs").usd == 7


FROM_PLUGIN = {"kind": "plugin", "name": "wfsim"}


def failed_by_plugin(session, usd, verb="stopped", **fields):
    text = f"A mod's http.fetch hook stopped this request: wfsim {verb} the workflow: It met the $5 cap."
    return result(session, usd, is_error=True, api_error="hook_denied", result=text, **fields)


def from_python(message):
    """As `dataclasses.asdict` gives the SDK's `ResultMessage`."""
    kept = {key: value for key, value in message.items() if key not in ("type", "modelUsage", "api_error")}
    return {"num_turns": 1, "origin": None, "uuid": None, **kept, "model_usage": message["modelUsage"]}


@pytest.mark.parametrize("saved", [dict, from_python])
@pytest.mark.parametrize("verb", ["stopped", "refused"])
def test_a_result_alone_shows_what_the_plugin_did(tmp_path, cli, verb, saved):
    write_lines(tmp_path / "out.json", [saved(failed_by_plugin("s", 5.2, verb))])
    bill = cli("inspect", "out.json", "--json").json
    [call] = bill["calls"]
    assert (call["outcome"], call["reason"]) == (f"workflow_{verb}", "It met the $5 cap.")
    assert (bill["usd"], bill["suggested_max_budget_usd"]) == (5.2, None)
    assert "It met the $5 cap." in " ".join(cli("inspect", "out.json").out.split())


@pytest.mark.parametrize(
    "lines",
    [
        [result("s", 5, origin=FROM_PLUGIN)],
        [from_python(result("s", 1)), from_python(failed_by_plugin("s", 5, origin=FROM_PLUGIN))],
        [failed_by_plugin("s", 4, result_index=1), result("s", 5, result_index=2)],
    ],
)
def test_a_success_beside_a_stop_is_the_same_stopped_call(tmp_path, lines):
    bill = inspect(write_lines(tmp_path / "out.jsonl", lines))
    assert [(call.outcome, call.usd) for call in bill.calls] == [("workflow_stopped", 5)]


def test_no_cap_comes_from_the_rest_of_a_stopped_run(tmp_path):
    lines = [failed_by_plugin("s", 5), result("s", 9), result("other", 2)]
    assert inspect(write_lines(tmp_path / "out.jsonl", lines)).suggested_max_budget_usd == 3


@pytest.mark.parametrize(
    "fields",
    [
        {"result": "Yesterday wfsim stopped the workflow: no matter."},
        {"origin": FROM_PLUGIN | {"name": "other"}},
    ],
)
def test_what_only_looks_like_a_stop(tmp_path, fields):
    bill = inspect(write_lines(tmp_path / "out.json", [result("s", 2, **fields)]))
    assert bill.calls[0].outcome == "success"


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("tag", [{}, {"type": "ResultMessage"}])
def test_the_python_sdks_messages(tmp_path, indent, tag):
    init = {
        "subtype": "init",
        "data": {"type": "system", "subtype": "init", "claude_code_version": "2.1.358"},
    }
    (tmp_path / "out.json").write_text(json.dumps([init, from_python(result("s", 2)) | tag], indent=indent))
    bill = inspect(tmp_path / "out.json")
    assert (bill.usd, bill.tokens.output, codes(bill)) == (2, 100_000, [])
