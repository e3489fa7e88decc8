import pytest

from tests.bill.ledgers import DOUBLE, Agent, Request, run_of
from wfsim.bill.print_mode import PrintCall, PrintInspection
from wfsim.bill.run import CacheMisses, Inspection


def test_a_stage_lists_its_dearest_model_first():
    bill = Inspection(run_of(Agent([Request(output=100)]), Agent([Request(output=100, tariff=DOUBLE)])))
    assert bill.stages[0].models == ("double", "plain")
    assert bill.to_json()["stages"][0] == {
        "name": "a",
        "model": "double, plain",
        "agents": 2,
        "usd": 0.006,
        "tokens": {
            "input": 0,
            "cache_write": 0,
            "cache_read": 0,
            "output": 200,
            "billed": 200,
            "displayed": 0,
        },
    }


@pytest.mark.parametrize(("gap_s", "expired"), [(299, 0), (301, 1)])
def test_a_cache_miss_costs_a_write_in_place_of_a_read(gap_s, expired):
    agent = Agent([Request(written=10_000), Request(written=11_000, at_s=gap_s)])
    # 10,000 tokens at $5 a million in place of $0.20.
    expected = CacheMisses(requests=1, expired=expired, tokens=10_000, extra_usd=0.048, cold_starts=1)
    assert Inspection(run_of(agent)).cache_misses == expected


def test_a_hit_a_compaction_and_another_agent_are_no_misses():
    hit_then_compaction = [Request(written=10_000), Request(read=10_000, written=500), Request(written=2_000)]
    bill = Inspection(run_of(Agent(hit_then_compaction), Agent([Request(written=30_000)])))
    assert bill.cache_misses.requests == 0


@pytest.mark.parametrize(("dearest_usd", "cap_usd"), [(0.001, 0.01), (0.2, 0.3), (1.01, 1.6), (82, 130)])
def test_a_cap_is_half_as_much_again_rounded_up_to_two_digits(dearest_usd, cap_usd):
    call = PrintCall(
        file="a.json", session="s", outcome="success", reason=None, usd=dearest_usd, seconds=1, spends=()
    )
    assert PrintInspection("calls", (call,)).suggested_max_budget_usd == cap_usd
