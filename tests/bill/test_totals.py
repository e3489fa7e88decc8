from math import nan

import numpy as np
import pytest
from pytest import approx

from tests.bill.ledgers import DOUBLE, Agent, Request, ledger_of
from wfsim.bill.totals import (
    NO_SLOT,
    AgentRow,
    BilledTokens,
    agent_rows,
    assign_slots,
    by_class,
    by_stage,
    peak_slots,
)
from wfsim.model.ledger import State


def test_both_cache_lifetimes_are_one_class():
    classes = by_class(np.array([1.0, 20, 300, 4_000, 50_000]))
    assert classes == {"input": 1, "cache_write": 320, "cache_read": 4_000, "output": 50_000}


def test_billed_tokens_are_the_sum_of_the_rounded_classes():
    tokens = BilledTokens.of(np.array([1.4, 2.4, 3.4, 4.4, 5.4]), displayed=7.6)
    assert tokens == BilledTokens(input=1, cache_write=5, cache_read=4, output=5, billed=15, displayed=8)


def test_a_stage_adds_up_its_agents_and_models():
    ledger = ledger_of(
        Agent([Request(written=1_000), Request(output=1_000, tariff=DOUBLE)]),  # $0.005 and $0.04
        Agent([Request(read=10_000)], state=State.FAILED),  # $0.002
        Agent([Request(input=1_000)], stage=1),  # $0.004
        Agent(stage=1, state=State.REPLAYED),
        Agent(stage=2, state=State.QUEUED),
    )
    a, b, c = by_stage(ledger)
    assert (a.name, a.agents, a.usd) == ("a", 2, 0.047)
    assert a.usd_by_model == approx({"plain": 0.007, "double": 0.04})
    assert (b.agents, b.usd, list(b.usd_by_model)) == (1, 0.004, ["plain"])
    assert (c.agents, c.usd, c.usd_by_model) == (0, 0, {})


def test_an_agent_takes_the_lowest_free_slot():
    started_s = np.array([0, 0, 0, 10, nan, 30, 30])
    ended_s = np.array([20, 10, nan, 25, nan, 40, 40])
    assert assign_slots(started_s, ended_s).tolist() == [0, 1, 2, 1, NO_SLOT, 0, 1]


@pytest.mark.parametrize(
    ("started_s", "ended_s", "peak"),
    [
        ([], [], 1),
        ([nan], [nan], 1),
        ([0, 10, 20], [10, 20, 30], 1),
        ([0, 9.995], [10, 20], 1),  # timestamps a few milliseconds out of order
        ([0, 9.9], [10, 20], 2),
        ([0, 1, 2, 50], [nan, 9, 9, 60], 3),
    ],
)
def test_peak_slots(started_s, ended_s, peak):
    assert peak_slots(np.array(started_s, float), np.array(ended_s, float)) == peak


def test_agent_rows_hold_plain_values():
    ledger = ledger_of(
        Agent([Request(read=10_000), Request(output=500)], times_s=(0, 1.23456, 2, 9), prefix_read=True),
        Agent([Request(written=1_000)], state=State.RUNNING, times_s=(0, 1, 1, nan)),
        Agent(stage=1, state=State.QUEUED),
    )
    assert agent_rows(ledger, time_digits=3) == [
        AgentRow(
            "a:0",
            "a",
            "completed",
            0,
            1.235,
            2,
            9,
            "read",
            0.012,
            2,
            billed_tokens=10_500,
            displayed_tokens=0,
            attempts=1,
        ),
        AgentRow(
            "a:1",
            "a",
            "running",
            0,
            1,
            1,
            None,
            "written",
            0.005,
            1,
            billed_tokens=1_000,
            displayed_tokens=1_000,
            attempts=1,
        ),
        AgentRow(
            "b:2",
            "b",
            "queued",
            0,
            None,
            None,
            None,
            None,
            0,
            0,
            billed_tokens=0,
            displayed_tokens=0,
            attempts=1,
        ),
    ]
