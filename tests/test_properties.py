"""What holds of any scenario, tried on random ones."""

import json
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import astuple
from itertools import count
from multiprocessing import get_context

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx

import wfsim
from tests.workflows import CENT, EXAMPLE, example, forecast, scenario_text
from wfsim.forecast.trials import Study, first_launch
from wfsim.model import units
from wfsim.report.headline import estimate_headline, stage_rows

SEEDS = st.integers(0, 999)
SIZES = st.sampled_from([1, 2, 3, 0, "1 to 4", "n"])
MISHAPS = st.sampled_from([{}, {}, {"failure_rate": "30%"}, {"schema": "s", "schema_miss_rate": "80%"}])
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "model": st.sampled_from(["sonnet", "haiku", "haiku-4-5"]),
        "role": st.sampled_from(["review", "verify"]),
        "isolation": st.just("worktree"),
        "usage": st.sampled_from(
            [EXAMPLE, EXAMPLE | {"request_time": 400}, {"requests": 12, "tool_result_tokens": "20k"}]
        ),
    },
)
SESSIONS = st.fixed_dictionaries(
    {"concurrency": st.integers(1, 6)},
    optional={"stagger": st.just(0), "cache_ttl": st.just("1h"), "usage": st.just(EXAMPLE)},
)
SPEND_LIMITS = st.sampled_from(
    [
        {},
        {"max_budget_usd": 0.3},
        {"usage_limit": {"usd_per_percent": 0.004, "resets_in": "1h"}},
        {"usage_limit": {"usd_per_percent": 0.004, "auto_continue": False}},
        {"rate_limit": {"itpm": 50_000}},
    ]
)


@st.composite
def scenarios(draw, failures=MISHAPS, limits=SPEND_LIMITS, only_grows=False):
    """With `only_grows`, no step runs because a list is empty, or ends because it is not."""
    numbers, lists = count(), []

    def size():
        return draw(st.sampled_from(lists) | SIZES if lists else SIZES)

    def chance():
        named = [*lists, *(() if only_grows else (f"no {name}" for name in lists))]
        return draw(st.sampled_from(["60%", *named]))

    def agent():
        number = next(numbers)
        step = {"agent": f"a{number}", "failure_rate": 0, **draw(OPTIONS), **draw(failures)}
        if draw(st.booleans()):
            step["count"] = size()
        if lists and draw(st.booleans()):
            step["reads"] = [lists[-1]]
        if draw(st.booleans()):
            step["returns"] = {f"list{number}": draw(st.sampled_from([1, 2, 0.7, "0.5 to 2"]))}
            lists.append(f"list{number}")
        return step

    def branch(depth):
        known = len(lists)
        own = steps(depth)
        del lists[known:]  # no branch sees another's
        return own

    def step(depth):
        kind = draw(st.sampled_from(["agent", "stop", *(["pipeline", "parallel", "repeat"] * bool(depth))]))
        own = {"chance": chance()} if kind != "stop" and draw(st.integers(0, 4)) == 4 else {}
        if kind == "pipeline":
            keys = draw(st.sampled_from([{}, {}, {"keep": "70%"}, {"cap": 2}, {"per_agent": 2}]))
            return own | {"pipeline": size(), **({} if only_grows else keys), "steps": steps(depth - 1)}
        if kind == "parallel":
            return own | {"parallel": [branch(depth - 1), branch(depth - 1)]}
        if kind == "repeat":
            known = len(lists)
            own |= {"repeat": draw(st.integers(1, 3)), "steps": steps(depth - 1)}
            return own | ({"until_dry": 1} if len(lists) > known and draw(st.booleans()) else {})
        return {"stop": "20%" if only_grows else chance()} if kind == "stop" else own | agent()

    def steps(depth):
        return [agent(), *(step(depth) for _ in range(draw(st.integers(0, 2))))]

    body = [{"pipeline": "n", "steps": steps(1)}, *(step(2) for _ in range(draw(st.integers(0, 2))))]
    return json.dumps({"inputs": {"n": 3}, "settings": draw(SESSIONS) | draw(limits), "steps": body})


UNLIMITED = scenarios(limits=st.just({}))
HEALTHY = scenarios(failures=st.just({}), limits=st.just({}))


@given(scenarios(), SEEDS)
def test_slots_are_never_exceeded(text, seed):
    workflow = wfsim.loads(text)
    run = wfsim.trace(workflow, seed=seed, trial=1)
    started = [agent for agent in run.agents if agent.started_s is not None]
    for agent in started:
        now_s = agent.started_s + 1e-5
        assert sum(other.started_s <= now_s < other.ended_s for other in started) <= workflow.settings.slots
        assert agent.queued_s <= agent.started_s <= agent.ended_s <= run.seconds + 1e-5


