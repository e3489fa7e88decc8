"""What the reader of `wfsim estimate` sees."""

import json
import re
import shlex

import pytest
from rich.cells import cell_len

import wfsim
from tests.learning.test_history import use_window
from tests.store.homes import SCRIPT, add_run
from tests.workflows import CENT
from wfsim.scenario.bundled import bundled

FEW = ("--trials", 24)
LONG_NAME = "検証" * 15 + "x" * 60

COUNTED = """export const meta = { name: 'counted', description: 'd' }
const schema = { type: 'object', properties: { count: { type: 'integer' } } }
const { count } = await agent('Count the rows in the orders table', { label: 'count', schema })
const starts = []; for (let at = 0; at < count; at += 100) starts.push(at)
const rows = Array.from({ length: count }, (_, n) => `row${n}`)
await pipeline(starts, at => agent(`Review ${rows.slice(at, at + 100)}`, { label: 'review' }))
"""


def many_stages(name):
    """Return a script with 14 long-named stages, many guesses, an open-ended list and several warnings."""
    lines = [
        f"export const meta = {{ name: '{name} {name}', description: 'd' }}",
        "const LIST = { type: 'object', properties: { files: { type: 'array', items: { type: 'string' } } } }",
        "const all = await agent('List every file that needs work', { label: 'list', schema: LIST })",
        "await parallel(all.files.map(f => () => agent(`Fix ${f}`, { label: `fix:${f}`, effort: 'max' })))",
    ]
    for number in range(6):
        options = f"model: 'made-up-model-{name}', agentType: 'missing{number}'"
        lines += [
            f"const r{number} = await agent('Plan tasks', {{ label: 'plan{'abcdefghijklmn'[number]}', schema: LIST }})",
            f"await parallel(r{number}.files.slice(0, 4).map(f => () => "
            f"agent(`Do ${{f}}`, {{ label: '{'abcdefghijklmn'[number]}{name}', {options} }})))",
        ]
    return "\n".join(lines)


