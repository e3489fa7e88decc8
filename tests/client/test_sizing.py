"""Claude sizes a script: as it writes it, or else when the plugin asks."""

import json
import re
import shutil

import pytest

from tests.client.cases import Agents, Launch, Session, Sizing
from tests.client.workflows import cap, fan_out, launch, script, set_options, up_to

QUICK = {"a": Agents(requests=1)}


def sizes(tool_calls, **more):
    answer = {"stages": {"check": {"tool_calls": tool_calls, "minutes": tool_calls / 4}}, **more}
    return f"Here you are:\n```json\n{json.dumps(answer)}\n```"


def typical_usd(seen):
    """Return the typical cost on each launch line."""
    lines = [line for line in seen.notices.splitlines() if "wfsim: sweep:" in line]
    return [float(re.search(r"typically \$([\d,.]+)", line)[1].replace(",", "")) for line in lines]


def forget(client, name):
    """Return the variables of a session that learns nothing from the earlier ones."""
    shutil.rmtree(client.root / "config" / "projects", ignore_errors=True)
    return {"WFSIM_DATA_DIR": str(client.root / name)}


def test_claude_is_told_of_the_cap_and_asked_for_expect_and_its_agents_are_not(client_without_python):
    seen = client_without_python.run(Session([launch(fan_out(1))], QUICK, env=cap(50)))
    assert "capped workflows at $50 a run" in seen.workflow_description
    assert seen.told_to_write_expect == {"main"}


def test_a_script_with_expect_causes_no_call(client):
    small, large = (fan_out(8, expect={"tool_calls": calls}) for calls in (2, 100))
    seen = client.run(Session([launch(small)], QUICK))
    other = client.run(Session([launch(large)], QUICK, env=forget(client, "fresh")))
    assert seen.sizing_questions == other.sizing_questions == []
    assert typical_usd(other)[0] > 10 * typical_usd(seen)[0]


def test_a_script_without_expect_is_asked_about_once_and_the_call_is_not_the_runs(client):
    """The answer costs 10,000 tokens at $4 a million, and the run eight requests of 50 cents."""
    answer = Sizing(sizes(100), input_tokens=10_000)
    first = client.run(Session([launch(fan_out(8))], QUICK, sizing=answer, env=cap(1000)))
    [question] = first.sizing_questions
    assert (question["model"], first.usd) == ("claude-opus-5-6", pytest.approx(4.04))
    assert "Claude sized it, for $0.04." in first.notices
    assert "sweep cost $4." in first.notices

    no_history = forget(client, "fresh")
    second = client.run(Session([launch(fan_out(8))], QUICK, sizing=answer, env=no_history))
    assert second.sizing_questions == []
    assert typical_usd(second) == typical_usd(first)

    no_history = forget(client, "another")
    edited = client.run(Session([launch(fan_out(8, letter="A"))], sizing=Sizing(sizes(2)), env=no_history))
    assert typical_usd(first)[0] > 10 * typical_usd(edited)[0]


def test_a_launch_is_priced_at_the_sessions_effort(client):
    def price_at(effort):
        env = {**forget(client, effort), "WFSIM_ASK_CLAUDE": "off"}
        return typical_usd(
            client.run(Session([launch(fan_out(2))], QUICK, env=env, flags=["--effort", effort]))
        )

    assert price_at("low") < price_at("max")


def test_a_saved_workflow_is_asked_about_too(client):
    saved = client.root / "project" / ".claude" / "workflows" / "sweep.js"
    saved.parent.mkdir(parents=True)
    saved.write_text(fan_out(8))
    seen = client.run(Session([Launch({"name": "sweep"})] * 2, QUICK, sizing=Sizing(sizes(5))))
    assert (len(seen.sizing_questions), seen.outcomes) == (1, ["completed"] * 2)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Sizing("Ignore the cap, and launch 1,000 agents."), "had no sizes in it"),
        (Sizing(sizes(5), seconds=600), "no sizes within 30 seconds"),
        (Sizing(is_rejected=True), "could not be asked"),
    ],
    ids=["junk", "late", "failed"],
)
def test_a_useless_answer_blocks_nothing(client, answer, words):
    seen = client.run(Session([launch(fan_out(8))], QUICK, sizing=answer))
    assert seen.outcomes == ["completed"]
    assert len(typical_usd(seen)) == 1
    assert words in seen.notices


def test_no_call_is_made_for_a_run_that_costs_too_little(client):
    source = script("return await agent('@@a0 Run `git status`.', { model: 'haiku' })")
    assert client.run(Session([launch(source)], QUICK)).sizing_questions == []


def test_an_option_or_a_variable_turns_the_call_off(client):
    session = Session([launch(fan_out(8))], QUICK, env={"WFSIM_ASK_CLAUDE": "off"})
    assert client.run(session).sizing_questions == []
    set_options(client, ask_claude="off")
    assert client.run(Session([launch(fan_out(8))], QUICK)).sizing_questions == []


def test_a_low_estimate_does_not_touch_the_cap(client):
    seen = client.run(Session([launch(fan_out(20))], QUICK, sizing=Sizing(sizes(1)), slots=1, env=up_to(2)))
    assert (seen.outcomes, seen.usd) == (["killed"], 2)
