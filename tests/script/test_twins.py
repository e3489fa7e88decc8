"""Scripts that were recorded on the real client, against their YAML twins and the recordings."""

import json

import pytest
import yaml

import wfsim
from tests.paths import DATA
from wfsim.model.quantity import Unit, parse_exact
from wfsim.script.reading import read_script

CASES = sorted(
    path.parent for folder in ("conformance", "recorded") for path in DATA.glob(f"{folder}/*/script.js")
)
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
# Twins that make the same calls go on through the same code, so a few of them are enough for the rest.
some_cases = pytest.mark.parametrize("case", CASES[::8], ids=lambda case: case.name)


def agent_steps(tree):
    if isinstance(tree, dict) and "agent" in tree:
        yield tree
    elif isinstance(tree, dict | list):
        for part in tree.values() if isinstance(tree, dict) else tree:
            yield from agent_steps(part)


def twins(case, roles=None):
    """With the scenario's usage, or else with these roles in turn."""
    tree = yaml.safe_load((case / "scenario.yaml").read_bytes())
    values = {}
    for place, step in enumerate(agent_steps(tree)):
        if roles:
            del step["usage"]
            step.pop("failure_rate", None)
            values[f"{step['agent']}.role"] = step["role"] = roles[place % len(roles)]
        else:
            values |= {f"{step['agent']}.{key}": value for key, value in step["usage"].items()}
    script = read_script(
        (case / "script.js").read_bytes(), "script.js", "", settings=tree["settings"], values=values
    )
    return script, wfsim.loads(yaml.safe_dump(tree))


@each_case
def test_same_calls_in_the_same_order_at_the_same_times(case):
    script, scenario = twins(case)
    assert wfsim.trace(script).agents == wfsim.trace(scenario).agents
    assert script.sites.reached == script.sites.total


@some_cases
def test_with_roles_the_cost_is_the_same(case):
    script, scenario = (
        wfsim.estimate(twin, advice=False).usd for twin in twins(case, ["review", "verify", "implement"])
    )
    assert script.p50 == pytest.approx(scenario.p50, rel=0.1)


@some_cases
def test_a_relaunch_replays_what_the_client_did(case):
    expected = json.loads((case / "expected.json").read_bytes())
    flags = list(zip(expected["incident"][::2], expected["incident"][1::2], strict=True))
    fail, edit, stop = (
        [value for flag, value in flags if flag == name] for name in ("--fail", "--edit", "--stop-at")
    )
    script, stop_at_s = twins(case)[0], parse_exact(stop[0], Unit.SECONDS) if stop else None
    for client, seen in expected["relaunch"].items():
        result = wfsim.relaunch(
            script.with_values({"client": client}), fail=fail, edit=edit, stop_at_s=stop_at_s
        )
        assert (sorted(result.replayed), sorted(result.ran)) == (
            sorted(seen["replayed"]),
            sorted(seen["ran"]),
        )
