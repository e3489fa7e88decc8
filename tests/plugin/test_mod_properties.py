"""The whole mod under random sessions: agents, forks, side requests, failures, and two runs at once."""

from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tests.plugin.quick_mod import play

READING_MS = 1


def requests(*kinds, **more):
    """A request costs from 1 cent to $2."""
    return st.fixed_dictionaries(
        {
            "kind": st.sampled_from(kinds),
            "model": st.sampled_from(["dear", "cheap"]),
            "tokens": st.integers(10_000, 500_000),
            "ms": st.integers(20, 3000),
            **more,
        }
    )


STEPS = requests("streamed", "streamed", "streamed", "whole", "search", "compaction", "broken")
FORKS = requests("fork", moves=st.lists(STEPS, min_size=1, max_size=4))
AGENTS = st.builds(
    lambda first, rest: [first, *rest], requests("streamed", "whole"), st.lists(STEPS | FORKS, max_size=4)
)
RUNS = st.fixed_dictionaries(
    {
        "startMs": st.integers(0, 2000),
        "slots": st.integers(1, 4),
        "agents": st.lists(AGENTS, min_size=3, max_size=10),
    }
)
LAUNCHES = st.lists(RUNS, min_size=1, max_size=2)


def main_moves(*kinds):
    return st.lists(requests(*kinds, gapMs=st.integers(0, 2000)), max_size=5)


def passed_by_usd(run, cap_usd, bills):
    """Return what the requests cost that started when these bills had used up a cap.

    One that is billed while the mod reads the total still counts as in flight.
    """

    def billed_before_usd(request):
        return sum(bill["usd"] for bill in bills if bill["atMs"] < request["atMs"] - READING_MS)

    return sum(request["usd"] for request in run["requests"] if billed_before_usd(request) >= cap_usd + 1e-9)


def ambiguous_usd(bills):
    """Return what was billed to two payers in the same moment. One total cannot always tell whose that is."""

    def is_beside_another(bill):
        return any(
            other["payer"] != bill["payer"] and abs(other["atMs"] - bill["atMs"]) <= 3 for other in bills
        )

    return sum(bill["usd"] for bill in bills if is_beside_another(bill))


@given(LAUNCHES, main_moves("turn", "compaction", "subagent", "stray"), st.integers(1, 15))
def test_the_tallies_and_the_main_conversation_add_up_to_the_sessions_total(launches, main, cap_usd):
    seen = play({"env": {"WFSIM_CAP_USD": str(cap_usd)}, "main": main, "launches": launches})
    tallies_usd = [run["tallyUsd"] for run in seen["runs"]]
    assert sum(tallies_usd) + seen["mainTallyUsd"] == approx(seen["totalUsd"])
    assert [run["storedUsd"] for run in seen["runs"]] == approx(tallies_usd)


@given(LAUNCHES, main_moves("turn", "compaction", "subagent"), st.integers(1, 15))
def test_each_run_pays_its_own_dollars_and_starts_no_request_past_its_cap(launches, main, cap_usd):
    seen = play({"env": {"WFSIM_CAP_USD": str(cap_usd)}, "main": main, "launches": launches})
    doubt_usd = ambiguous_usd(seen["bills"]) + 1e-9
    for run in seen["runs"]:
        assert run["tallyUsd"] == approx(run["usd"], abs=doubt_usd)
        own_bills = [bill for bill in seen["bills"] if bill["payer"] == run["id"]]
        assert passed_by_usd(run, cap_usd + doubt_usd, own_bills) == 0
        assert run["usd"] <= cap_usd + 2 * run["slots"] + doubt_usd


@given(LAUNCHES, main_moves("turn", "compaction", "subagent", "stray"), st.integers(1, 15))
def test_no_request_of_a_run_starts_past_the_sessions_cap(launches, main, cap_usd):
    seen = play({"env": {"WFSIM_SESSION_CAP_USD": str(cap_usd)}, "main": main, "launches": launches})
    assert [passed_by_usd(run, cap_usd, seen["bills"]) for run in seen["runs"]] == [0] * len(launches)


def test_a_cost_that_no_event_tells_of_goes_to_the_live_run():
    step = {"kind": "streamed", "model": "dear", "tokens": 250_000, "ms": 3000}
    stray = {"kind": "stray", "model": "dear", "tokens": 100_000, "gapMs": 1000}
    seen = play({"env": {}, "main": [stray], "launches": [{"startMs": 0, "slots": 1, "agents": [[step]]}]})
    assert seen["runs"][0]["tallyUsd"] == approx(1 + 0.4)
