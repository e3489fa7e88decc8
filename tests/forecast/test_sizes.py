"""The curve of cost by size, and what is asked of it. An agent costs a cent unless it has a role."""

import pytest
from pytest import approx

import wfsim
from tests.machine import put, script
from tests.workflows import CENT, cents
from wfsim.forecast.job import whole_jobs
from wfsim.forecast.sizes import curve_along, largest
from wfsim.forecast.trials import Study
from wfsim.plugin.line import summary
from wfsim.report.headline import estimate_headline

LIST = "const list = key => ({ type: 'object', properties: { [key]: { type: 'array', items: { type: 'string' } } } })"


@pytest.mark.parametrize("start", [1, 7, 50, 400])
@pytest.mark.parametrize("answer", [0, 1, 2, 49, 50, 99, 100])
def test_the_search_finds_the_last_size_that_passes_and_tries_none_twice(start, answer):
    tried = []

    def passes(size):
        tried.append(size)
        return size <= answer

    assert largest(passes, start=start, stride=1.02, most=100) == answer
    assert len(tried) == len(set(tried))
    assert 1 <= min(tried) <= max(tried) <= 100


def test_slack_costs_no_more_than_its_share():
    assert 1000 / 1.1 <= largest(lambda size: size <= 1000, slack=0.1) <= 1000


def test_a_point_has_a_whole_job_and_its_agents():
    workflow = cents("- {pipeline: files, steps: [agent: a, agent: b]}", inputs={"files": 1})
    study = Study(1)
    curve = curve_along(workflow, "files")
    point = curve(700)
    assert point is curve(700)
    assert (whole_jobs(study, point, 1).usd[0], study.planned_agents(point, 1)[0]) == approx((14, 1400))
    assert largest(lambda files: whole_jobs(study, curve(files), 1).usd[0] < 1.005) == 50


def load(machine, body, values=None):
    return wfsim.load(put(machine.project / "job.js", script(f"{LIST}\n{body}")), values)


@pytest.mark.parametrize("flags", [[], ["--verbose"]])
def test_a_fit_that_nothing_limits_shows_the_script_as_it_is(machine, cli, flags):
    body = """const { picks } = await agent('Choose what to tidy', { schema: list('picks') })
    if (picks.length) await agent(`Tidy ${picks.slice(0, 9).join()}`)"""
    path = put(machine.project / "job.js", script(f"{LIST}\n{body}"))
    report = " ".join(cli("fit", path, "--budget", 150, "--trials", 32, *flags).out.split())
    assert report.startswith("It fits as written")
    assert "1000000" not in report
    assert "20,000" not in report


def test_the_size_that_a_fit_finds_is_not_said_to_be_the_users(machine):
    body = """const { files } = await agent('List the files', { schema: list('files') })
    await pipeline(files, file => agent(`Fix ${file}`))"""
    fit = wfsim.fit(load(machine, body, {"usage": CENT}), 0.205, trials=4)
    assert [(own.value, own.source) for own in fit.estimate.assumptions if own.key == "files"] == [
        (str(fit.value), "fit")
    ]


def test_a_fit_promises_no_more_than_can_be_simulated(machine):
    body = """const { rows } = await agent('List the rows', { schema: list('rows') })
    for (let at = 0; at < rows.length; at += 5000) await agent(`Translate the page at ${at}`)"""
    fit = wfsim.fit(load(machine, body, {"usage": CENT}), 1000, trials=1)
    assert (fit.value, fit.limited_by) == (20_000, "longest_list")


def test_the_list_that_makes_the_cost_is_named_before_one_that_is_only_context(machine):
    body = """const { files } = await agent('List every changed file.', { label: 'scope', schema: list('files') })
    await pipeline(['bugs', 'types', 'races', 'tests'],
      lens => agent(`Review for ${lens}. It touches ${files.join()}`, { label: 'find', schema: list('findings') }),
      found => parallel(found.findings.map(one => () => agent(`Refute ${one}`, { label: 'verify' }))))"""
    estimate = wfsim.estimate(load(machine, body), trials=32, advice=False)
    line = summary(estimate)
    assert line.index("Main risk: `findings`") < line.index("no bound on `files`")
    assert "`files`" not in estimate_headline(estimate)
