"""Size guidelines, sweeps and fitting a budget. An agent costs a cent unless the test says otherwise."""

import json

import pytest
from pytest import approx

import wfsim
from tests.workflows import CENT, cents, example, forecast

FILES = "- agent: discover\n- {pipeline: files, steps: [agent: audit]}\n- agent: report"
VOTES = """
    - pipeline: files
      steps:
        - {agent: audit, returns: {findings: 2}}
        - {pipeline: findings, steps: [{agent: verify, count: 3}]}
"""
SCRIPT = """
export const meta = { name: 'votes', description: 'Some votes between two agents' }
await agent('Plan')
await parallel(Array.from({ length: args.n }, (_, i) => () => agent(`Vote ${i}`)))
await agent('Report')
"""


def batch_usd(items):
    """Contexts start at 1,000 tokens and grow by 250. The last is written in all, and the others are read."""
    contexts = [1_000 + 250 * item for item in range(items)]
    return (5 * contexts[-1] + 0.2 * sum(contexts[:-1]) + 20 * 250 * items) / 1e6


def guidelines(workflow, **options):
    comparison = wfsim.compare(workflow, guidelines=True, **options)
    return {row.label: row for row in comparison.rows}, comparison.verdict


def figures(row):
    return row.estimate.agents.p50, row.work_share, row.estimate.usd.p50, row.usd_per_item


def test_both_ways_to_meet_each_guideline():
    rows, verdict = guidelines(cents(FILES, inputs={"files": 100}))
    expected = {  # agents, files and dollars, with two agents outside the pipeline
        "as written": (102, 100, 1.02),
        "small, less work": (4, 2, 0.04),
        "small, same work": (4, 100, 0.02 + 2 * batch_usd(50)),
        "medium, less work": (9, 7, 0.09),
        "medium, same work": (9, 100, 0.02 + 6 * batch_usd(15) + batch_usd(10)),
        "large, less work": (49, 47, 0.49),
        "large, same work": (36, 100, 0.02 + 33 * batch_usd(3) + batch_usd(1)),
    }
    assert list(rows) == list(expected)
    for label, (agents, files, usd) in expected.items():
        assert figures(rows[label]) == approx((agents, files / 100, usd, usd / files))
    assert rows["large, same work"].reason == "3 files to an agent"
    assert "batching for medium, at ×0.70 the cost" in verdict  # $0.719 of $1.02
    assert "large does 47% of the files, and each costs about the same" in verdict


def test_nested_pipelines_collapse_and_three_votes_stay_three():
    rows, _ = guidelines(cents(VOTES, inputs={"files": 20}))
    assert figures(rows["medium, less work"])[:2] == (7, 0.05)
    assert [stage.agents.p50 for stage in rows["medium, same work"].estimate.stages] == [2, 6]
    assert rows["small, same work"].estimate.usd.p50 == approx(batch_usd(20) + 3 * batch_usd(40))


def test_a_row_that_cannot_fit_says_why_and_has_no_price():
    rows, _ = guidelines(cents(VOTES, inputs={"files": 20}))
    row = rows["small, less work"].to_json()
    assert (row["guideline"], row["fits"], row["usd"], row["work_share"]) == ("small", False, None, None)
    assert row["reason"] == "even one item takes 7 agents"


def test_a_literal_count_never_changes_and_a_named_one_does():
    literal, verdict = guidelines(cents("- {agent: a, count: 9}"))
    named, _ = guidelines(cents("- {agent: a, count: n}", inputs={"n": 9}))
    assert [row.fits for row in literal.values()] == [True, False, False, True, True, True, True]
    assert "it fits medium and large" in verdict
    assert figures(named["small, less work"]) == approx((4, 4 / 9, 0.04, 0.01))


def test_rounds_can_be_capped_but_not_batched():
    rows, verdict = guidelines(cents("- {repeat: 10, steps: [agent: check, agent: fix]}"))
    assert figures(rows["medium, less work"]) == approx((8, 0.4, 0.08, 0.02))
    assert not rows["medium, same work"].fits
    assert "40% of the rounds" in verdict


