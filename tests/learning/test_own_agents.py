"""How a run's own agents size the rest of it."""

from statistics import NormalDist

import numpy as np
import pytest
from pytest import approx

import wfsim
from benchmarks.live_layout import LiveRun
from tests.learning.jobs import FAN_OUT, HEAD, agent_usd, check, items


@pytest.mark.parametrize("requests", [3, 40])
def test_finished_agents_size_their_stage(run, requests):
    run.launch(FAN_OUT, items(40))
    cold = wfsim.progress(run.folder)
    check(run, items(12), requests)
    live = wfsim.progress(run.folder)
    assert live.usd.p50 == approx(40 * agent_usd(requests), rel=0.1)
    assert live.usd.p90 / live.usd.p10 < (cold.usd.p90 / cold.usd.p10) ** 0.5


def test_the_quick_agents_finishing_first_does_not_lower_the_forecast(run):
    # Requests are log-normal around 12. Sixteen agents of 64 start together, and are seen after ten requests.
    sizes = [round(12 * np.exp(0.5 * NormalDist().inv_cdf((rank + 0.5) / 16))) for rank in range(16)]
    run.launch(FAN_OUT, items(64))
    check(run, items(16), requests=0, finish=False)
    for made in range(1, 11):
        run.request(*(f"check:item{rank}" for rank, size in enumerate(sizes) if size >= made))
        for rank, size in enumerate(sizes):
            if size == made:
                run.finish(f"check:item{rank}")
    true_usd = 4 * sum(map(agent_usd, sizes))
    by_finished_usd = 64 * np.mean([agent_usd(size) for size in sizes if size <= 10])
    assert by_finished_usd < 0.6 * true_usd
    assert wfsim.progress(run.folder).usd.p50 == approx(true_usd, rel=0.15)


def test_agents_that_have_outgrown_their_role_raise_the_forecast_before_any_ends(run):
    run.launch(FAN_OUT, items(20))
    check(run, items(4), requests=70, finish=False)
    live = wfsim.progress(run.folder)
    assert live.agents_done == 0
    assert live.usd.p50 > 20 * agent_usd(70) * 0.9


def test_a_stage_that_has_not_begun_moves_part_of_the_way_with_those_that_have(tmp_path):
    script = FAN_OUT + "\nawait agent('Sum up', { label: 'summary' })"
    summary_usd = []
    for requests in (4, 40):
        run = LiveRun(tmp_path / str(requests))
        run.launch(script, items(6))
        check(run, items(6), requests)
        summary_usd.append(wfsim.progress(run.folder).rest_usd.p50)
    assert 1.3 < summary_usd[1] / summary_usd[0] < agent_usd(40) / agent_usd(4)


def test_the_lists_so_far_size_those_to_come(run):
    script = """const LIST = { type: 'object', properties: { findings: { type: 'array', items: { type: 'string' } } } }
await pipeline(args, item => agent(`Check ${item}`, { label: `check:${item}`, schema: LIST }),
  found => parallel(found.findings.map(one => () => agent(`Verify ${one}`, { label: 'verify' }))))"""
    run.launch(HEAD + script, items(20))
    check(run, items(8), finish=False)
    for name in items(8):
        run.finish(f"check:{name}", {"findings": [f"{name}-{number}" for number in range(11)]})
    agents = wfsim.progress(run.folder).agents
    assert agents.p10 < 20 + 20 * 11 < agents.p90
    assert agents.p50 == approx(20 + 20 * 11, rel=0.1)


def test_the_same_files_give_the_same_forecast(run):
    run.launch(FAN_OUT, items(9))
    check(run, items(2), finish=False)
    assert wfsim.progress(run.folder).usd == wfsim.progress(run.folder).usd
    assert wfsim.progress(run.folder).usd != wfsim.progress(run.folder, seed=1).usd


def test_earlier_runs_size_a_run_that_has_only_been_launched(run, scratch_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(3):
        earlier = LiveRun(scratch_home / ".claude", f"wf_{number}", session=f"earlier{number}", cwd=tmp_path)
        earlier.launch(FAN_OUT, items(6))
        check(earlier, items(6), requests=2)
        earlier.end()
    assert len(wfsim.history().runs) == 3
    run.launch(FAN_OUT, items(6))
    informed = wfsim.progress(run.folder).usd.p50
    cold = wfsim.progress(run.folder, history=False).usd.p50
    true_usd = 6 * agent_usd(2)
    assert informed / true_usd < (cold / true_usd) ** 0.5
