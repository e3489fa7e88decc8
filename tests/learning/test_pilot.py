"""Forecasts that a small real run has sharpened."""

import json
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfsim.api.loading import load, loads
from wfsim.forecast.trials import run_trials
from wfsim.learning.pilots import Matcher, with_pilots
from wfsim.model.draws import Draws
from wfsim.model.errors import InputError
from wfsim.model.ledger import Agents, Ledger, Requests, State, Status
from wfsim.model.model_names import model_name
from wfsim.model.prices import OUTPUT, READ, WRITE_5M, tariff_for
from wfsim.model.run import RealCall, Run
from wfsim.model.settings import Settings
from wfsim.model.stage import AgentOptions, Stage
from wfsim.runtime.launch import launch

AUDIT = """
inputs: {files: 100}
settings: {model: claude-opus-5-5}
steps:
  - pipeline: files
    steps:
      - {agent: audit, role: review, failure_rate: 0, returns: {findings: 0.2 to 1.5}}
      - pipeline: findings
        steps: [{agent: verify, role: verify, count: 3}]
  - {agent: report, role: synthesize, reads: [findings]}
"""
SIBLING_USD = 0.0672
"""The default agent below writes 6k at $5, reads 36k at $0.20 and puts out 1.5k at $20 a million."""


@dataclass
class Real:
    label: str = "audit:0"
    phase: str | None = None
    contexts: tuple = (12_000, 14_000, 16_000)
    prefix_read: int = 10_000
    output: int = 500
    misses: bool = False
    started_s: float = 0.0
    seconds: float = 30.0
    state: State = State.COMPLETED
    call: dict = field(default_factory=dict)

    def tokens(self):
        tokens = np.zeros((5, len(self.contexts)))
        tokens[READ] = self.prefix_read
        tokens[READ, 1:] = self.prefix_read if self.misses else self.contexts[:-1]
        tokens[WRITE_5M], tokens[OUTPUT] = self.contexts - tokens[READ], self.output
        return tokens


def pilot(*reals, model="claude-opus-5-5", status=Status.COMPLETED, id="wf_pilot"):
    def column(name):
        return np.array([getattr(real, name) for real in reals])

    zeros, started_s = np.zeros(len(reals), np.int64), column("started_s")
    counts = np.array([len(real.contexts) for real in reals])
    times = (started_s, started_s, started_s, started_s + column("seconds"))
    agents = Agents(zeros, np.arange(len(reals)), zeros, column("state"), *times, zeros > 0, counts)
    tokens = np.hstack([real.tokens() for real in reals])
    requests = Requests(zeros.repeat(counts), *np.zeros((2, counts.sum())), tokens)
    tariffs = (tariff_for(model_name(model), Settings()),)
    ledger = Ledger(("all",), tariffs, list, np.array([status]), np.ones(1), agents, requests)
    return Run(id, "pilot", ledger, tuple(RealCall(real.label, real.phase, **real.call) for real in reals))


def finding(*counts, name="findings", **others):
    return [Real(call={"lists": {name: count}}, **others) for count in counts]


def audit_usd(run, text=AUDIT, values=None):
    """Of the first stage: p10, p50, p90."""
    return np.quantile(run_trials(with_pilots(loads(text, values), [run]), 100).stage_usd[0], [0.1, 0.5, 0.9])


def median_load(workflow):
    """The Load of the trial in which every shared factor is at its median, and each call's stage."""
    first = launch(workflow, Draws(0, np.arange(1), workflow.factors))
    return first.load, first.plan.calls.stage


def evidence(workflow):
    return {assumption.key: assumption.value for assumption in workflow.assumptions}


def test_a_hundred_agents_cost_a_hundred_times_the_pilots_one():
    low, middle, high = audit_usd(pilot(Real(), Real(), Real()))
    assert middle == pytest.approx(100 * SIBLING_USD, rel=0.04)
    assert 1.2 < high / low < 2


