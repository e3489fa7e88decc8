"""Forecasts that learn from the project's earlier runs."""

import io
import json
import shutil
import sys
import time

import pytest

import wfsim
from tests.records.run_files import START_S, answer, row, write, write_lines
from tests.store.homes import AGENT_USD, SCRIPT, add_run, run_id, session_of, transcript
from wfsim.records.conversation import first_context_tokens
from wfsim.store.database import Database, store_path
from wfsim.store.readings import WindowReading, save_readings
from wfsim.store.runs import stored_runs

SCENARIO = "name: job\nsteps: [{agent: review, role: review, count: 12}]\n"
OVER_ARGS = """export const meta = { name: 'job', description: 'Checks each file' }
phase('Review')
return await parallel(args.files.map(file => () => agent(`Review ${file}`, { label: `review:${file}` })))
"""
IN_BATCHES = """export const meta = { name: 'job', description: 'Checks each file' }
phase('Review')
const batches = []
for (let i = 0; i < args.files.length; i += 20) batches.push(args.files.slice(i, i + 20))
return await parallel(batches.map((files, i) => () => agent(`Review ${files.join(', ')}`, { label: `review:${i}` })))
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.js").write_text(SCRIPT, encoding="utf-8")
    (tmp_path / "job.yaml").write_text(SCENARIO, encoding="utf-8")
    return tmp_path


@pytest.fixture
def hook(cli, project, monkeypatch):
    def launch(*flags, script=SCRIPT, args=None, **fields):
        event = {"session_id": "s1", "tool_use_id": "toolu_1", "cwd": str(project), **fields}
        event["tool_input"] = {"script": script, "args": args}
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event).encode())))
        return cli("hook", *flags).json

    return launch


def forecast(source="job.js", values=None, **how):
    return wfsim.estimate(wfsim.load(source, values, **how), trials=200, advice=False)


def sources(estimate):
    return {assumption.key: assumption.source for assumption in estimate.assumptions}


def decision(said):
    return said.get("hookSpecificOutput", {}).get("permissionDecision")


def paths(count):
    return {"files": [f"src/{place}.py" for place in range(count)]}


@pytest.mark.parametrize("files", [3, 30])
@pytest.mark.parametrize(
    ("written", "output", "agent_usd"), [(20_000, 1_500, 0.13), (600, 50, 0.004), (600_000, 100_000, 5)]
)
def test_after_two_runs_the_forecast_is_near_them(project, files, written, output, agent_usd):
    for number in (1, 2):
        add_run(project, number, files=files, usage={"write": written, "output": output})
    estimate = forecast()
    assert 1 / 1.5 < estimate.usd.p50 / ((files + 1) * agent_usd) < 1.5
    assert estimate.agents.p50 == pytest.approx(files + 1, rel=0.15)
    assert estimate.usd.p90 > 1.5 * estimate.usd.p10


def test_the_report_names_the_runs_and_marks_what_they_gave(cli, project):
    for number in (1, 2):
        add_run(project, number, files=30)
    estimate = cli("estimate", "job.js", "--json", "--trials", 20).json
    from_history = {one["key"] for one in estimate["assumptions"] if one["source"] == "history"}
    assert from_history == {"earlier runs", "list", "review", "files", "first context"}
    assert estimate["earlier_runs"] == [run_id(2), run_id(1)]
    assert f"{run_id(2)}, {run_id(1)}" in cli("estimate", "job.js", "--trials", 20).out


@pytest.mark.parametrize(
    "command", [["estimate"], ["trace"], ["fit", "--budget", 50], ["compare", "--vary", "concurrency=2,4"]]
)
def test_no_history_gives_the_cold_answer(cli, project, command):
    cold = cli(*command, "job.js", "--json", "--trials", 20).json
    add_run(project, files=30)
    assert cli(*command, "job.js", "--json", "--trials", 20, "--no-history").json == cold
    assert not store_path().exists()
    assert cli(*command, "job.js", "--json", "--trials", 20).json != cold


def test_a_scenario_learns_only_when_asked(project):
    cold = forecast("job.yaml").to_json()
    for number in (1, 2):
        add_run(project, number, files=12)
    assert forecast("job.yaml").to_json() == cold
    assert forecast("job.yaml", history=True).usd.p50 == pytest.approx(12 * AGENT_USD, rel=0.4)


def test_another_project_s_runs_say_nothing(project):
    cold = forecast().to_json()
    add_run(project.with_name(f"{project.name}-v2"), files=30)
    wfsim.history(all_projects=True)
    assert forecast().to_json() == cold


def test_a_run_that_is_still_going_says_nothing(project):
    cold = forecast().to_json()
    add_run(project, files=30, rows=None, start=time.time() - START_S - 60)
    assert forecast().to_json() == cold


def test_it_still_learns_when_the_transcripts_are_gone(project):
    add_run(project, files=30)
    learnt = forecast().to_json()
    shutil.rmtree(session_of(project))
    assert forecast().to_json() == learnt


def test_what_is_set_wins_over_history(project):
    for number in (1, 2):
        add_run(project, number, files=30)
    estimate = forecast(values={"files": 7})
    assert (estimate.agents.p50, sources(estimate)["files"]) == (8, "yours")

    changed = wfsim.load("job.js").with_values({"files": 7})
    assert [(size.source, size.is_open_ended) for size in changed.sizes] == [("yours", False)]


def test_another_setting_leaves_a_learnt_list_open_ended(project):
    add_run(project, files=30)
    changed = wfsim.load("job.js").with_values({"concurrency": 2})
    assert [(size.source, size.is_open_ended) for size in changed.sizes] == [("history", True)]


def test_a_trial_on_three_items_says_nothing_of_the_job_s_size(project):
    cold = forecast()
    add_run(project, files=3)
    assert forecast().agents == cold.agents


@pytest.mark.parametrize("trials", [1, 2])
def test_trials_do_not_open_the_gate(hook, project, trials):
    for number in range(trials):
        add_run(project, number, files=3)
    assert decision(hook("--ask-over", 100)) == "ask"


def test_trials_do_not_open_the_gate_for_a_list_that_only_its_schema_bounds(hook, project):
    script = SCRIPT.replace("type: 'array',", "type: 'array', maxItems: 900,")
    for number in (1, 2):
        add_run(project, number, files=3, script=script)
    assert decision(hook("--ask-over", 50, script=script)) == "ask"


def test_trials_with_other_args_leave_the_size_alone_however_many(project):
    cold = forecast(args={"folder": "src"})
    for number in (1, 2, 3):
        add_run(project, number, files=3, args={"folder": "src/tiny"})
    assert forecast(args={"folder": "src"}).agents == cold.agents


def test_args_that_are_not_given_are_as_long_as_they_were(project):
    (project / "job.js").write_text(OVER_ARGS, encoding="utf-8")
    add_run(project, files=150, script=OVER_ARGS, args=paths(150))
    assert forecast().agents.p50 == pytest.approx(150, rel=0.1)
    assert forecast(args=paths(5)).agents.p50 == 5


def test_agents_that_had_one_item_do_not_make_a_batch_look_cheap(project):
    (project / "job.js").write_text(IN_BATCHES, encoding="utf-8")
    for number in (1, 2):
        add_run(project, number, files=40, script=OVER_ARGS, args=paths(40), usage={"output": 30_000})
    one_item_usd = 0.1 + 0.6
    assert forecast(args=paths(40)).usd.p50 > 3 * (2 * one_item_usd)


def test_tiny_runs_of_other_workflows_hardly_lower_a_forecast(project):
    cold = forecast(values={"files": 20})
    for number in range(1, 7):
        recently = time.time() - START_S - 600 * number
        add_run(project, number, name=f"other-{number}", start=recently, usage={"output": 10})
    assert forecast(values={"files": 20}).usd.p90 > 0.7 * cold.usd.p90


def test_another_workflow_s_dear_run_raises_it_only_while_recent_and_less_than_its_own(project):
    values = {"files": 20}
    add_run(project, 1, name="other", start=-30 * 86_400, usage={"output": 600_000})
    by_old_run = forecast(values=values)
    assert "review" not in [key for key, source in sources(by_old_run).items() if source == "history"]
    add_run(project, 2, name="other", start=time.time() - START_S - 600, usage={"output": 600_000})
    by_recent_run = forecast(values=values).usd.p50
    add_run(project, 3, usage={"output": 600_000})
    assert 1.1 * by_old_run.usd.p50 < by_recent_run < forecast(values=values).usd.p50 / 1.5


def test_a_recent_stage_of_the_same_name_counts_for_more_than_one_of_the_same_role(project):
    add_run(project, 1, name="other", start=time.time() - START_S - 600, usage={"output": 600_000})
    steps = "[{agent: review, role: review}, {agent: proofread, role: review}]"
    (project / "job.yaml").write_text(f"name: job\nsteps: {steps}\n", encoding="utf-8")
    measured = wfsim.load("job.yaml", history=True).measured
    shares = [measured[stage][0].share for stage in ("review", "proofread")]
    assert shares == pytest.approx([0.7 / 1.7, 0.4 / 1.4])


def test_a_pilot_has_the_last_word_and_counts_once(project):
    add_run(project, 1, usage={"output": 600_000})
    add_run(project, 2)
    estimate = forecast(values={"files": 20}, pilots="last")
    assert estimate.usd == forecast(values={"files": 20}, pilots="last", history=False).usd
    assert sources(estimate)["review"] == "pilot"


def pilot_of(estimate):
    return next(one.value for one in estimate.assumptions if one.key == "pilot")


def test_pilot_last_is_this_project_s_last_run_of_this_workflow(project):
    add_run(project, 1)
    add_run(project, 2)
    add_run(project, 3, name="other")
    add_run(project.with_name("elsewhere"), 4)
    estimate = forecast(pilots="last")
    assert pilot_of(estimate).startswith(f"{run_id(2)} of job on ")
    assert "other_pilot" not in [warning.code for warning in estimate.warnings]


def test_pilot_last_says_so_when_it_takes_another_run(project):
    add_run(project.with_name("elsewhere"), 4)
    [warning] = [one.message for one in forecast(pilots="last").warnings if one.code == "other_pilot"]
    assert run_id(4) in warning
    assert "another project" in warning


def test_pilot_last_refuses_a_script_another_workflow_of_another_project(cli, project):
    add_run(project.with_name("cookbook"), name="recipes")
    finished = cli("estimate", "job.js", "--pilot", "last")
    assert finished.code == 2
    assert f"{run_id(1)} of recipes" in finished.err


def test_a_launch_reads_a_few_runs_of_its_own_project_the_workflow_s_first(hook, project):
    add_run(project, 1)
    for number in range(2, 60):
        add_run(project, number, name="other", files=1)
    add_run(project.with_name("elsewhere"), 99)
    assert "Learnt from" in hook()["systemMessage"]
    with Database() as database:
        ids = [run.id for run in stored_runs(database)]
    assert run_id(1) in ids
    assert run_id(99) not in ids
    assert len(ids) == 2


def test_a_large_run_is_sampled_at_a_launch_and_read_whole_later(hook, project):
    add_run(project, files=200)
    hook()
    with Database() as database:
        [sampled] = stored_runs(database)
    assert sampled.is_sampled
    assert 0 < sampled.transcripts < 100
    assert wfsim.history().usd == pytest.approx(201 * AGENT_USD)


@pytest.mark.parametrize("trouble", ["unwritable", "damaged", "scrambled"])
def test_the_hook_answers_whatever_state_the_store_is_in(hook, project, monkeypatch, trouble):
    add_run(project, files=30)
    wfsim.history()
    if trouble == "unwritable":
        monkeypatch.setenv("WFSIM_DATA_DIR", str(project / "job.js" / "data"))
    elif trouble == "damaged":
        store_path().write_bytes(b"rubbish" * 1000)
    else:
        store_path().write_bytes(
            store_path().read_bytes().replace(b'"requests":1,"units"', b'"requests":0,"units"')
        )
    assert "(typically $" in hook()["systemMessage"]


def test_runs_that_lost_their_stages_to_damage_are_read_again(project):
    add_run(project, 1, files=30)
    add_run(project, 2, files=30)
    before = forecast().usd.p50
    store_path().write_bytes(store_path().read_bytes()[: 2 * 4096])  # the list of tables, and `runs`
    assert len(wfsim.history().runs) == 2
    assert forecast().usd.p50 == before


def test_watch_passes_over_scrambled_figures_and_tells_of_damage(project):
    add_run(project, 1)
    add_run(project, 2, rows=None)
    wfsim.history()
    whole = store_path().read_bytes()
    store_path().write_bytes(whole.replace(b'"requests":1,"units"', b'"requests":0,"units"'))
    assert wfsim.progress(run_id(2), trials=8).spent_usd == pytest.approx(4 * AGENT_USD)
    store_path().write_bytes(b"rubbish" * 1000)
    assert "store_damaged" in [notice.code for notice in wfsim.progress(run_id(2), trials=8).warnings]


def attachment(kind, size):
    return {"type": "attachment", "attachment": {"type": kind}, "rendered": "x" * (size - 2)}


def request(size):
    return {"type": "api-request-blob", "message": "x" * (size - 2)}


@pytest.mark.parametrize(
    ("lines", "tokens"),
    [
        ([attachment("instructions", 28_500), attachment("agent_listing_delta", 9_000)], 50_000 / 2.5),
        ([attachment("skill_listing", 28_500), request(80_000), answer("m", write=20_000)], 50_000 / 4),
        ([attachment("skill_listing", 28_500), request(80_000), answer("m", write=5)], 50_000 / 2.5),
        ([answer("m", write=60_000), attachment("instructions", 99_000)], 60_000 - 21_000 / 2.5),
        ([{"type": "user"}, ["no object"]], None),
    ],
    ids=["no usage yet", "scaled", "placeholder usage", "older client", "nothing"],
)
def test_the_first_context_follows_from_the_session_s_transcript(tmp_path, lines, tokens):
    assert first_context_tokens(write_lines(tmp_path / "s1.jsonl", lines)) == pytest.approx(tokens)


def test_long_instructions_raise_the_hook_s_price_until_real_agents_say_otherwise(hook, project):
    def high_usd(size):
        path = write_lines(project / "s1.jsonl", [attachment("instructions", size)])
        hook(script=OVER_ARGS, args=paths(5), transcript_path=str(path))
        return wfsim.store.forecasts.given_forecast("s1", "toolu_1").usd.p50

    assert high_usd(500_000) > 1.5 * high_usd(500)
    add_run(project)
    assert high_usd(500_000) == high_usd(500)


def use_window(percent_used, usd_per_percent, resets_in_s=4 * 3600):
    now = time.time()
    save_readings(
        WindowReading(
            "five_hour",
            now - back,
            "s0",
            percent_used - back,
            now + resets_in_s,
            (9 - back) * usd_per_percent,
        )
        for back in range(9)
    )


@pytest.mark.parametrize(
    ("percent_used", "words"),
    [(20, "it fits in the 80% that was left"), (99, "it does not fit in the 1% that was left")],
)
def test_a_subscriber_sees_percent_with_nothing_to_configure(cli, hook, project, percent_used, words):
    for number in (1, 2):
        add_run(project, number, files=30)
    use_window(percent_used, usd_per_percent=0.5)
    assert f"% of your five-hour window: {words}." in hook()["systemMessage"]
    assert words in " ".join(cli("estimate", "job.js", "--trials", 50, "--html", "page.html").out.split())
    assert words in (project / "page.html").read_text(encoding="utf-8")

    estimate = forecast()
    [window] = estimate.windows
    assert window.share.p50 == pytest.approx(estimate.usd.p50 / 50)
    assert forecast("job.yaml").windows == ()


WITH_A_FILTER = """export const meta = { name: 'job', description: 'Checks each file' }
const VERDICT = { type: 'object', properties: { isRisky: { type: 'boolean' } }, required: ['isRisky'] }
return await pipeline(Array.from({ length: 20 }, (_, i) => i),
  n => agent(`Review part ${n}`, { label: `review:${n}`, schema: VERDICT }),
  (verdict, n) => verdict.isRisky ? agent(`Verify part ${n}`, { label: `verify:${n}` }) : null)
"""


@pytest.mark.parametrize("verified", [0, 5, 20])
def test_a_filter_passes_as_often_as_it_did_in_the_same_job(project, verified):
    (project / "job.js").write_text(WITH_A_FILTER, encoding="utf-8")
    labels = [f"review:{n}" for n in range(20)] + [f"verify:{n}" for n in range(verified)]
    for number in (1, 2):
        transcripts = {f"a{place}": transcript(project, 0) for place in range(len(labels))}
        rows = [row(place, label, f"a{place}") for place, label in enumerate(labels)]
        write(session_of(project), transcripts, rows, run_id=run_id(number), script=WITH_A_FILTER)
    estimate = forecast()
    assert estimate.agents.p50 == pytest.approx(20 + verified, abs=2)
    assert [sources(estimate)[key] for key in estimate.workflow.inputs] == ["history"]
