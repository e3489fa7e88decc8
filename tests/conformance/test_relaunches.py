"""Relaunch experiments on three versions of Claude Code, restated as scenarios.

data/replayed.json has, by experiment and version, the agents that the client replayed on each relaunch.
"""

import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

import wfsim
from tests.conformance.test_observations import agent, parallel, scenario
from tests.paths import DATA
from wfsim.model.client import relaunch_rules
from wfsim.model.draws import Draws
from wfsim.model.ledger import State
from wfsim.runtime.launch import journals_after, launch

REPLAYED = json.loads((DATA / "replayed.json").read_bytes())


def each(names, **takes_s):
    return [agent(name, takes_s.get(name, 0.1)) for name in names]


def fan_out(names, **takes_s):
    return [parallel(*each(names, **takes_s))]


def pipeline(items, stages="12", **takes_s):
    return [parallel(*(each([item + stage for stage in stages], **takes_s) for item in items))]


def b1_fails_at_1s(takes_s):
    [steps] = pipeline("abcd", a1=0.2, c1=0.5, d1=1.5)
    steps["parallel"][1][0] = agent("b1", takes_s, responds=1)
    return [steps]


class Experiment(NamedTuple):
    steps: list
    fail: str = ""
    edit: str = ""
    stop_at_s: float | None = None
    settings: dict = {}  # noqa: RUF012
    fails_again: bool = False


REVERSED = pipeline("abc", a1=1, b1=0.6, c1=0.2)
SCHEMAS = [parallel(*(agent(name, schema="N", schema_miss_rate=int(name == "B")) for name in "ABC"))]
EXPERIMENTS = {
    "args": Experiment(each("A")),
    "edited-pipeline": Experiment(REVERSED, edit="b2"),
    "edited-prompt": Experiment(fan_out("ABCD"), edit="B"),
    "failed": Experiment(fan_out("ABCD"), fail="B"),
    "failed-again": Experiment(fan_out("ABCD"), fail="B", fails_again=True),
    "failed-one-slot": Experiment(fan_out("ABCD"), fail="B", settings={"concurrency": 1}),
    "failed-pipeline": Experiment(b1_fails_at_1s(2), fail="b1", settings={"stagger": 0}),
    "failed-pipeline-fast": Experiment(b1_fails_at_1s(1), fail="b1", settings={"stagger": 0}),
    "failed-sequential": Experiment(each("ABCD"), fail="B"),
    "failed-then-barrier": Experiment([*fan_out("ABC"), agent("Z")], fail="B"),
    "failed-twice-in-fanout": Experiment(fan_out("ABCDE"), fail="B D"),
    "pipeline-in-order": Experiment(pipeline("abc", a1=0.2, b1=0.6, c1=1)),
    "pipeline-overtake": Experiment(pipeline("ab", "123", a1=1.2)),
    "pipeline-timing": Experiment(REVERSED),
    "schema-failure": Experiment(SCHEMAS),
    "stopped": Experiment(fan_out("ABCD", B=20), stop_at_s=1.5),
    "stopped-after-failure": Experiment(fan_out("ABCD", D=20), fail="B", stop_at_s=1.5),
    "stopped-busy-pipeline": Experiment(
        pipeline("abcd", a1=20, c2=20), stop_at_s=2, settings={"concurrency": 2}
    ),
    "stopped-pipeline": Experiment(pipeline("abc", a1=20, c1=0.4), stop_at_s=2),
    "stopped-queued": Experiment(fan_out("ABCDEF", B=20, D=20), stop_at_s=1.5, settings={"concurrency": 2}),
}

each_client = pytest.mark.parametrize("client", ["2.1.289", "2.1.330", "2.1.358"])


class Launch(NamedTuple):
    workflow: wfsim.Workflow
    fail: str = ""
    edit: str = ""
    script_changed: bool = False