def test_the_pilots_leader_does_not_make_every_agent_write_the_prefix():
    assert audit_usd(pilot(Real(prefix_read=0), Real()))[1] == pytest.approx(100 * SIBLING_USD, rel=0.04)


def test_unequal_agents_give_their_mean():
    # The long one: 8 contexts of 12k to 26k, so 16k written, 136k read and 4k out: $0.1872.
    run = pilot(Real(), Real(), Real(contexts=tuple(range(12_000, 27_000, 2000))))
    assert audit_usd(run)[1] == pytest.approx(100 * (2 * SIBLING_USD + 0.1872) / 3, rel=0.1)


def test_agents_that_keep_missing_the_cache_are_forecast_to():
    # Contexts of 50k to 68k add up to 590k: 100k read and 490k written, with 5k out: $2.57.
    run = pilot(*[Real(contexts=tuple(range(50_000, 69_000, 2000)), misses=True)] * 6)
    assert audit_usd(run)[1] == pytest.approx(257, rel=0.06)


def test_one_request_agents_stay_small():
    # 2k written, 10k read and 500 out: $0.022.
    assert audit_usd(pilot(*[Real(contexts=(12_000,))] * 3))[1] == pytest.approx(2.2, rel=0.1)


def test_more_agents_and_more_alike_leave_less_doubt():
    def doubt(*reals):
        low, _, high = audit_usd(pilot(*reals))
        return high / low

    unlike = [Real(contexts=tuple(range(12_000, end, 2000))) for end in (15_000, 30_000, 60_000)]
    assert doubt(*unlike) > doubt(*unlike * 6) > doubt(*[Real()] * 18) > 1.15


def test_speed_is_measured():
    for seconds in (3, 30, 600):
        drawn, stage = median_load(with_pilots(loads(AUDIT), [pilot(*[Real(seconds=seconds)] * 3)]))
        assert drawn.duration_s[stage == 0].mean() == pytest.approx(seconds, rel=0.06)


def test_agents_that_shared_nothing_are_not_forecast_to():
    # 20k written at $5, then 2k written and 20k read at $0.20, with 2 × 625 out at $20 a million: $0.139.
    run = pilot(*[Real(contexts=(20_000, 22_000), prefix_read=0, output=625)] * 14)
    assert audit_usd(run, values={"files": 60})[1] == pytest.approx(60 * 0.139, rel=0.02)


@given(
    agents=st.integers(1, 14),
    requests=st.integers(1, 40),
    first=st.integers(5_000, 100_000),
    growth=st.integers(0, 6_000),
    output=st.integers(20, 3_000),
    shared=st.sampled_from([0, 0.3, 0.9]),
    model=st.sampled_from(["claude-opus-5-5", "claude-opus-4-8", "claude-sonnet-5-6"]),
    effort=st.sampled_from([None, "low", "max"]),
)
def test_a_pilot_of_like_agents_forecasts_n_of_them_at_n_times_the_cost(
    agents, requests, first, growth, output, shared, model, effort
):
    contexts = tuple(first + growth * turn for turn in range(requests))
    real = Real(contexts=contexts, prefix_read=round(shared * first), output=output, call={"effort": effort})
    run = pilot(*[real] * agents, model=model)
    workflow = loads("steps: [{agent: audit, count: 60, failure_rate: 0}]", {"model": model})
    usd = np.median(run_trials(with_pilots(workflow, [run]), 64).usd)
    # Beside those, one agent writes the prefix that the pilot's agents all found.
    rates = workflow.tariffs[0].rates
    leader_usd = real.prefix_read * (rates.cache_write_5m - rates.cache_read) / 1e6
    assert usd == pytest.approx(60 * run.ledger.agent_usd.sum() / agents + leader_usd, rel=0.06)