@given(scenarios(), SEEDS)
def test_tokens_are_conserved(text, seed):
    workflow = wfsim.loads(text)
    ledger = wfsim.trace(workflow, seed=seed, trial=1).ledger
    uncached = wfsim.trace(workflow.with_values({"prompt_caching": False}), seed=seed, trial=1).ledger
    tokens = ledger.requests.tokens
    context, read, later = tokens[:4].sum(axis=0), tokens[3], np.diff(ledger.request_agent) == 0
    assert (tokens >= 0).all() and (tokens == tokens.round()).all()
    assert (read[1:] <= context[:-1])[later].all()  # only what an earlier request left can be read
    if not (workflow.settings.usage_limit or workflow.settings.max_budget_usd):
        assert context.tolist() == uncached.requests.tokens[0].tolist()  # the cache changes only their class


@given(
    st.lists(
        st.tuples(st.integers(1, 3), st.sampled_from([7, 140, 290, 310]), st.booleans()),
        min_size=2,
        max_size=5,
    ),
    st.integers(1, 4),
    st.sampled_from([0, 2, 5]),
)
def test_billing_agrees_with_a_cache_that_is_played_request_by_request(stages, slots, stagger):
    steps = [
        {"agent": f"a{n}", "usage": {"requests": requests, "request_time": seconds}, "schema": str(own)}
        for n, (requests, seconds, own) in enumerate(stages)
    ]
    text = f"- {json.dumps({'pipeline': 3, 'steps': steps})}"
    run = wfsim.trace(example(text, {"first_response": 3}, concurrency=slots, stagger=stagger))
    requests = sorted(
        (agent.first_request_s + turn * seconds, agent.id, turn, own)
        for agent in run.agents
        for turns, seconds, own in [stages[int(agent.stage[1:])]]
        for turn in range(turns)
    )
    readable_s, expires_s, usd = {}, {}, dict.fromkeys((agent.id for agent in run.agents), 0.0)
    for now_s, agent, turn, prefix in requests:
        context, read = 12_000 + 2_000 * turn, 0
        for entry, size in ((prefix, 10_000), (agent, context - 2_000)):
            if now_s > expires_s.get(entry, -1):
                readable_s[entry] = now_s + 3
            read, expires_s[entry] = size if now_s >= readable_s[entry] else read, now_s + 300
        usd[agent] += (5 * (context - read) + 0.2 * read + 20 * 500) / 1e6
    assert {agent.id: agent.usd for agent in run.agents} == approx(usd)


@settings(max_examples=25)
@given(scenarios(), SEEDS)
def test_the_parts_add_up_to_the_total(text, seed):
    workflow = wfsim.loads(text)
    estimate = forecast(workflow, 5, seed=seed)
    tokens, run = estimate.tokens, wfsim.trace(workflow, seed=seed, trial=3)
    assert sum(stage.usd.mean for stage in estimate.stages) == approx(estimate.usd.mean)
    assert sum(stage.agents.mean for stage in estimate.stages) == approx(estimate.agents.mean)
    assert sum(estimate.usd_by_token_class.values()) == approx(estimate.usd.mean)
    classes = (tokens.input, tokens.cache_write, tokens.cache_read, tokens.output)
    assert sum(own.mean for own in classes) == approx(tokens.billed.mean)
    assert sum(agent.usd for agent in run.agents) == approx(run.usd) == approx(estimate.outcomes.usd[3])
    assert estimate.to_finish.usd.mean >= estimate.usd.mean - 1e-9
    json.dumps(estimate.to_json(), allow_nan=False)


@settings(max_examples=40)
@given(scenarios(), SEEDS)
def test_a_trial_is_the_same_in_any_batch(text, seed):
    workflow, study = wfsim.loads(text), Study(trials=1, seed=seed)
    together = first_launch(workflow, workflow.draws(study.seed, np.arange(6))).take(np.array([2, 5]))
    apart = first_launch(workflow, workflow.draws(study.seed, np.array([2, 5])))
    for name, column in vars(together).items():
        np.testing.assert_allclose(column, getattr(apart, name), rtol=1e-9, err_msg=name)


def test_one_seed_gives_one_answer_with_any_executor():
    def answer(seed=1, executor=None):
        return wfsim.estimate(wfsim.load("migrate"), trials=500, seed=seed, executor=executor).to_json()

    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(1, get_context("spawn")) as processes:
        assert answer() == answer(executor=threads) == answer(executor=processes) != answer(seed=2)


@settings(max_examples=40)
@given(HEALTHY, SEEDS)
def test_an_unchanged_completed_run_relaunches_for_nothing(text, seed):
    relaunch = wfsim.relaunch(wfsim.loads(text), seed=seed).to_json()
    assert relaunch["relaunch_usd"] == 0 < relaunch["first_usd"] or not relaunch["agents"]
    assert all(agent["outcome"] == "replayed" for agent in relaunch["agents"])


