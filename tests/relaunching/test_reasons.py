import pytest

import wfsim
from tests.workflows import LEADER_USD, cents, example
from wfsim.relaunching.lessons import LESSONS, play_lessons
from wfsim.relaunching.results import Reason

SEQUENCE = "[agent: A, agent: B, agent: C]"
FAN_OUT = "[parallel: [agent: A, agent: B, agent: C]]"


def reasons(relaunch):
    return [(agent.why, agent.cause) for agent in relaunch.agents]


@pytest.mark.parametrize(
    ("client", "after"), [("2.1.358", Reason.AFTER_RERUN), ("2.1.330", Reason.AFTER_FAILED)]
)
def test_a_failure_is_the_cause_of_what_follows_it(client, after):
    relaunch = wfsim.relaunch(cents(SEQUENCE, client=client), fail=["B"])
    assert reasons(relaunch) == [(Reason.UNCHANGED, None), (Reason.FAILED, None), (after, "B")]


def test_an_edited_agent_is_its_own_reason_even_after_another_edit():
    relaunch = wfsim.relaunch(cents(FAN_OUT), edit=["A", "C"])
    assert reasons(relaunch) == [(Reason.EDITED, None), (Reason.AFTER_EDITED, "A"), (Reason.EDITED, None)]
    assert relaunch.agents[1].reason == "called after A, which was edited"


@pytest.mark.parametrize(("client", "why"), [("2.1.358", Reason.CONTINUES), ("2.1.345", Reason.STARTS_OVER)])
def test_a_stop_in_the_second_of_three_agents(client, why):
    relaunch = wfsim.relaunch(example(SEQUENCE, client=client), stop_at_s=45)  # each takes 30 seconds
    assert reasons(relaunch) == [(Reason.UNCHANGED, None), (why, None), (Reason.NEW, None)]


def test_a_stopped_agent_in_a_worktree_starts_over_and_is_paid_twice():
    relaunch = wfsim.relaunch(example("- {agent: a, isolation: worktree}"), stop_at_s=20.5)
    assert reasons(relaunch) == [(Reason.WORKTREE, None)]
    assert relaunch.relaunch_usd == pytest.approx(LEADER_USD)
    assert relaunch.paid_twice_usd == relaunch.first_usd > 0


def test_a_failure_is_why_a_later_stopped_agent_does_not_continue():
    relaunch = wfsim.relaunch(example(SEQUENCE), fail=["A"], stop_at_s=15)
    assert reasons(relaunch)[1] == (Reason.AFTER_RERUN, "A")


def test_json_has_the_reason_in_words_alone():
    [agent, *_] = wfsim.relaunch(cents(SEQUENCE), fail=["A"]).to_json()["agents"]
    assert list(agent) == ["id", "stage", "first", "outcome", "reason", "usd", "paid_twice_usd"]
    assert agent["reason"] == "it failed"


@pytest.mark.parametrize(
    ("client", "span", "replayed"),
    [
        ("2.1.358", (None, "2.1.344", "up to 2.1.344"), 1),
        ("2.1.330", ("2.1.345", None, "from 2.1.345"), 2),
    ],
)
def test_generations_that_agree_are_one_span(client, span, replayed):
    """From 2.1.345, a failed agent's later siblings are replayed too."""
    [other] = wfsim.relaunch(cents(FAN_OUT, client=client), fail=["B"]).other_clients
    assert (other.oldest, other.newest, other.versions) == span
    assert (other.replayed, other.ran) == (replayed, 3 - replayed)
    assert other.relaunch_usd == pytest.approx(0.01 * (3 - replayed))


def test_one_lesson_is_played_by_its_number():
    [answer] = play_lessons(wfsim.loads, 2).answers
    assert (answer.number, answer.relaunch.ran, answer.twist) == (2, ["B"], None)


@pytest.mark.parametrize("number", [0, len(LESSONS) + 1])
def test_a_lesson_that_does_not_exist(number):
    with pytest.raises(wfsim.InputError, match=f"there is no lesson {number}"):
        play_lessons(wfsim.loads, number)