def test_a_pilot_on_another_model_does_the_same_work_in_the_tokens_of_its_generation():
    run = pilot(*[Real(contexts=tuple(range(12_000, 52_000, 2000)))] * 3, model="claude-opus-4-8")
    there, here = (with_pilots(loads(AUDIT, {"model": m}), [run]).profiles[0] for m in ("opus-4-8", "opus-5"))
    assert here.requests == there.requests
    newer_growth = loads(AUDIT).calibration.expectations.newer_growth
    assert here.growth_tokens / there.growth_tokens == pytest.approx(newer_growth)
    assert here.model_sd > there.model_sd == 0


@pytest.mark.parametrize(
    ("ran_at", "asked", "ratio"),
    [("low", "high", 1.4 / 0.5), ("max", "max", 1), ("max", None, 1), (None, "max", 1)],
)
def test_a_pilot_at_another_effort_is_scaled_by_the_published_ratio(ran_at, asked, ratio):
    workflow = loads(AUDIT, {"effort": asked} if asked else {})
    run = pilot(Real(call={"effort": ran_at}))
    assert with_pilots(workflow, [run]).profiles[0].effort_ratio == pytest.approx(ratio)


def test_a_pilot_follows_a_later_change_of_effort():
    workflow = with_pilots(loads(AUDIT), [pilot(Real())])
    assert workflow.with_values({"effort": "xhigh"}).profiles[0].effort_ratio == 3


def test_a_stage_that_was_not_reached_gains_the_first_context_alone():
    workflow = with_pilots(loads(AUDIT), [pilot(Real(contexts=(90_000, 92_000)))])
    verify, role = workflow.profiles[1], loads(AUDIT).profiles[1]
    assert (verify.prefix_tokens, verify.prompt_tokens) == (10_000, 80_000)
    assert verify.context_sd < role.context_sd
    assert (verify.requests, verify.stage_sd) == (role.requests, role.stage_sd)
    assert list(workflow.measured) == ["audit"]
    assert evidence(workflow)["audit"] == "measured on 1 agent"
    assert evidence(workflow)["verify"].startswith("not measured")


def test_a_first_context_that_was_only_inferred_is_not_passed_on():
    workflow = with_pilots(loads(AUDIT), [pilot(Real(call={"by_proxy": True}))])
    assert workflow.profiles[1] == loads(AUDIT).profiles[1]
    assert "no transcript" in evidence(workflow)["audit"]


def test_what_a_reader_read_in_the_pilot_is_not_counted_twice():
    audits = [Real(call={"result_tokens": 1000})] * 3
    workflow = with_pilots(loads(AUDIT), [pilot(*audits, Real("report", contexts=(15_000, 17_000)))])
    assert workflow.profiles[2].prefix_tokens + workflow.profiles[2].prompt_tokens == 12_000


IN_FIVES = AUDIT.replace("- pipeline: files", "- pipeline: files\n    per_agent: 5")
IN_NAMED_BATCHES = IN_FIVES.replace("per_agent: 5", "per_agent: batch").replace("100}", "100, batch: 1}")


def with_files(run, count):
    return replace(run, args={"files": ["a.py"] * count})


def test_a_batched_pilot_is_not_multiplied_by_its_batch_again():
    run = pilot(Real(), Real(), Real())
    by_its_args = audit_usd(with_files(run, 15), values={"audit.per_agent": 5})[1]
    assert by_its_args == pytest.approx(20 * SIBLING_USD, rel=0.08)
    assert audit_usd(run, IN_FIVES)[1] == pytest.approx(20 * SIBLING_USD, rel=0.08)


@pytest.mark.parametrize(
    ("text", "values", "files"),
    [(AUDIT, {"audit.per_agent": 5}, 0), (IN_NAMED_BATCHES, {"batch": 5}, 0), (IN_FIVES, None, 3)],
)
def test_agents_that_had_one_item_are_not_taken_for_batches(text, values, files):
    run = with_files(pilot(*finding(2, 4, 6)), files)
    batched = with_pilots(loads(text, values), [run])
    batched_afterwards = with_pilots(loads(AUDIT), [run]).with_values({"audit.per_agent": 5})
    assert batched.profiles[0] == batched_afterwards.profiles[0]
    assert batched.yields[0].quantity.median == pytest.approx(4, rel=0.05)
    assert "taken to have had 1 item each" in evidence(batched)["audit"]


