"""Sentences that a reader with no context could take for something else."""

import json
import re
from dataclasses import replace

import pytest

import wfsim
from tests.paths import ROOT
from tests.workflows import CENT
from wfsim.forecast.warnings import warnings_of
from wfsim.records.read import read_run

FEW = ("--trials", 24)


@pytest.fixture
def read(cli):
    """Return a runner of commands that gives the output as one line."""

    def run(*args):
        finished = cli(*args)
        assert finished.code == 0, finished.err
        return " ".join(finished.out.split())

    return run


@pytest.fixture
def job(tmp_path):
    """Return a writer of a scenario with an agent for each file, at a cent each."""

    def write(files):
        (tmp_path / "job.yaml").write_text(
            f"settings: {{usage: {json.dumps(CENT)}}}\n"
            f"inputs: {{files: {files}}}\n"
            "steps: [{agent: a, count: files}]\n"
        )
        return "job.yaml"

    return write


def test_the_worst_case_under_a_cap_is_a_stopped_run(cli, read):
    args = ["estimate", "review", "--set", "max_budget_usd=40", *FEW]
    report = read(*args)
    found = re.search(
        r"stopped unfinished at the budget, with \$(\d+) spent.*?would cost \$(\d+) in all", report
    )
    assert 40 <= int(found[1]) < int(found[2])
    assert int(found[2]) == round(cli(*args, "--json").json["worst_case"]["job_usd"])
    assert re.search(r"raise the budget to \$\d+, enough for (9\d% of runs|every simulated run)", report)


def test_a_cap_that_stops_no_run_is_not_in_the_worst_case(read):
    assert "unfinished" not in read("estimate", "review", "--set", "max_budget_usd=9000", *FEW)


def test_only_the_unsplit_job_is_said_to_reach_the_cap(read, job):
    report = read("estimate", job(1500), *FEW)
    assert "As one run, it would reach the 1,000-agent maximum" in report
    assert "All runs" not in report


def test_the_figures_say_why_and_for_whom(read):
    report = read("estimate", "review", "--set", "cpus=4", *FEW)
    assert "8 runs in 10 fall in this range" in report
    assert "2 agents at a time on a 4-CPU machine" in report
    assert "/workflows omits re-reads: about" in report
    assert "Stated by a file or flag: review.returns.findings = 0.5 to 3 per agent" in report
    assert "For a narrower range of cost, run the real workflow on 3 files" in report


def test_a_concurrency_that_is_given_is_not_put_down_to_the_cpus(read):
    assert "CPU" not in read("estimate", "review", "--set", "cpus=4", "--set", "concurrency=8", *FEW)


@pytest.mark.parametrize("verbose", [[], ["--verbose"]])
def test_a_fit_has_a_next_step(read, job, verbose):
    report = read("fit", job(3), "--budget", 0.205, *verbose)
    assert "So would up to 20 files." in report
    assert "Next Launch it as it is." in report
    assert "--set a.model=sonnet" in read("fit", job(3), "--budget", 0.025, *verbose)
    assert "Next Raise the budget" in read("fit", job(3), "--budget", 0.001, *verbose)


def test_a_fit_claims_no_worst_case_for_a_list_of_any_length(read, tmp_path):
    (tmp_path / "job.js").write_text(
        "export const meta = { name: 'job', description: 'a test' }\n"
        "const schema = { type: 'object', properties: { files: { type: 'array', items: { type: 'string' } } } }\n"
        "const { files } = await agent('List every file', { schema })\n"
        "await pipeline(files, file => agent(`Review ${file}`))\n"
    )
    assert "Worst case" not in read("fit", "job.js", "--budget", 1000, *FEW)
    assert "Worst case" in read("fit", "job.js", "--budget", 1000, "--set", "files=20", *FEW)


@pytest.mark.parametrize(("fail_chance", "is_shown"), [(0.001, False), (0.05, True)])
def test_a_rare_failure_at_the_usage_limit_is_left_to_verbose(fail_chance, is_shown):
    workflow = wfsim.load("review", {"usage_limit.usd_per_percent": 0.3})
    estimate = wfsim.estimate(workflow, trials=24, advice=False)
    estimate = replace(estimate, usage_limit=replace(estimate.usage_limit, fail_chance=fail_chance))
    [warning] = [warning for warning in warnings_of(estimate) if warning.code == "usage_limit"]
    assert "waits only twice" in warning.message
    assert ("waits only twice" in warning.brief) == is_shown


def test_a_trace_that_meets_the_agent_cap_is_cut_short(cli, read, job):
    assert read("trace", job(1500)).startswith("job: cut short by the 1,000-agent maximum after ")
    assert cli("trace", job(1500), "--json").json["status"] == "completed"
    assert read("trace", job(3)).startswith("job: completed in ")


def test_a_simulated_relaunch_is_a_what_if(read):
    args = ["relaunch", "audit", "--set", "files=3", "--fail", "audit:1"]
    report = read(*args)
    assert re.match(r"If audit:1 fails, a relaunch replays \d+ agents for free and runs", report)
    assert "This assumes Claude Code 2." in report

    newest, ran = re.search(r"Code is ([\d.]+) or older, it replays \d+ and runs (\d+)", report).groups()
    assert f"`--set client={newest}`" in report
    older = read(*args, "--set", f"client={newest}")
    assert f"and runs {ran}" in older.split("$")[0]
    assert f"These are the rules of Claude Code {newest}." in older


def test_a_relaunch_of_a_real_run_is_in_the_past_tense(read, tmp_path):
    record = ROOT / "tests/data/records/over-budget"
    (tmp_path / "real.js").write_text(read_run(record).script)
    report = read("relaunch", "real.js", "--run", record)
    assert re.match(r"The run was stopped at \S+\. A relaunch replays", report)
