"""`--fail-over` goes by the gate. An agent costs a cent unless the test says otherwise."""

import pytest

from tests.workflows import CENT, scenario_text


@pytest.fixture
def gate(cli, tmp_path):
    def run(steps, *flags, **settings):
        (tmp_path / "job.yaml").write_text(scenario_text(steps, CENT, stagger=0, **settings))
        return cli("estimate", "job.yaml", *flags)

    return run


@pytest.mark.parametrize(
    ("agents", "limit", "reason"),
    [
        (3000, 20, "The high cost of the whole job, $30, is over the --fail-over limit of $20."),
        (3000, 99, "It cannot finish: all simulated runs reach the 1,000-agent maximum."),
        (5000, 99, "It cannot finish: all simulated runs give one fan-out more than 4,096 items."),
    ],
)
def test_a_run_cut_short_does_not_pass(gate, agents, limit, reason):
    failed = gate(f"- {{pipeline: {agents}, steps: [agent: a]}}", "--fail-over", limit)
    assert failed.code == 1
    assert reason in failed.err


def test_a_dollar_cap_does_not_get_a_dear_job_through(gate):
    assert gate("- {agent: a, count: 100}", "--fail-over", 0.5, concurrency=1, max_budget_usd=0.2).code == 1


@pytest.mark.parametrize("trials", [1, 2, 30, 200, 1000])
@pytest.mark.parametrize(("limit", "code"), [(0.37, 1), (0.43, 0)])
def test_the_answer_does_not_depend_on_the_trials(gate, trials, limit, code):
    # The high end of the range is the 90th percentile: 40 cents.
    assert gate("- {agent: a, count: 10 to 40}", "--trials", trials, "--fail-over", limit).code == code


def test_trials_are_raised_only_where_the_answer_needs_them(gate):
    flags = ("- {agent: a, count: 10 to 40}", "--trials", 200, "--json", "--fail-over")
    assert gate(*flags, 50).json["trials"] == 200
    assert gate(*flags, 0.43).json["trials"] == 1000