@pytest.mark.parametrize(("files", "agents", "items"), [(3, 1, 3), (40, 2, 20)])
def test_a_scripts_pilot_had_no_more_items_than_its_list(tmp_path, files, agents, items):
    path = tmp_path / "audit.js"
    path.write_text("""
export const meta = {name: 'audit', description: 'audit'}
const batches = []
for (let i = 0; i < args.files.length; i += 20) batches.push(args.files.slice(i, i + 20))
await parallel(batches.map((files, i) => () => agent(`Review ${files.join(', ')}`, {label: `audit:${i}`})))
""")
    args = {"files": [f"src/{place}.py" for place in range(100)]}
    workflow = load(path, args=args, pilots=[with_files(pilot(*[Real()] * agents), files)])
    assert workflow.profiles[0].items == items


def test_an_agent_that_compacted_gives_its_growth_before_that():
    contexts = (*range(12_000, 170_000, 10_000), 20_000, 30_000)
    profile = with_pilots(loads(AUDIT), [pilot(Real(contexts=contexts))]).profiles[0]
    assert profile.output_tokens + profile.tool_result_tokens == 10_000


def test_usage_keys_beat_the_pilot():
    drawn, stage = median_load(with_pilots(loads(AUDIT, {"audit.requests": 9}), [pilot(Real())]))
    assert set(drawn.requests[stage == 0]) == {9}
    assert set(drawn.first_tokens[stage == 0]) == {12_000}


@pytest.mark.parametrize("state", [State.FAILED, State.STOPPED, State.RUNNING, State.REPLAYED])
def test_only_completed_agents_are_measured(state):
    other = Real(contexts=(500_000,), state=state)
    assert with_pilots(loads(AUDIT), [pilot(Real(), other)]).measured == (
        with_pilots(loads(AUDIT), [pilot(Real())]).measured
    )
    with pytest.raises(InputError, match="no agent of `audit` ran to its end"):
        with_pilots(loads(AUDIT), [pilot(other)])


def test_pilots_add_up_but_the_same_one_counts_once():
    first, second = pilot(Real(), Real()), pilot(Real(), id="wf_other")
    workflow = with_pilots(loads(AUDIT), [first, second, pilot(Real(), Real())])
    assert evidence(workflow)["audit"] == "measured on 3 agents"


def test_a_pilot_that_matches_nothing_names_both_sides():
    with pytest.raises(InputError, match=r"wf_pilot.*`Port` and `translate`.*`audit`, `verify` and `report`"):
        with_pilots(loads(AUDIT), [pilot(Real("translate:a.py", "Port"))])


@pytest.mark.parametrize(
    ("label", "phase", "names"),
    [
        ("review:src/a.py", None, ["review"]),
        ("REVIEW.a", None, ["review"]),
        ("review-12", None, ["review"]),
        ("review src/a.py", None, ["review"]),
        ("agent:3", "Review", ["review"]),
        ("Fix Tests: 3", None, ["fix-tests"]),
        ("fix:tests", None, ["fix"]),
        ("fix-tests-auth", None, ["fix-tests"]),
        ("round2:0", None, ["round2"]),
        ("review-summary", "Final report", ["write"]),
        ("fix:1", "Final report", ["write"]),
        ("fix:1", "Repair", ["fix"]),
        ("agent:7", "repair", ["fix", "fix-tests"]),
        ("repair:7", None, ["fix", "fix-tests"]),
        ("reviewer:1", "Other", []),
    ],
)
def test_matching(label, phase, names):
    phases = {"review": None, "fix": "Repair", "fix-tests": "Repair", "round": None, "round2": None}
    stages = [
        Stage(name, AgentOptions(), title) for name, title in {**phases, "write": "Final report"}.items()
    ]
    assert [stages[place].name for place in Matcher(stages).stages_of(RealCall(label, phase))] == names


