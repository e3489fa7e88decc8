"""`wfsim watch` beside a real run, and what it says of a resume beside what the client then does."""

import json
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

from pytest import approx

import wfsim
from tests.client.cases import Agents, Launch, Session
from tests.client.conftest import REAL_WFSIM, bare_client  # noqa: F401
from tests.client.workflows import SCHEMA, USD_PER_REQUEST, fan_out, launch, resume, sent, spent_usd

SCRIPT = f"""export const meta = {{ name: 'sweep', description: 'a test' }}
const found = await agent('@@list', {{ schema: {json.dumps(SCHEMA)} }})
const items = [...found.name].flatMap(letter => args.kinds.map(kind => kind + letter))
await parallel(items.map(item => () => agent(`@@${{item}}\\n\\n  Check it.`, {{ label: `check:${{item}}` }})))
"""
"""The first agent answers with its name. Its four letters and three kinds make twelve more, at a dollar each."""


def watched(client, session):
    """Run a session, and return what was seen of it and each look that `wfsim watch --json` took.

    A hook starts it at the launch, and it writes to a pipe that the test reads.
    """
    pipe = client.root / "looks"
    os.mkfifo(pipe)
    client.put_on_path("wfsim", REAL_WFSIM)
    command = f"setsid wfsim watch --json > {shlex.quote(str(pipe))} 2>&1 < /dev/null &"
    hooks = {"PostToolUse": [{"matcher": "Workflow", "hooks": [{"type": "command", "command": command}]}]}
    (client.root / "config" / "settings.json").write_text(json.dumps({"hooks": hooks}))
    with ThreadPoolExecutor() as threads:
        with pipe.open("r+b", buffering=0):  # so that the reader ends even if no watcher ever starts
            lines = threads.submit(pipe.read_text)
            seen = client.run(session)
        return seen, [json.loads(line) for line in lines.result().splitlines()]


def test_a_live_run_is_followed_to_its_bill(bare_client):  # noqa: F811
    launched = Launch({"script": SCRIPT, "args": {"kinds": ["a", "b", "c"]}})
    agents = dict.fromkeys("abc", Agents(seconds=2))
    seen, looks = watched(bare_client, Session([launched], agents))
    *live, last = looks
    assert (last["status"], last["agents_done"]) == ("completed", 13)
    assert last["spent_usd"] == approx(
        seen.usd, rel=0.005
    )  # the scripted API counts no output, so that is estimated
    assert [look["warnings"] for look in looks] == [[]] * len(looks)

    informed = [look for look in live if look["agents_done"] >= 3]
    assert informed
    for look in informed:
        assert (look["status"], look["agents"]["p10"], look["agents"]["p90"]) == ("running", 13, 13)
        assert look["usd"]["p50"] == approx(13, rel=0.25)


def stopped_and_resumed(client, script, agents, budget_usd):
    """Return the resume that is forecast for a run that its budget killed, and then the two sessions."""
    first = client.run(Session([launch(script)], agents, flags=["--max-budget-usd", str(budget_usd)]))
    assert first.outcomes == ["killed"]
    [folder] = client.root.glob("config/projects/*/*/subagents/workflows/wf_*")
    forecast = wfsim.progress(folder, history=False).resume
    recovered = {"a": agents["a"]}
    second = client.run(Session([resume(script, first.launched[0].run_id)], recovered, flags=["--continue"]))
    assert second.outcomes == ["completed"]
    return forecast, first, second


def answered_usd(seen):
    return USD_PER_REQUEST * sum(
        request.was_answered and request.agent[0] == "a" for request in seen.requests
    )


def test_stopped_agents_in_worktrees_start_over(bare_client):  # noqa: F811
    git = [
        "git",
        "-C",
        bare_client.root / "project",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
    ]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "-qm", "Start"], check=True)
    agents = {"a": Agents(requests=8, seconds=0.3)}
    forecast, first, second = stopped_and_resumed(bare_client, fan_out(2, isolation="worktree"), agents, 5)
    [repeat] = forecast.repeats
    assert (forecast.agents_kept, repeat.cause, repeat.agents) == (0, "worktree", 2)
    assert repeat.usd == approx(answered_usd(first), abs=2.1 * USD_PER_REQUEST)  # those in flight at the kill
    assert forecast.usd.p10 <= spent_usd(second) == 8 <= forecast.usd.p90


def test_what_came_after_a_failed_agent_runs_again(bare_client):  # noqa: F811
    script = """export const meta = { name: 'sweep', description: 'a test' }
await parallel(['f0', 'b0', 'b1', 'b2'].map(name => () => agent(`@@${name}`, { label: `find:${name}` })))
await parallel([...Array(10).keys()].map(n => () => agent(`@@a${n}`, { label: `check:${n}` })))
"""
    agents = {"f": Agents(is_rejected=True), "a": Agents(seconds=0.3)}
    forecast, first, second = stopped_and_resumed(bare_client, script, agents, 9)
    [repeat] = forecast.repeats
    assert (forecast.agents_kept, repeat.stage, repeat.cause) == (3, "check", "failure")
    assert repeat.usd == approx(answered_usd(first), abs=2.1 * USD_PER_REQUEST)
    assert spent_usd(second) == 11
    assert forecast.usd.p50 == approx(11, rel=0.2)


def test_a_stop_inside_a_fork_starts_over_and_one_inside_a_command_does_not(bare_client):  # noqa: F811
    skill = bare_client.root / "project" / ".claude" / "skills" / "deep" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: deep\ndescription: a test\ncontext: fork\n---\n@@f0\n")
    bare_client.allowed_tools += ",Bash,Skill"
    script = """export const meta = { name: 'sweep', description: 'a test' }
const labels = { a0: 'spend', b0: 'command', k0: 'fork' }
await parallel(Object.entries(labels).map(([name, label]) => () => agent(`@@${name}`, { label })))
"""
    agents = {
        "a": Agents(requests=30, seconds=1),
        "b": Agents(calls={0: ("Bash", {"command": "sleep 100"})}),
        "k": Agents(calls={0: ("Skill", {"skill": "deep"})}),
        "f": Agents(seconds=100),
    }
    first = bare_client.run(Session([launch(script)], agents, slots=3, flags=["--max-budget-usd", "5"]))
    [folder] = bare_client.root.glob("config/projects/*/*/subagents/workflows/wf_*")
    [repeat] = wfsim.progress(folder, history=False).resume.repeats
    assert (repeat.stage, repeat.cause, repeat.agents) == ("fork", "cannot_continue", 1)

    second = bare_client.run(Session([resume(script, first.launched[0].run_id)], flags=["--continue"]))
    assert [turn for turn in sent(second) if turn[0] != "a0"] == [("b0", 1), ("k0", 0), ("k0", 1)]
