"""What a response is billed for beyond its top-level counts: the advisor, compaction, a fallback, web search."""

from dataclasses import astuple

import pytest
from pytest import approx

from tests.records.run_files import answer, codes, prompt, row, write, write_lines
from wfsim.api.inspecting import inspect
from wfsim.records.observations import observed_agents


def bill_of(folder, *lines, **values):
    return inspect(write(folder, {"a1": [prompt(), *lines]}, [row(1, "A", "a1")]), values=values)


def iteration(kind, plain=0, write=0, read=0, output=0, **fields):
    counts = {"input_tokens": plain, "cache_creation_input_tokens": write, "cache_read_input_tokens": read}
    return {"type": kind, **counts, "output_tokens": output, **fields}


ADVICE = iteration("advisor_message", plain=100_000, output=10_000, model="claude-fable-5-2")
ADVICE_USD = 0.1 * 8 + 0.01 * 40


def advised(id="m", seconds=1, advice=ADVICE, **usage):
    """Its own two passes cost 3,000 x $5 + 202,000 x $0.20 + 300 x $20 a million: $0.0614."""
    first = iteration("message", write=2000, read=100_000, output=100)
    second = iteration("message", write=1000, read=102_000, output=200)
    return answer(
        id, seconds, write=3000, read=202_000, output=300, iterations=[first, advice, second], **usage
    )


def test_the_advisor_is_billed_once_at_its_own_rates(tmp_path, cli):
    bill = bill_of(tmp_path / "s", advised(), advised())
    agent = bill.agents[0]
    assert (bill.usd, bill.run.advisor_usd) == (approx(0.0614 + ADVICE_USD), approx(ADVICE_USD))
    assert (agent.requests, agent.model, agent.tokens.displayed) == (1, "claude-opus-5-6", 103_000)
    assert bill.stages[0].models == ("claude-fable-5-2", "claude-opus-5-6")
    assert "$1.20 for the advisor" in cli("inspect", "s").out


def test_the_advisor_is_not_as_fast_as_its_agent(tmp_path):
    assert bill_of(tmp_path, advised(speed="fast")).usd == approx(2 * 0.0614 + ADVICE_USD)


def test_the_line_names_an_advisor_that_the_iteration_does_not(tmp_path):
    line = advised(advice=ADVICE | {"model": None}) | {"advisorModel": "claude-fable-5-2"}
    assert bill_of(tmp_path, line).run.advisor_usd == approx(ADVICE_USD)


def test_the_advisor_is_no_miss_and_hides_none(tmp_path):
    bill = bill_of(tmp_path, answer("a", write=100_000), advised("b", 60), answer("c", 660, write=105_000))
    assert astuple(bill.cache_misses) == (1, 1, 103_000, approx(103_000 * 4.8e-6), 1)


def test_the_advisor_is_no_part_of_an_agents_measured_size(tmp_path):
    (agent,) = observed_agents(bill_of(tmp_path, advised()).run, [0])
    assert (agent.output_tokens, agent.missed_tokens) == (300, 0)


def test_the_top_level_stands_where_the_models_own_passes_do_not_add_up(tmp_path):
    bill = bill_of(tmp_path, answer("m", write=10_000, iterations=[ADVICE, iteration("message", write=1)]))
    assert bill.usd == approx(0.05 + ADVICE_USD)


def test_writes_for_an_hour_stay_so_across_passes(tmp_path):
    bill = bill_of(tmp_path, advised(cache_creation={"ephemeral_1h_input_tokens": 3000}))
    assert bill.usd == approx(0.0614 + 3000 * (8 - 5) / 1e6 + ADVICE_USD)


def test_a_long_prompts_tier_goes_by_each_pass(tmp_path):
    passes = [iteration("message", read=60_000), iteration("message", read=61_000)]
    line = answer("m", read=121_000, iterations=passes, model="claude-haiku-5-5")
    assert bill_of(tmp_path, line).usd == approx(121_000 * 0.01e-6)


def test_a_call_of_the_advisor_with_no_counts_is_said(tmp_path):
    call = [{"type": "server_tool_use", "name": "advisor", "input": {}}]
    assert codes(bill_of(tmp_path, answer("m", write=1000, final=False, content=call))) == [
        "uncounted_advice"
    ]


def test_a_compaction_by_the_api_is_billed(tmp_path):
    passes = [iteration("compaction", plain=100_000, output=10_000), iteration("message", write=1000)]
    bill = bill_of(tmp_path, answer("m", write=1000, iterations=passes))
    assert (bill.usd, codes(bill)) == (approx(0.4 + 0.2 + 0.005), ["api_compactions"])
    assert (bill.tokens.displayed, bill.agents[0].requests) == (1000, 1)


@pytest.mark.parametrize(("output", "declined_usd"), [(0, 0), (100, 0.01 * 8 + 0.0001 * 40)])
def test_a_model_that_declined_is_billed_only_if_it_wrote(tmp_path, output, declined_usd):
    passes = [
        iteration("message", plain=10_000, output=output, model="claude-fable-5-2"),
        iteration("fallback_message", write=10_000, model="claude-opus-5-6"),
    ]
    assert bill_of(tmp_path, answer("m", write=10_000, iterations=passes)).usd == approx(0.05 + declined_usd)


@pytest.mark.parametrize("multiplier", [1, 0.5])
def test_web_searches_are_in_every_total(tmp_path, cli, multiplier):
    line = answer("m", write=10_000, server_tool_use={"web_search_requests": 3, "web_fetch_requests": 9})
    bill = bill_of(tmp_path / "s", line, line, prices={"multiplier": multiplier})
    totals = [bill.usd, bill.agents[0].usd, bill.stages[0].usd, sum(cost.usd for cost in bill.classes)]
    assert totals == approx([multiplier * (0.05 + 0.03)] * 4)
    assert "web search, ×3" in cli("inspect", "s").out
    assert cli("inspect", "s", "--html", "bill.html").code == 0


def test_searches_with_no_final_line_are_counted_from_their_blocks(tmp_path):
    search = {"type": "server_tool_use", "name": "web_search", "input": {}}
    bill = bill_of(tmp_path, answer("m", write=1000, final=False, content=[search, search]))
    assert astuple(bill.classes[-1]) == ("web_search", 0, approx(0.02))


def test_the_main_conversation_is_billed_alike(tmp_path):
    write_lines(tmp_path / "s.jsonl", [prompt(), advised(server_tool_use={"web_search_requests": 1})])
    assert bill_of(tmp_path / "s").run.conversation.usd == approx(0.0614 + ADVICE_USD + 0.01)