def per_agent(*reals, text=AUDIT, **others):
    return with_pilots(loads(text), [pilot(*reals, **others)]).yields[0].quantity


def test_a_fan_out_comes_from_the_lists_and_keeps_its_doubt():
    few, many = per_agent(*finding(2, 4, 6)), per_agent(*finding(2, 4, 6) * 10)
    assert (few.median, many.median) == pytest.approx((4, 4), rel=0.03)
    assert few.high / few.low > many.high / many.low > 1.5


def test_a_fan_out_comes_from_the_agents_that_followed():
    reals = [Real(), Real(), *[Real("verify:0")] * 11, Real("verify:1", state=State.FAILED)]
    assert per_agent(*reals).median == pytest.approx(12 / 3 / 2, rel=0.03)
    assert str(per_agent(*reals, status=Status.KILLED)) == "0.2 to 1.5"


def test_a_few_empty_lists_do_not_rule_findings_out():
    quantity = per_agent(*finding(0, 0, 0))
    assert 0 < quantity.low < quantity.high < 0.77  # three empty lists at 0.77 each happen 1 time in 10


@pytest.mark.parametrize(
    ("options", "per_lister"),
    [("role: review", 300), ("role: explore, count: 3", 300), ("role: review, count: 3", 5)],
)
def test_the_size_of_the_job_is_left_alone_but_not_what_reviewers_find(options, per_lister):
    text = f"steps: [{{agent: audit, {options}, returns: {{todo: 300}}}}, {{pipeline: todo, steps: [{{agent: fix}}]}}]"
    assert per_agent(*finding(5, 5, 5, name="todo"), text=text).median == pytest.approx(per_lister, rel=0.03)


def test_a_scripts_fan_out_is_measured_too(tmp_path):
    pytest.importorskip("quickjs")
    path = tmp_path / "audit.js"
    path.write_text("""
export const meta = {name: 'audit', description: 'audit'}
const schema = {type: 'object', properties: {findings: {type: 'array', items: {type: 'string'}}}}
const found = await parallel(['a', 'b', 'c', 'd'].map(x => () => agent(`Review ${x}`, {label: `audit:${x}`, schema})))
const all = found.filter(Boolean).flatMap(one => one.findings)
await parallel(all.map((one, n) => () => agent(`Verify ${one}`, {label: `verify:${n}`})))
""")
    workflow = load(path, pilots=[pilot(*finding(10, 12, 14))])
    assert np.median(run_trials(workflow, 100).stage_agents[1]) == pytest.approx(48, rel=0.15)
    assert list(workflow.measured) == ["audit"]


def test_a_loop_takes_its_fan_out_from_the_first_round():
    text = "steps: [{repeat: 9, until_dry: 2, steps: [{agent: audit, returns: {findings: 2 to 4}}]}]"
    rounds = [finding(count, started_s=40.0 * n)[0] for n, count in enumerate((8, 3, 0, 0))]
    assert per_agent(*rounds, text=text).median == pytest.approx(8, rel=0.05)


@pytest.mark.parametrize("key", ["audit.returns.findings", "audit.findings"])
def test_set_beats_the_pilot(key, tmp_path):
    path = tmp_path / "audit.yaml"
    path.write_text(AUDIT)
    workflow = load(path, {key: 2}, pilots=[pilot(*finding(5, 6, 7))])
    assert str(workflow.yields[0].quantity) == "2"
    assert workflow.yields[0].source == "yours"
    assert "audit" in workflow.measured


def test_a_fan_out_that_an_input_holds_is_updated_there():
    steps = [{"agent": "audit", "count": 9, "returns": {"findings": "rate"}}]
    workflow = with_pilots(
        loads(json.dumps({"inputs": {"rate": 1}, "steps": steps})), [pilot(*finding(3, 5))]
    )
    assert workflow.inputs["rate"].quantity.median == pytest.approx(4, rel=0.03)