def test_a_saving_that_hangs_on_how_batches_grow_is_left_to_a_pilot():
    # In batches of 15, the part after the first context costs 15**-0.4 = 0.34 to 15**0.1 = 1.3 times as much.
    workflow = wfsim.loads("steps: [{pipeline: 60, steps: [{agent: work, role: review}]}]")
    verdict = wfsim.compare(workflow, guidelines=True, trials=200).verdict
    assert "Batching may or may not save money: for small" in verdict
    assert "one with the script edited to hand each agent a list of five to ten items" in verdict


def test_a_saving_that_survives_the_doubt_is_stated():
    # Such an agent's bill is nearly all its first context, which a batch pays once.
    agent = "{agent: work, role: command, usage: {prompt_tokens: 100k}}"
    workflow = wfsim.loads(f"steps: [{{pipeline: 60, steps: [{agent}]}}]")
    assert (
        "The cheapest way to do the same work" in wfsim.compare(workflow, guidelines=True, trials=200).verdict
    )


def test_effort_and_a_model_with_no_runs_are_named_as_assumptions():
    estimate = forecast(wfsim.loads("steps: [{agent: work, effort: xhigh}]"), 20)
    assumed = {entry.key: entry.value for entry in estimate.assumptions}
    assert assumed["effort xhigh"] == "×1.83 to ×4.91 the work"  # 3 to the power of 1 ± 0.35 × 1.28
    assert assumed["tokens on opus-5-6"].startswith("as on opus-5-5")


def test_batches_that_grow_too_far_are_no_saving():
    _, verdict = guidelines(example(FILES, {"requests": 30}, inputs={"files": 60}))
    assert "No guideline saves money on the same work" in verdict


@pytest.mark.parametrize(
    ("files", "settings", "share"),
    [(5000, {}, 1 / 5002), (2000, {}, 1000 / 2002), (100, {"max_budget_usd": 0.01}, 1 / 102)],
)
def test_a_run_that_a_limit_cuts_short_meets_no_guideline(files, settings, share):
    rows, verdict = guidelines(cents(FILES, inputs={"files": files}, **settings))
    assert f"with {files + 2:,} agents, it fits no guideline, and it does not finish" in verdict
    assert figures(rows["as written"])[1::2] == approx((share, (files + 2) / 100 / files))
    assert rows["small, less work"].reason == "files cut to 2"


@pytest.mark.parametrize("name", ["audit", "find-issues", "fix-loop", "migrate", "research", "review"])
def test_the_bundled_scenarios_give_a_sound_table(name):
    comparison = wfsim.compare(wfsim.load(name), guidelines=True, trials=60)
    written, *rows = comparison.rows
    for row in rows:
        if not row.fits:
            assert row.estimate is None and "agents" in row.reason
        elif row.estimate is not written.estimate:
            assert row.estimate.agents.p50 < {"small": 5, "medium": 10, "large": 50}[row.guideline]
            assert (row.work_share == 1) == (row.way == "same work")
            if row.way == "less work":  # a smaller bill, but no bargain
                assert row.estimate.usd.p50 < written.estimate.usd.p50
                assert row.usd_per_item > 0.8 * written.usd_per_item
    assert rows[-1].fits
    assert comparison.verdict.startswith(f"As written, with {written.estimate.agents.p50:.0f} agents")
    json.dumps(comparison.to_json(), allow_nan=False)


def test_a_sweeps_row_is_the_estimate_with_those_values():
    vary = {"files": [3, 8], "verify.model": ["sonnet", "haiku"]}
    rows = wfsim.compare(wfsim.load("audit"), vary=vary, trials=40, seed=7).rows
    assert [row.label for row in rows[:2]] == ["files=3 verify.model=sonnet", "files=3 verify.model=haiku"]
    for row in rows:
        assert row.estimate.to_json() == forecast(wfsim.load("audit", row.values), 40, seed=7).to_json()


