"""The parts of the mod that are plain functions, run in QuickJS. tests/client has the rest, in the real client."""

import pytest

from tests.plugin.quick_mod import evaluate


@pytest.mark.parametrize(
    ("text", "usd"),
    [
        *[
            (text, 50)
            for text in ("50", " $50 ", "50$", "50 USD", "usd 50", "US$50", "$ 50.00", "50 dollars")
        ],
        ("1,250.50", 1250.5),
        ("1.5k", 1500),
        (".5", 0.5),
        ("0", 0),
        *[
            (text, None)
            for text in ("abc", "12,50", "-5", "50%", "5 0", "€50", "1e3", "Infinity", "$", "10-20")
        ],
    ],
)
def test_a_cap_in_dollars_is_read_or_found_unclear(text, usd):
    assert evaluate("caps", "return amountIn(text, 'run')", text=text) == usd


@pytest.mark.parametrize(
    ("text", "percent"),
    [
        ("80", 80),
        ("80 %", 80),
        ("80 percent", 80),
        ("0.5%", 0.5),
        ("0.8", None),
        ("101", None),
        ("$80", None),
    ],
)
def test_a_cap_in_percent_is_read_or_found_unclear(text, percent):
    assert evaluate("caps", "return amountIn(text, 'five_hour')", text=text) == percent


def test_a_window_that_has_reset_is_empty():
    usage = {"rateLimits": [{"kind": "five_hour", "percentUsed": 95, "resetsAt": "2001-01-01T00:00:00Z"}]}
    assert evaluate("caps", "return useOf('five_hour', {}, { usage }).used", usage=usage) == 0


MANAGED_OPTION = {"pluginConfigs": {"wfsim@wfsim": {"options": {"cap_usd": "50"}}}}
MANAGED_VARIABLE = {"env": {"WFSIM_CAP_USD": "50"}}


def policy_of(files, shell=None):
    """Return the cap on a run, and the warnings, when the client has merged these settings as it does."""
    merged = dict(shell or {})
    options = {}
    for source in ("user", "project", "local", "policy"):
        merged |= files.get(source, {}).get("env", {})
        if source in ("user", "policy"):
            options |= (
                files.get(source, {}).get("pluginConfigs", {}).get("wfsim@wfsim", {}).get("options", {})
            )
    code = """
        const $ = { env: { get: async name => merged[name] }, settings: { read: async ({ source }) => files[source] } }
        return modules.policy.readPolicy($, options).then(policy => {
          const caps = capsIn(policy)
          const overruled = overruledIn(policy, caps).map(modules.words.overruled)
          return [caps[0] ?? {}, [...policy.warnings, ...overruled].join(' ')]
        })
    """
    return evaluate("caps", code, merged=merged, options=options, files=files)


def user_option(text):
    return {"pluginConfigs": {"wfsim@wfsim": {"options": {"cap_usd": text}}}}


@pytest.mark.parametrize("managed", [MANAGED_OPTION, MANAGED_VARIABLE])
@pytest.mark.parametrize(("text", "usd"), [("none", 50), ("500", 50), ("junk", 50), ("20", 20)])
def test_a_managed_cap_can_only_be_lowered(managed, text, usd):
    for others in ({"user": user_option(text)}, {"project": {"env": {"WFSIM_CAP_USD": text}}}):
        cap, warnings = policy_of({"policy": managed, **others})
        assert (cap["limit"], cap["ceiling"]) == (usd, 50)
        assert ("has no effect" in warnings) == (usd == 50)


