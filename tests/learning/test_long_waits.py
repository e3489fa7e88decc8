"""Cache misses that came from long waits follow `cache_ttl`, wherever they were learnt.

An agent makes 12 requests that each add 10k of context and answer with 1k. Its 4th, 7th and 10th follow a wait.
On Opus 5.5 a million tokens cost $5 to write for 5 minutes, $8 for an hour, $0.20 to read and $20 as output.

    5m: (120k + 180k) written, 480k read and 12k of output make $1.836.
    1h: 120k written, 660k read and the same output make $1.332.
"""

import pytest
from pytest import approx

import wfsim
from benchmarks.live_layout import LiveRun
from tests.learning.jobs import FAN_OUT, items

AGENT_USD = {"5m": 1.836, "1h": 1.332}
AGENTS = 12
SCRIPT = FAN_OUT.replace("args.map", f"{items(AGENTS)}.map")


@pytest.fixture
def run(scratch_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.js").write_text(SCRIPT)
    return LiveRun(scratch_home / ".claude", cwd=tmp_path)


def build(run, agents=AGENTS, wait_s=540):
    run.launch(SCRIPT)
    labels = [f"check:{name}" for name in items(agents)]
    for label in labels:
        run.start(label, f"Check {label.removeprefix('check:')}")
    for request in range(12):
        if request in (3, 6, 9):
            run.now_s += wait_s
        run.request(*labels)
    for label in labels:
        run.finish(label)


def agent_usd(source, **options):
    """Return what an agent costs with each lifetime."""
    usd = {}
    for lifetime in AGENT_USD:
        workflow = wfsim.load(source, {"cache_ttl": lifetime, "model": "claude-opus-5-5"}, **options)
        usd[lifetime] = wfsim.estimate(workflow).usd.mean / AGENTS
    return usd


@pytest.mark.parametrize("lifetime", AGENT_USD)
@pytest.mark.parametrize("wait_s", [540, 3000], ids=["some are long", "their mean is long"])
def test_a_pilot_with_either_lifetime_prices_both(run, lifetime, wait_s):
    run.cache_ttl = lifetime
    build(run, wait_s=wait_s)
    run.end()
    assert agent_usd("job.js", pilots=[run.id], history=False) == approx(AGENT_USD, rel=0.07)


def test_a_wait_of_over_an_hour_misses_either_cache(run):
    build(run, wait_s=3700)
    run.end()
    usd = agent_usd("job.js", pilots=[run.id], history=False)
    assert usd["1h"] == approx(0.3 * 8 + 0.48 * 0.2 + 0.012 * 20, rel=0.15)


@pytest.mark.parametrize("lifetime", AGENT_USD)
def test_a_scenario_from_a_run_prices_both(run, lifetime, cli):
    run.cache_ttl = lifetime
    build(run)
    run.end()
    assert cli("init", "job.yaml", "--from", run.id).code == 0
    assert agent_usd("job.yaml", history=False) == approx(AGENT_USD, rel=0.07)


def test_history_finds_the_hour_cheaper(run):
    build(run)
    run.end()
    usd = agent_usd("job.js")
    assert usd["1h"] < 0.95 * usd["5m"]


@pytest.mark.parametrize("lifetime", AGENT_USD)
def test_the_rest_of_a_live_run_follows_the_lifetime(run, lifetime):
    build(run, agents=8)
    live = wfsim.progress(run.folder, values={"cache_ttl": lifetime})
    assert live.rest_usd.mean / 4 == approx(AGENT_USD[lifetime], rel=0.1)