@settings(max_examples=25)
@given(HEALTHY, st.sampled_from(["2.1.289", "2.1.330", "2.1.358"]), st.data())
def test_a_replayed_agent_is_never_billed(text, client, data):
    workflow = wfsim.loads(text, {"client": client})
    run = wfsim.trace(workflow)
    assume(run.agents)
    struck = data.draw(st.sampled_from([agent.id for agent in run.agents]))
    incident = data.draw(
        st.sampled_from([{"fail": struck}, {"edit": struck}, {"stop_at_s": run.seconds / 2}])
    )
    relaunch = wfsim.relaunch(workflow, **incident).to_json()
    ran = [agent for agent in relaunch["agents"] if agent["outcome"] == "ran"]
    assert sum(agent["usd"] for agent in ran) == approx(relaunch["relaunch_usd"])
    assert all(agent["usd"] == 0 for agent in relaunch["agents"] if agent["outcome"] == "replayed")


@settings(max_examples=40)
@given(UNLIMITED, SEEDS, st.floats(0.01, 0.99), st.floats(0.01, 0.99))
def test_a_lower_cap_never_spends_more(text, seed, one, other):
    whole = wfsim.trace(wfsim.loads(text), seed=seed).usd
    assume(whole > 0.01)
    caps = [round(share * whole, 6) for share in sorted((one, other))]
    low, high = (wfsim.trace(wfsim.loads(text, {"max_budget_usd": cap}), seed=seed).usd for cap in caps)
    assert caps[0] <= low <= high <= whole


def _caps(usd):
    """Each way to limit spending to about so many dollars."""
    window = {"usd_per_percent": usd / 100, "resets_in": "1h"}
    return [
        {"max_budget_usd": usd},
        {"cap_usd": usd},
        {"usage_limit": window},
        {"usage_limit": window | {"auto_continue": False}},
        {"usage_limit": window, "max_budget_usd": 1.5 * usd, "cap_usd": usd / 2},
    ]


TOO_LARGE = st.sampled_from(["600 to 1500", "1200", "3000 to 6000"]).map(
    lambda size: scenario_text(
        "- agent: list\n- {pipeline: n, steps: [agent: fix]}\n- agent: report", CENT, {"n": size}
    )
)
"""Jobs that may be past the agent cap or the item cap."""


@settings(max_examples=40)
@given(UNLIMITED | TOO_LARGE, SEEDS, st.floats(0.02, 1.2), st.integers(0, 4))
def test_no_cap_changes_the_job_or_makes_a_stage_dearer(text, seed, share, kind):
    free = forecast(wfsim.loads(text), 10, seed=seed)
    assume(free.usd.p50 > 0.01)
    capped = forecast(wfsim.loads(text, _caps(round(share * free.usd.p50, 4))[kind]), 10, seed=seed)
    np.testing.assert_allclose(capped.job.stage_usd, free.job.stage_usd, atol=1e-9)
    assert astuple(capped.job.spread_usd) == approx(astuple(free.job.spread_usd))
    assert capped.job.spread_agents == free.job.spread_agents
    assert [row.usd for row in stage_rows(capped)] == approx([row.usd for row in stage_rows(free)])
    assert [own.usd_each for own in capped.stages] == approx([own.usd_each for own in free.stages])
    assert units.usd(free.job.spread_usd.p50) in estimate_headline(capped)


@settings(max_examples=40)
@given(UNLIMITED | TOO_LARGE, SEEDS, st.floats(0.02, 0.9), st.integers(0, 4))
def test_what_is_spent_at_a_stop_and_the_cost_to_finish_cover_the_job(text, seed, share, kind):
    free = forecast(wfsim.loads(text), 10, seed=seed)
    assume(free.usd.p50 > 0.01)
    capped = forecast(wfsim.loads(text, _caps(round(share * free.usd.p50, 4))[kind]), 10, seed=seed)
    assert capped.to_finish.usd.mean >= free.job.usd.mean() - 1e-9
    if capped.cap and capped.cap.chance:
        # Whichever runs were stopped, their jobs cost at least as much as the cheapest so many.
        cheapest = np.sort(free.job.usd)[: round(10 * capped.cap.chance)]
        assert capped.cap.spent_usd.mean + capped.cap.rest_usd.mean >= cheapest.mean() - 1e-9


@settings(max_examples=40)
@given(scenarios(failures=st.just({}), limits=st.just({}), only_grows=True), SEEDS, st.integers(1, 4))
def test_more_items_never_cost_less(text, seed, n):
    # With the cache on, one more agent can warm a prefix for others. See the next test.
    fewer, more = (wfsim.loads(text, {"n": size, "prompt_caching": False}) for size in (n, n + 1))
    assert (
        forecast(fewer, 8, seed=seed).outcomes.usd <= forecast(more, 8, seed=seed).outcomes.usd + 1e-9
    ).all()


def test_one_more_file_costs_more_in_every_trial():
    for name in ("audit", "migrate", "review"):
        nine, ten = (forecast(wfsim.load(name, {"files": files}), 200).outcomes.usd for files in (9, 10))
        assert (nine <= ten).all()
