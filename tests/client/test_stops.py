"""What a stop says that it keeps is what a resume keeps. A request costs 50 cents."""

import re

import pytest

from tests.client.cases import FINISHED, Agents, Session
from tests.client.terminal import Choose, Rewrite, See, StayAway
from tests.client.workflows import (
    QUESTION,
    REVIEW,
    STOP,
    cap,
    fan_out,
    launch,
    make_repository,
    resume,
    script,
    sent,
    sent_twice,
    shows,
    spent_usd,
    up_to,
)

SLOW = {"a": Agents(seconds=1)}


def resumed(client, source, stopped, agents=None, flags=("--continue",)):
    launches = [resume(source, stopped.launched[0].run_id)]
    return client.run(Session(launches, agents or {}, env=cap(1000), flags=list(flags)))


def test_a_worktree_agent_that_the_cap_would_cut_off_is_not_started(client_without_python):
    """Two agents of $4 under a cap of $6."""
    client = client_without_python
    make_repository(client.root / "project")
    source = fan_out(2, isolation="worktree")
    agents = {"a": Agents(requests=8)}
    first = client.run(Session([launch(source)], agents, env=cap(6)))
    assert (first.outcomes, first.usd) == (["killed"], 4)
    assert "Its next agent will probably cost $4" in first.notices
    assert "pays for nothing twice" in first.notices

    same_cap = Session([resume(source, first.launched[0].run_id)], agents, env=cap(6), flags=["--continue"])
    assert client.run(same_cap).requests == []
    assert resumed(client, source, first, agents).usd == 8


def test_worktree_agents_that_fit_are_all_run_side_by_side(client_without_python):
    make_repository(client_without_python.root / "project")
    source = fan_out(6, isolation="worktree")
    seen = client_without_python.run(Session([launch(source)], SLOW, slots=3, env=cap(6)))
    assert (seen.outcomes, seen.usd) == (["completed"], 6)
    # The first shows what one costs.
    assert [request.turn for request in seen.requests[:4]] == [0, 1, 0, 0]


@pytest.mark.parametrize("has_python", [True, False])
def test_a_worktree_agent_that_is_cut_off_is_named_and_priced(request, has_python):
    client = request.getfixturevalue("client" if has_python else "client_without_python")
    make_repository(client.root / "project")
    source = fan_out(1, isolation="worktree")
    agents = {"a": Agents(requests=8)}
    first = client.run(Session([launch(source)], agents, env=cap(3)))
    assert re.search(r"A resume pays again for 1 [^.]*worktree[^.]* \(\$3(\.0\d)?\)", first.notices)
    assert "nothing twice" not in first.notices
    assert len(sent_twice(first, resumed(client, source, first, agents))) == 6


def test_the_user_can_let_worktree_agents_finish_before_a_stop(client, tmp_path):
    make_repository(client.root / "project")
    gate = tmp_path / "gate"
    keys = [
        See("will probably pass"),
        Choose("Stop once the agents at work have finished"),
        Rewrite(gate, ""),
        See(FINISHED),
    ]
    source = fan_out(80, isolation="worktree")
    agents = {"a": Agents(requests=3)}
    seen = client.run(Session([launch(source)], agents, env=cap(40), gate=gate, keys=keys))
    assert seen.outcomes == ["killed"]
    started = {request.agent for request in seen.requests}
    assert sent(seen) == sorted((agent, turn) for agent in started for turn in range(3))


def test_an_agent_that_is_stopped_inside_a_fork_is_named_with_all_that_it_has_cost(client):
    agents = {"a": Agents(requests=3, calls={1: REVIEW}), "z": Agents(requests=8)}
    first = client.run(Session([launch(fan_out(1))], agents, env=cap(3)))
    assert re.search(
        r"A resume pays again for 1 agent [^.]*cannot continue[^.]* \(\$3(\.0\d)?\)", first.notices
    )
    assert len(sent_twice(first, resumed(client, fan_out(1), first, agents))) == 6


@pytest.mark.parametrize("has_python", [True, False])
def test_a_stop_names_just_the_agents_whose_tools_make_them_start_over(request, has_python):
    """Three agents make one request each before the cap. The third only runs a command and waits for it."""
    client = request.getfixturevalue("client" if has_python else "client_without_python")
    client.allowed_tools += ",Bash"
    calls = {
        "a": ("Skill", {"skill": "unknown"}),
        "b": ("Bash", {"command": "true", "run_in_background": True}),
        "c": ("Bash", {"command": "true"}),
    }
    agents = {name: Agents(requests=3, seconds=1, calls={0: call}) for name, call in calls.items()}
    source = script("return await parallel(['a', 'b', 'c'].map(name => () => agent(`@@${name}0`)))")
    first = client.run(Session([launch(source)], agents, slots=3, env=cap(0.5)))
    assert re.search(
        r"A resume pays again for 2 agents [^.]*cannot continue[^.]* \(\$1(\.0\d)?\)", first.notices
    )
    assert sent_twice(first, resumed(client, source, first, agents)) == [("a0", 0), ("b0", 0)]


