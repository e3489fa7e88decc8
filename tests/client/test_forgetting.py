"""`wfsim history --forget` reaches what the plugin keeps, and gives no work a fresh cap."""

import json

import pytest

import wfsim
from tests.client.cases import Agents, Session
from tests.client.workflows import cap, fan_out, launch, resume

QUICK = {"a": Agents(requests=1)}


@pytest.fixture
def forget(bare_client, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(bare_client.root / "config"))
    monkeypatch.setenv("WFSIM_DATA_DIR", str(bare_client.root / "home" / ".local" / "share" / "wfsim"))
    return wfsim.forget


def store_of(client):
    """Return the file of the client's store for the plugin."""
    [path] = (client.root / "config" / "plugins" / "store").glob("wfsim*.json")
    return path


def kept(client):
    return store_of(client).read_text()


def run_and_size(client):
    """Complete a run, and add the sizes of a script to what the plugin keeps."""
    seen = client.run(Session([launch(fan_out(1, name="payroll"))], QUICK))
    store_of(client).write_text(json.dumps(json.loads(kept(client)) | {"sizes": {"digest": {}}}))
    return seen.launched[0].run_id


def test_the_next_session_erases_tallies_and_sizes_and_keeps_later_ones(client_without_python, forget):
    client = client_without_python
    run_and_size(client)
    forget()
    client.run(Session([]))
    assert list(json.loads(kept(client))) == ["forgottenAtMs"]

    run_id = run_and_size(client)
    client.run(Session([]))
    assert all(trace in kept(client) for trace in ("payroll", run_id, "sizes"))


def test_work_that_the_cap_stopped_loses_its_name_and_stays_refused(client_without_python, forget):
    client = client_without_python
    source = fan_out(8, name="payroll")
    stopped = client.run(Session([launch(source)], env=cap(2)))
    assert stopped.outcomes == ["killed"]

    forget()
    reworded = fan_out(9, name="payroll")
    renamed = fan_out(8, name="other")
    launches = [resume(source, stopped.launched[0].run_id), launch(reworded), launch(renamed)]
    again = client.run(Session(launches, env=cap(2), flags=["--continue"]))
    assert (again.outcomes, again.requests) == (["refused"] * 3, [])
    assert "payroll" not in kept(client)
    assert str(client.root) not in kept(client)


def test_a_live_run_s_tally_stays_and_one_whose_session_died_leaves_its_dollars(
    client_without_python, forget
):
    client = client_without_python
    client.run(Session([launch(fan_out(1))], QUICK))
    [tally] = json.loads(kept(client)).values()
    tally |= {"outcome": "unfinished", "live": {"runId": "wf_live"}}
    live = tally | {"id": "live", "runIds": ["wf_live"]}
    dead = tally | {"id": "dead", "runIds": ["wf_dead"], "savedAtMs": tally["savedAtMs"] - 2 * 86_400_000}
    store_of(client).write_text(json.dumps({"live": live, "dead": dead}))

    forget()
    client.run(Session([]))
    left = json.loads(kept(client))
    del left["forgottenAtMs"]
    assert left == {"live": live, "spent:wf_dead": 0.5}