def test_rows_share_their_luck_so_a_ratio_is_sharp():
    workflow = cents("- {agent: a, count: 2 to 50}", {"output_tokens": "100 to 1000"})
    comparison = wfsim.compare(workflow, vary={"model": ["opus", "sonnet"]}, trials=200)
    opus, sonnet = comparison.rows
    assert opus.estimate.usd.p90 > 5 * opus.estimate.usd.p10
    assert (sonnet.usd_ratio.p10, sonnet.usd_ratio.p90) == (0.5, 0.5)
    assert comparison.verdict.startswith("model=sonnet is cheapest, at ×0.50 the cost of model=opus.")


@pytest.mark.parametrize(
    ("vary", "verdict"),
    [
        ({"stagger": [0, 5]}, "stagger=5 is cheapest, at ×0.69 the cost"),  # 0.3168 / 0.4608
        ({"cache_ttl": ["5m", "1h"]}, "cache_ttl=5m is cheapest, at ×0.76 the cost"),  # 0.3168 / 0.4188
        ({"concurrency": [1, 16]}, "cost is negligible. concurrency=16 is fastest, at ×0.26"),  # 31 / 120
        ({"concurrency": [16, 256]}, "The differences in cost and time are negligible."),
        ({"effort": ["low", "max"]}, "effort, but not by enough to tell"),
        ({"a.effort": ["low", "max"]}, "effort, but not by enough to tell"),
        ({"size_guideline": ["small", "large"]}, "not modelled here. Try `--guidelines`"),
        ({"max_budget_usd": [0.1, 9]}, "max_budget_usd=9 is the surest to finish"),
        ({"max_budget_usd": [0.1, 0.2]}, "None of them is likely to finish."),
    ],
)
def test_a_sweep_ends_in_a_verdict(vary, verdict):
    assert verdict in wfsim.compare(example(), vary=vary).verdict


def test_fewer_items_do_not_look_like_a_saving():
    verdict = wfsim.compare(cents(FILES, inputs={"files": 1}), vary={"files": [2, 8]}).verdict
    assert "files=8 is cheapest per item, at ×0.62 the cost of files=2" in verdict  # 10 / 8 over 4 / 2


def test_a_cheaper_model_is_caveated_though_another_stage_already_uses_it():
    workflow = cents("- agent: a\n- {agent: b, model: sonnet}\n- agent: c")
    [note] = wfsim.compare(workflow, vary={"c.model": ["opus", "sonnet"]}).notes
    assert "quality is not modelled" in note


def test_several_workflows_get_labels_of_their_own():
    rows = wfsim.compare(cents("- agent: a"), cents("- {agent: a, count: 3}")).rows
    assert [(row.label, row.usd_ratio.p50) for row in rows] == [("scenario 1", 1), ("scenario 2", 3)]


def test_a_label_is_written_as_set_takes_it():
    [row] = wfsim.compare(example(), vary={"rate_limit": [{"rpm": "4"}], "fast": [True]}).rows
    assert row.label == "rate_limit={rpm: 4} fast=true"


def test_a_row_that_the_cap_kills_is_not_the_best():
    _, verdict = guidelines(cents(FILES, inputs={"files": 100}, max_budget_usd=0.2))
    assert "No batched version is likely to finish. With less work, medium does 7%" in verdict


def test_a_script_is_judged_per_item_too(tmp_path):
    path = tmp_path / "votes.js"
    path.write_text(SCRIPT)
    workflow = wfsim.load(path, {"usage": CENT}, args={"n": 12})
    assert wfsim.fit(workflow, 0.2, "n").value == 18
    assert "n=8 is cheapest per item" in wfsim.compare(workflow, vary={"args.n": [2, 8]}).verdict
    assert "batching for" in guidelines(workflow)[1].lower()