@pytest.mark.parametrize(
    ("files", "usd", "place"),
    [
        ({}, 100, "WFSIM_CAP_USD"),
        ({"user": user_option("5")}, 100, "WFSIM_CAP_USD"),
        ({"project": {"env": {"WFSIM_CAP_USD": "0.6"}}}, 0.6, "WFSIM_CAP_USD in .claude/settings.json"),
        (
            {"policy": MANAGED_OPTION},
            50,
            "the plugin's option cap_usd in your organization's managed settings",
        ),
        ({"policy": user_option("none")}, 100, "WFSIM_CAP_USD"),
    ],
)
def test_a_cap_names_the_place_that_set_it(files, usd, place):
    cap, _ = policy_of(files, shell={"WFSIM_CAP_USD": "100"})
    assert (cap["limit"], cap["setting"]) == (usd, place)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"project": MANAGED_OPTION}, "cap_usd in .claude/settings.json has no effect"),
        ({"local": {"env": {"WFSIM_CAP": "5"}}}, "WFSIM_CAP in .claude/settings.local.json has no effect"),
        (
            {"user": {"pluginConfigs": {"wfsim@wfsim": {"options": {"cap": "5"}}}}},
            "The option cap in your own",
        ),
    ],
)
def test_a_limit_that_nothing_reads_gets_a_warning(files, words):
    cap, warnings = policy_of(files)
    assert (cap, words in warnings) == ({}, True)


def charged(*events):
    """Return the dollars of payers a and b. An event is a response's (payer, model, tokens), or a reading."""
    code = """
        const payers = { a: { usd: 0 }, b: { usd: 0 } }
        const meter = newMeter({ cost: { usd: 100 } })
        for (const event of events) {
          if (Array.isArray(event)) {
            const [payer, model, size] = event
            const tokens = model && { model, input_tokens: size, output_tokens: 0 }
            beginReading(meter, payer && { payer: payers[payer], tokens })
          } else {
            finishReading(meter, { cost: { usd: event } }, Object.values(payers))
          }
        }
        return [payers.a.usd, payers.b.usd]
    """
    return pytest.approx(evaluate("meter", code, events=events))


def test_a_response_alone_pays_the_whole_rise_whatever_its_tokens():
    assert charged(("a", "opus", 10), 103, ("b", "opus", 9000), 104) == [3, 1]


@pytest.mark.parametrize("first_reading", [103, 104], ids=["has one", "has both"])
def test_responses_that_end_together_share_by_tokens(first_reading):
    assert charged(("a", "opus", 300), ("b", "opus", 100), first_reading, 104) == [3, 1]


def test_a_model_never_seen_alone_pays_what_the_others_leave():
    assert charged(("a", "opus", 100), 104, ("a", "opus", 100), ("b", "haiku", 100), 108, 109) == [8, 1]


def test_a_side_request_pays_what_the_responses_beside_it_do_not_explain():
    assert charged(("a", "opus", 100), 104, ("a", "opus", 100), ("b", None, None), 108, 111) == [8, 3]


def test_a_cost_with_no_owner_is_shared_by_the_live_runs_until_its_response_is_told_of():
    assert charged((), 104) == [2, 2]
    assert charged((), 104, ("a", "opus", 100), 104) == [4, 0]


@pytest.mark.parametrize(
    ("earlier", "is_carried_on"),
    [
        ({}, True),
        ({"outcome": "completed"}, False),
        ({"outcome": "unfinished"}, False),
        ({"work": {"name": "renamed", "body": "1"}}, True),
        ({"work": {"name": "sweep", "body": "edited"}}, True),
        ({"work": {"name": "other", "body": "2"}}, False),
        ({"sessionId": "earlier"}, False),
        ({"sessionId": "later", "conversations": {"this": "/folder", "later": "/other"}}, True),
    ],
)
def test_which_new_launches_carry_on_an_earlier_tally(earlier, is_carried_on):
    work = {"name": "sweep", "body": "1"}
    tally = {"work": work, "sessionId": "this", "outcome": "capped", **earlier}
    code = "return cappedTally([tally], { work, conversationId: 'this' }) !== undefined"
    assert evaluate("tallies", code, tally=tally, work=work) == is_carried_on


def test_only_the_answers_of_agents_pass_through_the_mod():
    """The client spends CPU on each streamed piece of a step that is hooked, even if the hook does nothing."""
    code = """
        const matchers = []
        const on = (event, matcher) => {
            if (event === 'turn.step') matchers.push(Object.keys(matcher))
            return { catch() {} }
        }
        register(on, {})
        return matchers
    """
    assert evaluate("register", code) == [["agentId"]]
