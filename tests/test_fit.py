"""The program that fits the roles, on made-up runs whose right answer is known."""

import json

import pytest

from tests.paths import ROOT
from wfsim.model.stage import Expectation


def logged_agent(role, requests, model="claude-opus-4-8"):
    """Starts at 20k, 8k of them shared, and grows by 2k; 600 tokens out take 2 + 10 s, and tools 3 s."""
    rows = [
        [15 * n, 0, 2000 if n else 12_000, 0, 18_000 + 2000 * n if n else 8000, 0] for n in range(requests)
    ]
    outputs = [300 if n % 2 else 900 for n in range(requests)]
    return {
        "phase": 1,
        "role": role,
        "model": model,
        "state": "done",
        "cached": False,
        "duration_s": 15 * requests,
        "displayed_tokens": None,
        "tool_calls": requests,
        "result_chars": 3500,
        "requests": rows,
        "requests_extra": [[2 + output / 60, 1, output] for output in outputs],
    }


def run(user, name, agents):
    return {"id": f"{user}{name}", "user": user, "status": "completed", "duration_s": 1, "agents": agents}


@pytest.fixture
def fitted(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from fit_roles import fit
    from real_runs import DataSet

    def fitted(runs):
        (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
        return fit(DataSet.read(tmp_path))

    return fitted


def test_the_fit_recovers_the_agents_that_it_is_given(fitted):
    data = fitted(
        run(user, scale, [logged_agent("verify", 4 * scale), logged_agent("implement", 12 * scale)] * 3)
        for user in "abcdefghijkl"
        for scale in (1, 2, 4)
    )
    assert (data["common"]["prefix_tokens"], data["common"]["prompt_tokens"]) == (8000, 12_000)
    assert (data["common"]["first_response_s"], data["tokens_per_s"]["opus"]) == (2, 60)
    verify, implement = data["roles"]["verify"], data["roles"]["implement"]
    assert (verify["output_tokens"], verify["result_tokens"]) == (600, 1000)
    assert verify["tool_result_tokens"] == pytest.approx(1400, rel=0.1)
    assert 8 < verify["requests"] < 10 and 20 < implement["requests"] < 24  # 8 and 24, drawn together
    # Runs differ by ln 2 either way, an sd of 0.57, and the stages of a run not at all.
    assert data["common"]["run_sd"] > 0.4 > 0.2 > verify["stage_sd"]


def test_the_fit_finds_a_generation_that_makes_twice_the_requests(fitted):
    older = [
        run(f"old{n}", "", [logged_agent("verify", 10), logged_agent("review", 20)] * 3) for n in range(21)
    ]
    agents = [logged_agent("verify", 20, "claude-opus-5"), logged_agent("review", 40, "claude-opus-5")] * 3
    models = fitted([*older, *(run(f"new{n}", "", agents) for n in range(20))])["models"]
    assert models["claude-opus-4-8"]["requests"] == 1
    assert models["claude-opus-5"]["requests"] == pytest.approx(2, rel=0.1)
    assert models["claude-opus-5"]["growth"] == pytest.approx(1, rel=0.1)


def test_the_fit_of_expectations_recovers_the_agents_that_it_is_given(monkeypatch):
    """Each makes 3 requests for 4 tool calls, which add 600 tokens of output and 1,400 of results in 15 s."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from fit_expectations import fit_expectations
    from real_runs import real_agent
    from sized_runs import SizedRun, SizedStage

    def sized(user, tool_calls):
        requests = 1 + tool_calls * 3 // 4
        entry = logged_agent("general", requests)
        entry["requests"][0] = [0, 0, 20_000, 0, 0, 0]
        entry["requests_extra"] = [[12, 1, 600]] * requests
        agents = (real_agent(user, entry),) * 2
        expectation = Expectation(tool_calls=tool_calls, minutes=requests / 4)
        stage = SizedStage(user, user, "claude-opus-4-8", 2, expectation, agents)
        return SizedRun(user, user, False, stage.model, (stage,), 2, 0, None)

    roles = json.loads((ROOT / "wfsim/model/data/roles.json").read_bytes())
    roles["common"] |= {"prefix_tokens": 8000, "prompt_tokens": 12_000}
    data = fit_expectations([sized(user, calls) for user in "abc" for calls in (4, 16, 60)], roles)
    agent = data["agent"]
    # The usual agent has 4 minutes for its 12.25 requests, which is the time of 16 of these.
    assert agent["output_tokens"] == pytest.approx(600 * 16 / 12.25, rel=0.02)
    assert agent["tool_result_tokens"] == pytest.approx(1400, rel=0.02)
    assert (data["output_power"], data["reading_power"]) == pytest.approx((1, 1), abs=0.02)
    assert agent["stage_sd"] < 0.02