def test_one_row_is_no_comparison():
    with pytest.raises(wfsim.InputError, match="--vary"):
        wfsim.compare(example())


@pytest.mark.parametrize(
    ("steps", "budget", "value", "limited_by"),
    [
        (FILES, 0.5, 48, "budget"),
        (FILES, 0.499, 47, "budget"),
        (FILES, 0.029, 0, "budget"),
        (FILES, 999, 998, "agent_cap"),
        (VOTES, 999, 142, "agent_cap"),  # 7 agents a file
        ("- {pipeline: files, steps: [stop: 1]}\n- agent: a", 1, 4096, "item_cap"),
        ("- {pipeline: files, cap: 5, steps: [agent: a]}", 1, 1_000_000, "nothing"),
        ("- {repeat: files, steps: [agent: a]}", 0.25, 25, "budget"),
    ],
)
def test_fit_finds_the_most_items(steps, budget, value, limited_by):
    fit = wfsim.fit(cents(steps, inputs={"files": 10}), budget, "files")
    assert (fit.value, fit.limited_by) == (value, limited_by)


def test_fit_allows_for_the_dearest_tenth_of_runs():
    workflow = cents("- {agent: a, count: n}", {"output_tokens": "250 to 1750"}, inputs={"n": 5})
    assert wfsim.fit(workflow, 2).value == approx(2 / 0.04, rel=0.15)  # 0.005 + 1,750 x $20 a million


@pytest.mark.parametrize(("name", "key"), [("audit", "files"), ("research", "sources")])
def test_fits_answer_passes_and_a_tenth_more_does_not(name, key):
    def passing(size):
        outcomes = forecast(wfsim.load(name, {key: size}), 100).outcomes
        return (outcomes.finishes & (outcomes.usd <= budget)).mean()

    budget = 1.01 * forecast(wfsim.load(name, {key: 20}), 100).usd.p90
    fit = wfsim.fit(wfsim.load(name), budget, trials=100)
    assert (fit.input, fit.chance) == (key, passing(fit.value))
    assert passing(fit.value) >= 0.9 > passing(round(1.1 * fit.value))


@pytest.mark.parametrize(
    ("budget", "name", "hint"),
    [
        (0, "files", r"\$50"),
        (float("nan"), "files", "more than 0"),
        (5, "fils", "`files`"),
        (5, "kept", "`files`"),
    ],
)
def test_fit_refuses_with_a_hint(budget, name, hint):
    workflow = cents("- {pipeline: files, keep: kept, steps: [agent: a]}", inputs={"files": 9, "kept": "50%"})
    with pytest.raises(wfsim.InputError, match=hint):
        wfsim.fit(workflow, budget, name)


@pytest.mark.parametrize(("agent", "is_advised"), [("role: command", True), ("role: implement", False)])
def test_batching_is_advised_only_where_the_saving_survives_the_doubt(agent, is_advised):
    workflow = wfsim.loads(f"steps: [{{pipeline: 30, steps: [{{agent: work, {agent}}}]}}]")
    flags = [advice.flag for advice in wfsim.estimate(workflow, trials=64).advice]
    assert ("--set work.per_agent=3" in flags) == is_advised


def test_rows_that_differ_widely_with_no_winner_are_not_called_alike():
    steady = cents("- {agent: a, count: 20}", concurrency=256)
    unsure = cents("- {agent: a, count: 10 to 40}", concurrency=256)  # its median is 20 too
    verdict = wfsim.compare(steady, unsure, trials=200).verdict
    assert verdict == "No row is clearly cheaper. The difference in time is negligible."


def test_a_tie_gives_the_ratio_of_its_lowest_row():
    workflows = [cents(f"- {{agent: a, count: {count}}}") for count in (200, 100, 98)]
    verdict = wfsim.compare(*workflows).verdict
    assert "scenario 2 and scenario 3 tie for cheapest, at ×0.49 the cost of scenario 1." in verdict