def test_agents_that_use_a_skill_finish_one_by_one_when_the_cap_has_no_room_for_all(client_without_python):
    """Three agents of $3 under a cap of $7. Side by side, the cap would cut off all three."""
    agents = {"a": Agents(requests=6, calls={0: ("Skill", {"skill": "unknown"})})}
    first = client_without_python.run(Session([launch(fan_out(3))], agents, slots=3, env=cap(7)))
    assert (first.outcomes, first.usd) == (["killed"], 3 + 3 + 0.5)
    assert len(sent_twice(first, resumed(client_without_python, fan_out(3), first, agents))) == 1


def test_a_stop_waits_for_a_long_command_so_that_its_agent_is_continued(client_without_python):
    client = client_without_python
    client.allowed_tools += ",Bash"
    client.put_on_path("build", "sleep 14")
    agents = {
        "a": Agents(requests=4, calls={1: ("Bash", {"command": "build"})}),
        "b": Agents(requests=9, seconds=0.3),
    }
    source = script("return await parallel([() => agent('@@a0'), () => agent('@@b0')])")
    first = client.run(Session([launch(source)], agents, env=cap(3)))
    assert "It is stopped once those under way, and its commands, have ended." in first.notices
    assert "pays for nothing twice" in first.notices
    assert sent_twice(first, resumed(client, source, first, agents)) == []


@pytest.mark.parametrize("has_python", [True, False])
def test_a_stop_after_a_failed_agent_names_the_later_ones(request, has_python):
    """One of four finders fails, and ten checks follow."""
    client = request.getfixturevalue("client" if has_python else "client_without_python")
    source = script(
        "await parallel(['f0', 'b0', 'b1', 'b2'].map(n => () => agent(`@@${n}`, { label: `find:${n}` })))\n"
        "return await parallel([...Array(10).keys()].map(n => () => agent(`@@a${n}`, { label: `check:${n}` })))"
    )
    first = client.run(Session([launch(source)], {"f": Agents(is_rejected=True)}, slots=1, env=up_to(10)))
    assert "came after one that failed" in first.notices
    assert "nothing twice" not in first.notices

    second = resumed(client, source, first)
    assert len([name for name, _ in sent_twice(first, second) if name.startswith("a")]) == 14
    assert spent_usd(second) == 11
    if has_python:
        assert "A stop keeps 3 finished agents of about 14. A resume pays again for 7 agents" in first.notices
        typical_usd = float(re.search(r"another .*? \(typically \$([\d.]+)\)", first.notices)[1])
        assert typical_usd == pytest.approx(11, rel=0.25)


def test_a_stop_waits_for_the_journal(client_without_python):
    """So many quick agents leave the client's journal hundreds of results behind."""
    agents = {"a": Agents(requests=1, seconds=0.3)}
    seen = client_without_python.run(Session([launch(fan_out(1000))], agents, slots=64, env=cap(400)))
    [journal] = client_without_python.root.glob("config/projects/*/*/subagents/workflows/*/journal.jsonl")
    assert seen.outcomes == ["killed"]
    assert journal.read_text().count('"type":"result"') == len(seen.requests)


@pytest.mark.parametrize(
    "swap",
    [["/clear", "\r"], ["/clear", "\r", StayAway(2), "/resume", "\r", StayAway(1), "\r"]],
    ids=["clear", "clear and resume"],
)
def test_a_run_that_goes_on_in_another_conversation_is_billed_whole(client, swap):
    keys = [See("so far"), StayAway(1), *swap, See("sweep cost $"), StayAway(1)]
    seen = client.run(Session([launch(fan_out(16))], SLOW, env=cap(100), keys=keys))
    assert shows(seen, "sweep cost $16. The forecast at launch was")
    assert "so far" not in seen.printed[seen.printed.rindex("Claude Code v") :]


@pytest.mark.parametrize("conversation", ["first", "second"])
def test_the_sessions_cap_goes_on_after_clear_and_either_conversation_can_resume(
    client_without_python, conversation
):
    client = client_without_python
    agents = {"a": Agents(requests=12, seconds=0.6)}
    keys = [
        See("so far"),
        StayAway(1),
        "/clear",
        "\r",
        QUESTION,
        STOP,
        See("ask Claude to resume run"),
        StayAway(3),
    ]
    first = client.run(Session([launch(fan_out(2))], agents, env={"WFSIM_SESSION_CAP_USD": "9"}, keys=keys))
    assert spent_usd(first) in (9, 9.5)

    place = {"first": "workflows/scripts", "second": "workflows/*.json"}[conversation]
    [found] = client.root.glob(f"config/projects/*/*/{place}")
    second = resumed(client, fan_out(2), first, agents, flags=["--resume", found.parents[1].name])
    assert "sweep spent $12." in second.notices
    assert sent_twice(first, second) == []