def sets(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


ALL_LIMITS = sets(
    "max_budget_usd=20", "cap_usd=10", "usage_limit.usd_per_percent=0.3", "rate_limit=start", "fast=true"
)
CASES = {name: [name] for name in bundled()} | {
    "cannot finish": ["migrate", *sets("files=1200")],
    "past the item cap": ["review", *sets("files=5000")],
    "every limit": ["review", *ALL_LIMITS],
    "limits that hold": ["review", *sets("max_budget_usd=9000", "cap_usd=9000", "rate_limit=scale")],
    "a cap that kills": ["review", *sets("max_budget_usd=20")],
    "a rate limit": ["review", *sets("rate_limit.otpm=20k")],
    "unattended": ["review", *sets("unattended=true")],
    "batched": ["migrate", *sets("migrate.per_agent=3")],
    "history": ["job.js"],
    "a pilot": ["job.js", "--pilot", "last"],
    "real files": ["files.js"],
    "many stages": ["many.js"],
    "many stages, every limit": ["many.js", *ALL_LIMITS],
}


@pytest.fixture(autouse=True)
def project(tmp_path):
    (tmp_path / "job.js").write_text(SCRIPT)
    (tmp_path / "counted.js").write_text(COUNTED)
    (tmp_path / "many.js").write_text(many_stages(LONG_NAME), encoding="utf-8")
    listing = SCRIPT.replace("every file that needs a check", "every file matching src/**/*.py")
    (tmp_path / "files.js").write_text(listing.replace("'job'", "'files'"))
    (tmp_path / "src").mkdir()
    for number in range(7):
        (tmp_path / "src" / f"{number}.py").write_text("pass\n")
    return tmp_path


@pytest.fixture
def estimate(cli):
    def run(*args):
        finished = cli("estimate", *args, *FEW)
        assert finished.code == 0, finished.err
        return finished.out

    return run


@pytest.fixture
def exact(tmp_path):
    """Return a writer of scenarios in which each agent costs a cent."""

    def write(steps):
        (tmp_path / "exact.yaml").write_text(f"settings: {{usage: {json.dumps(CENT)}}}\nsteps: {steps}\n")
        return "exact.yaml"

    return write


def prose(report):
    return " ".join(report.split())


def stage_table(report):
    """Return the dollars and the percent of each row."""
    rows = re.findall(r"^  \S.* \$([\d,.]+) +(<1|\d+)%(?:  █*)?$", report, re.MULTILINE)
    return [(float(usd.replace(",", "")), 0 if percent == "<1" else int(percent)) for usd, percent in rows]


@pytest.mark.parametrize("args", CASES.values(), ids=CASES)
def test_any_report_fits_a_screen_adds_up_and_suggests_what_runs(estimate, project, args):
    for number in (1, 2):
        add_run(project, number, files=30)
    report = estimate(*args)
    lines = report.splitlines()
    assert len(lines) <= 24
    assert max(map(cell_len, lines)) <= 80
    assert "Large workflow" not in report

    headline_usd = float(re.search(r"\$([\d,]+(?:\.\d+)?)", report)[1].replace(",", ""))
    rows = stage_table(report)
    assert sum(percent for _, percent in rows) == 100
    # Each side is rounded to two figures, which can move it by 5%.
    assert sum(usd for usd, _ in rows) == pytest.approx(headline_usd, rel=0.1)

    for flag in re.findall(r"--set (?:'[^']*'|[^\s`])+", report):
        estimate(*args, *shlex.split(flag))


def test_the_stages_share_out_the_headline(estimate, exact):
    report = estimate(exact("[{agent: plan, role: explore}, {agent: fix, role: implement, count: 3}]"))
    rows = [line.split()[:6] for line in report.splitlines() if "opus" in line]
    assert rows == [
        ["plan", "explore", "opus-5-6", "1", "$0.01", "25%"],
        ["fix", "implement", "opus-5-6", "3", "$0.03", "75%"],
    ]


def test_a_small_sound_job_gets_no_advice_and_no_worst_case(estimate, exact):
    report = estimate(exact("[{agent: a, count: 4}]"))
    assert not re.search("Next|Worst|Guessed|pilot|max-budget|^!", report, re.MULTILINE)


def test_a_job_that_cannot_finish_shows_the_stages_of_all_of_it(estimate, exact):
    report = estimate(exact("[{agent: a, count: 1500}, {agent: b, count: 500}]"))
    assert "The whole job is about $20." in prose(report)
    assert stage_table(report) == [(15, 75), (5, 25)]
    assert re.search(r"whole job +\$20 .*\n  as one run +\$10 ", report)


def test_the_worst_case_is_passed_by_one_run_in_a_hundred(cli):
    result = wfsim.estimate(wfsim.load("review", {"files": 3}), trials=200, advice=False)
    assert (result.outcomes.usd > result.worst_case.usd * 1.000001).sum() == 2
    report = cli("estimate", "review", "--set", "files=3", "--trials", 200).out
    assert report.splitlines()[1].startswith(f"Worst case (1 run in 100): ${result.worst_case.usd:.0f}, ")


def test_the_worst_case_of_an_open_list_is_the_longest_that_runs(estimate):
    report = estimate("job.js")
    why = "if `files` reaches 1,000 items, which is where the 1,000-agent maximum ends the run."
    assert re.search(rf"Worst case: about \$[\d,]+, {why}", prose(report))
    assert "Next     Give the real size of `files`, as in --set files=50" in report


def test_the_worst_case_of_a_count_in_batches_names_no_cap_that_it_never_meets(estimate):
    report = prose(estimate("counted.js"))  # 4,096 rows are 41 agents
    assert "if `count` reaches 4,100 items, the most that was priced." in report
    assert "Give the real size of `count`" in report
    assert " maximum " not in report


def test_a_pilot_is_at_least_one_full_batch(estimate):
    assert "run the real workflow on count = 100," in prose(estimate("counted.js", *sets("count=2000"), "-v"))
    assert "run the real workflow on 3 files," in prose(estimate("migrate", "-v"))


def test_a_fit_does_not_take_a_name_for_a_plural(cli, tmp_path):
    (tmp_path / "n.yaml").write_text(
        f"inputs: {{width: 1}}\nsettings: {{usage: {json.dumps(CENT)}}}\nsteps: [{{agent: a, count: width}}]"
    )
    assert cli("fit", "n.yaml", "--budget", 0.075, "--input", "width").out.startswith(
        "Up to width = 7 stays within"
    )


def test_the_work_past_the_agent_cap_is_not_put_down_to_relaunches(estimate, exact):
    steps = "[{agent: a, count: 200 to 2000, failure_rate: 0.1%}]"
    report = prose(estimate(exact(steps), "-v"))
    assert "of runs reach the 1,000-agent maximum" in report
    added_usd = float(re.search(r"which adds \$([\d.]+) to their job", report)[1])
    assert added_usd < 0.1  # a few agents of a cent each run again


def test_one_chance_of_being_killed_is_given_in_plain_words(estimate):
    report = prose(estimate("review", *sets("max_budget_usd=40")))
    percent = re.search(r"but (\d+%) of runs do not finish", report)[1]
    assert f"{percent} of runs are killed at the $40 budget" in report
    assert "raise the budget to $" in report
    assert "meet" not in report


def test_a_cap_is_suggested_only_to_those_who_can_use_it(estimate):
    assert "--max-budget-usd" not in estimate("review")
    assert re.search(r"--max-budget-usd \d+` would stop", prose(estimate("review", *sets("unattended=true"))))


def test_a_suggested_cap_covers_the_job_and_not_what_a_usage_limit_leaves_of_it(cli, exact):
    limits = sets("max_budget_usd=0.2", "usage_limit.usd_per_percent=0.005", "concurrency=1")
    answer = cli("estimate", exact("[{agent: a, count: 100}]"), *limits, "--json").json
    assert answer["suggested_max_budget_usd"] > 1


def test_guesses_real_files_history_and_a_pilot_are_in_sight(estimate, project):
    assert re.search(r"Guessed +files = \d+ to \d+; the tokens of each agent", estimate("job.js"))
    assert "Counted  files = 7, from the files matching src/**/*.py" in estimate("files.js")
    add_run(project, 1, files=30)
    assert "History  1 earlier run; files = " in estimate("job.js")
    assert re.search(
        "Pilot +wf_00000001-abc.*the tokens of list and review", estimate("job.js", "--pilot", "last")
    )


def test_a_window_that_runs_out_is_a_risk_with_a_remedy(estimate, project):
    add_run(project, 1, files=30)
    use_window(percent_used=99, usd_per_percent=0.5)
    report = estimate("job.js", *sets("files=30"))
    assert re.search(
        r"^! About \d+% of your five-hour window: it does not fit in the 1%", report, re.MULTILINE
    )
    assert "Next     Start after your five-hour window resets" in report
    assert len(report.splitlines()) <= 24


def test_what_a_batch_costs_is_listed_as_a_guess(cli, estimate):
    batched = ["migrate", *sets("migrate.per_agent=3")]
    value = "3 items in one agent are 1.9 to 3.3 times the work of one"  # 3 ** 0.6 and 3 ** 1.1
    assert f"Guessed  {value}" in estimate(*batched)
    assumptions = cli("estimate", *batched, *FEW, "--json").json["assumptions"]
    assert {"key": "batching", "value": value, "source": "guess"} in assumptions
    assert "items in one agent" not in estimate("migrate", "--verbose")


def test_verbose_has_every_warning_and_saving(cli, estimate):
    args = ["review", *ALL_LIMITS]
    answer = cli("estimate", *args, *FEW, "--json").json
    report = prose(estimate(*args, "--verbose"))
    assert len(answer["warnings"]) > 5
    assert [warning["code"] for warning in answer["warnings"] if warning["message"] not in report] == []
    assert [advice["flag"] for advice in answer["advice"] if advice["flag"] not in report] == []
    assert "Note Claude Code" in report
    assert re.search(r"--verbose adds \d more warnings", estimate(*args))


@pytest.mark.parametrize(
    ("name", "subject"),
    [
        ("files", "1 file"),
        ("queries", "1 query"),
        ("batches", "1 batch"),
        ("caches", "1 cache"),
        ("n", "n = 1"),
    ],
)
def test_one_of_a_kind_is_singular(estimate, tmp_path, name, subject):
    (tmp_path / "one.yaml").write_text(f"inputs: {{{name}: 1}}\nsteps: [{{agent: a, count: {name}}}]")
    assert estimate("one.yaml").startswith(f"one, {subject}: ")
