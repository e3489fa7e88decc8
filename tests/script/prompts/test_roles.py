"""A role comes from what a prompt asks. The expected roles are model-labelled."""

import pytest

import wfsim
from wfsim.script.prompts.roles import briefs_of

PREAMBLE = "You are a careful reviewer. Verify every claim before you act. Check your work twice.\n\n"


def brief(*prompts):
    return briefs_of({"stage": prompts})["stage"]


@pytest.mark.parametrize(
    ("prompt", "role"),
    [
        ("Review a.ts and its callers for bugs, and report each one", "review"),
        ("Check a.ts for bugs", "review"),
        ("Report the 15 worst problems", "review"),
        ("Adversarially verify this finding. Summary: it leaks", "verify"),
        ("Try to refute this. Do not fix anything.", "verify"),
        ("Don’t review, audit or critique anything. Read a.ts", "explore"),
        ("Read the plan. Implement its first step, then run the tests.", "implement"),
        ("Write tests for a.ts", "implement"),
        ("Write a short summary of these notes", "synthesize"),
        ("You are a research synthesizer.", "synthesize"),
        ("Find the files that import a.ts", "explore"),
        ("Search the web for prior art", "research"),
        ("你是评审。为草稿打分", "verify"),
        ("Run `git diff --name-only main` and return its output. Do nothing else.", "command"),
        ("Execute `ls src` and list what it prints.", "command"),
        ("Return the output of `git log -1`", "command"),
        ("Run npm test and report whether it passed", "command"),
        ("Run this command: wc -l src/*.ts", "command"),
        ("Run `npm test` and fix what fails", "implement"),
        ("Run `npm test` until it passes", "operate"),
        ("Run a security audit of the service", "review"),
        ("Hm", "general"),
    ],
)
def test_the_role_is_what_the_prompt_asks(prompt, role):
    assert brief(prompt).role == role


def test_a_preamble_that_stages_share_says_nothing():
    briefs = briefs_of({"a": [PREAMBLE + "Port a.js"], "b": [PREAMBLE + "Summarise the work"]})
    assert (briefs["a"].role, briefs["b"].role) == ("implement", "synthesize")


def test_nor_does_one_that_the_calls_of_a_stage_share():
    assert (
        brief(PREAMBLE + "Port a.js to TypeScript", PREAMBLE + "Port b.js to TypeScript").role == "implement"
    )


def test_an_unclear_role_is_a_blend_until_it_is_set(script):
    workflow = script("await agent('What about the parser?', { label: 'review' })")
    assert set(workflow.stages[0].role_shares) == {"general", "review"}
    assert workflow.with_values({"review.role": "review"}).stages[0].role_shares == {}


@pytest.mark.parametrize(("prompt", "most"), [("Review ${n} for bugs", 1.0), ("What about ${n}?", 1.3)])
def test_a_label_hardly_moves_the_price(script, prompt, most):
    means = []
    for label in ("review", "check", "x"):
        workflow = script(
            f"await pipeline([...Array(30).keys()], n => agent(`{prompt}`, {{ label: '{label}' }}))"
        )
        means.append(wfsim.estimate(workflow, trials=300, advice=False).usd.mean)
    assert max(means) / min(means) < most * 1.05


def test_one_command_costs_a_fraction_of_a_review(script):
    command, review = (
        wfsim.estimate(script(f"await agent('{prompt}', {{ label: 'find' }})"), advice=False).usd.p50
        for prompt in ("Run `git status` and return its output", "Review the service")
    )
    assert command < review / 3


def test_to_look_for_something_is_to_find_it():
    assert briefs_of({"a": ["Look for race conditions in a.ts"]})["a"].role == "review"