def replayed_on_each_relaunch(*launches):
    """`wfsim.relaunch` stops at the second launch. The cost to finish goes on, as this does."""
    draws, journals, replayed = Draws(0, np.arange(1)), [], []
    for workflow, fail, edit, script_changed in launches:
        clean = workflow.plan(draws, workflow.failures())
        failures = replace(workflow.failures(), forced=clean.calls.key[np.isin(clean.ids(), fail.split())])
        plan = workflow.plan(draws, failures)
        plan = replace(
            plan, calls=replace(plan.calls, identity=plan.calls.identity ^ np.isin(plan.ids(), [edit]))
        )
        journals = [replace(journal, script_changed=script_changed) for journal in journals]
        one = launch(workflow, draws, failures, plan=plan, journals=journals)
        journals = journals_after(one, relaunch_rules(workflow.settings.client), 0, journals)
        calls = one.ledger.agents.call[one.ledger.agents.state == State.REPLAYED]
        replayed.append(" ".join(sorted(plan.ids()[call] for call in calls)))
    return replayed[1:]


@each_client
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_first_relaunch(name, client):
    steps, fail, edit, stop_at_s, settings, _ = EXPERIMENTS[name]
    workflow = scenario(*steps, client=client, **settings)
    agents = wfsim.relaunch(workflow, fail=fail.split(), edit=edit.split(), stop_at_s=stop_at_s).to_json()[
        "agents"
    ]
    assert len(agents) == len(workflow.stages)
    assert (
        sorted(row["id"] for row in agents if row["outcome"] == "replayed")
        == REPLAYED[name][client][0].split()
    )


@each_client
@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if len(REPLAYED[name]["2.1.358"]) == 2])
def test_results_accumulate_over_three_launches(name, client):
    steps, fail, edit, _, settings, fails_again = EXPERIMENTS[name]
    workflow = scenario(*steps, client=client, **settings)
    second = Launch(workflow, fail if fails_again else "", edit, script_changed=bool(edit))
    third = Launch(workflow, script_changed=bool(edit))
    assert replayed_on_each_relaunch(Launch(workflow, fail), second, third) == REPLAYED[name][client]


@each_client
@pytest.mark.parametrize("name", ["comment-pipeline", "comment-thunks"])
def test_an_edited_comment_costs_nothing(name, client):
    same = Launch(scenario(*REVERSED, client=client))
    assert replayed_on_each_relaunch(same, same, same._replace(script_changed=True)) == REPLAYED[name][client]


@each_client
def test_a_changed_option_is_an_edit(client):
    """The six middle relaunches each changed B's model, effort, schema, type or isolation."""
    result = wfsim.relaunch(scenario(*fan_out("ABCD"), client=client), edit=["B"])
    assert [" ".join(result.replayed)] * 6 == REPLAYED["changed-options"][client][2:8]


@each_client
def test_a_fourth_copy_of_one_prompt_runs_alone(client):
    three, four = (scenario(agent("copy", count=count), client=client) for count in (3, 4))
    [replayed] = replayed_on_each_relaunch(Launch(three), Launch(four, script_changed=True))
    assert replayed == "copy:0 copy:1 copy:2"
    assert len(replayed.split()) == len(REPLAYED["identical-prompts"][client][0].split())


@pytest.mark.parametrize(
    ("client", "edit", "order"),
    [
        ("2.1.358", [], "S1 S2 Q1 Q2 F G"),
        ("2.1.358", ["Q2"], "F G S1 S2 Q1 Q2"),
        ("2.1.330", [], "F G S1 S2 Q1 Q2"),
    ],
)
def test_failed_agents_queue_last_if_the_newest_client_relaunches_an_unchanged_script(client, edit, order):
    steps = fan_out(["F", "G", "S1", "S2", "Q1", "Q2"], S1=30, S2=30)
    workflow = scenario(*steps, client=client, concurrency=2)
    second = wfsim.relaunch(workflow, fail=["F", "G"], edit=edit, stop_at_s=4).second
    assert [row.id for row in sorted(second.agents, key=lambda row: row.started_s)] == order.split()
