"""What Claude Code's settings do to an agent's model, effort and price.

A docstring that says `observed` marks what Claude Code 2.1.358 did; the rest is its documented order.
"""

import pytest

import wfsim
from wfsim.model.errors import InputError

ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3"
GROWING = {
    "requests": 6,
    "prefix_tokens": 0,
    "prompt_tokens": 50_000,
    "output_tokens": 0,
    "tool_result_tokens": 50_000,
    "first_response": 1,
    "request_time": 1,
}


def named(*models):
    return [{"model": model} for model in models]


def warnings_of(workflow):
    return {notice.code: notice.facts for notice in wfsim.estimate(workflow, trials=1).warnings}


def test_explore_is_capped_at_opus_on_the_anthropic_api(machine):
    """Observed, but for Bedrock."""
    machine.write("user", model="fable")
    calls = [{"agentType": "Explore"}, {"agentType": "Plan"}, {"agentType": "Explore", "model": "fable"}]
    assert machine.models(*calls) == ["opus-5-6", "fable-5-2", "fable-5-2"]
    machine.export(CLAUDE_CODE_USE_BEDROCK="1")
    assert machine.models(calls[0]) == ["fable-5-2"]


def test_each_source_of_the_sessions_model_beats_the_one_before(machine):
    """Observed, but for the second step."""
    machine.export(ANTHROPIC_DEFAULT_MODEL="sonnet")
    assert machine.models({}) == ["sonnet-5-6"]
    machine.write("user", model="fable")
    assert machine.models({}) == ["fable-5-2"]
    machine.export(ANTHROPIC_MODEL="haiku")
    assert machine.models({}) == ["haiku-5-5"]
    path = machine.define("lead", "model: claude-opus-5")
    machine.write("project", agent="lead")
    assert machine.said("model") == ("claude-opus-5", str(path))


def test_haiku_cannot_be_the_default_model(machine):
    """Observed."""
    machine.export(ANTHROPIC_DEFAULT_MODEL="haiku")
    assert machine.models({}) == ["opus-5-6"]


def test_a_plugin_can_choose_the_sessions_agent(machine):
    machine.install("cost", {"settings.json": '{"agent": "a"}', "agents/a.md": "---\nmodel: sonnet\n---\n"})
    assert machine.models({}) == ["sonnet-5-6"]


@pytest.mark.parametrize(
    ("keys", "asked", "models"),
    [
        (
            {"model": "haiku", "availableModels": ["haiku", "claude-opus-4-8", "sonnet-5"]},
            ["opus", "sonnet", "fable", "claude-sonnet-4-6", "best", "my-model"],
            ["opus-4-8", "sonnet-5-6", "haiku-5-5", "haiku-5-5", "haiku-5-5", "haiku-5-5"],
        ),
        (
            {"model": "fable", "availableModels": ["sonnet", "claude-sonnet-4-6"]},
            ["sonnet", "claude-sonnet-5", "inherit"],
            ["sonnet-4-6", "opus-5-6", "opus-5-6"],
        ),
        ({"model": "sonnet", "availableModels": ["sonnet"]}, ["opus"], ["sonnet-5-6"]),
        ({"model": "sonnet", "availableModels": []}, ["haiku", "inherit"], ["opus-5-6", "opus-5-6"]),
    ],
)
def test_a_model_that_is_ruled_out_is_replaced(machine, keys, asked, models):
    """Observed."""
    machine.write("user", **keys)
    assert machine.models(*named(*asked)) == models
    assert warnings_of(machine.load(*named(asked[0])))["model_restricted"]["asked"] == asked[0]


def test_lists_of_models_add_up_unless_the_organisation_has_one(machine):
    machine.write("user", availableModels=["sonnet"])
    machine.write("project", availableModels=["haiku"])
    assert machine.models(*named("sonnet", "haiku")) == ["sonnet-5-6", "haiku-5-5"]
    machine.write("managed", availableModels=["haiku"])
    assert machine.models(*named("sonnet", "haiku")) == ["opus-5-6", "haiku-5-5"]
    machine.write("managed", availableModels=["haiku"], enforceAvailableModels=True)
    assert machine.models(*named("sonnet"), {}) == ["haiku-5-5", "haiku-5-5"]


def test_an_override_sends_another_model_or_a_deployment_of_the_same(machine):
    """Observed."""
    machine.write("user", modelOverrides={"claude-opus-5-6": "claude-opus-5-5", "claude-sonnet-4-6": ARN})
    calls = [{}, *named("claude-sonnet-4-6", ARN)]
    assert machine.models(*calls) == ["opus-5-5", "sonnet-4-6", "sonnet-4-6"]
    assert not {"assumed_model", "unknown_model"} & set(warnings_of(machine.load(*calls)))


def test_a_deployment_is_priced_as_the_alias_that_points_at_it(machine):
    machine.export(CLAUDE_CODE_USE_BEDROCK="1", ANTHROPIC_DEFAULT_SONNET_MODEL=ARN, ANTHROPIC_MODEL=ARN)
    workflow = machine.load({}, *named("sonnet"))
    assert [tariff.rates.output for tariff in workflow.tariffs] == [15, 15]
    assert "sonnet-4-5" in warnings_of(workflow)["assumed_model"]["model"]


def test_a_deployments_own_rates_come_first(machine):
    rates = {"input": 1, "output": 7, "cacheRead": 0.1, "cacheWrite": 1.5}
    machine.write("managed", modelPricing={"overrides": {ARN: rates}})
    machine.export(ANTHROPIC_DEFAULT_OPUS_MODEL=ARN)
    assert machine.load({}).tariffs[0].rates.output == 7


def test_spellings_that_the_client_resolves(machine):
    """Observed."""
    calls = named("opusplan", "best", "opus[1m]", "claude-opus-4-1", "Sonnet", "")
    assert machine.models(*calls) == [
        "sonnet-5-6",
        "opus-5-6",
        "opus-5-6",
        "opus-5-6",
        "sonnet-5-6",
        "opus-5-6",
    ]


def test_a_model_with_no_price_is_priced_like_its_family_or_opus(machine):
    workflow = machine.load(*named("my-gateway-model", "claude-sonnet-9"))
    assert [tariff.rates.output for tariff in workflow.tariffs] == [20, 10]
    assert warnings_of(workflow)["unknown_model"]["written"] == "claude-sonnet-9"


@pytest.mark.parametrize("key", ["model", "a.model"])
def test_a_misspelt_model_in_a_flag_is_still_an_error(machine, key):
    with pytest.raises(InputError, match="sonnet"):
        machine.load({}, values={key: "sonet"})


def test_an_old_client_puts_the_subagent_model_first(machine):
    machine.export(CLAUDE_CODE_SUBAGENT_MODEL="fable")
    for client, family in (("2.1.250", "fable"), ("2.1.251", "haiku")):
        assert machine.load(*named("haiku"), values={"client": client}).models[0].family == family


def test_caching_is_switched_off_for_an_aliass_model_or_for_every_fable(machine):
    """Observed."""
    machine.export(DISABLE_PROMPT_CACHING_OPUS="1", DISABLE_PROMPT_CACHING_FABLE="true")
    machine.export(DISABLE_PROMPT_CACHING_SONNET="0")
    is_cached = {"opus": False, "claude-fable-5": False, "claude-opus-4-8": True, "sonnet": True}
    for model, expected in is_cached.items():
        tokens = machine.estimate({"agent": "a", "model": model, "count": 3}).tokens
        assert (tokens.cache_write.mean > 0, tokens.input.mean == 0) == (expected, expected)


def test_the_advisor_is_named_unless_it_is_switched_off(machine):
    machine.write("user", model="sonnet", advisorModel="opus")
    assert warnings_of(machine.load({}))["advisor"]["model"] == "claude-opus-5-6"
    machine.export(CLAUDE_CODE_DISABLE_ADVISOR_TOOL="1")
    assert "advisor" not in warnings_of(machine.load({}))


def test_fast_mode_that_each_session_must_opt_into_is_off(machine):
    machine.write("user", fastMode=True)
    machine.write("managed", fastModePerSessionOptIn=True)
    assert not machine.settings().fast


@pytest.mark.parametrize(
    ("keys", "requests"),
    [
        ({}, 6),
        ({"autoCompactWindow": 200_000}, 7),
        ({"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "200000"}, "autoCompactWindow": 900_000}, 7),
        ({"env": {"CLAUDE_CODE_DISABLE_1M_CONTEXT": "1"}}, 7),
    ],
)
def test_a_smaller_window_makes_an_agent_compact(machine, keys, requests):
    """Its context grows by 50k a request, to 300k. In a window of 200k, one compaction follows the fourth."""
    machine.write("user", **keys)
    values = {f"a.{key}": value for key, value in GROWING.items()}
    [agent] = wfsim.trace(machine.load({}, values=values)).agents
    assert agent.requests == requests


def test_a_prompt_above_the_window_for_compaction_is_still_accepted(machine):
    machine.write("user", autoCompactWindow=100_000)
    usage = {**GROWING, "requests": 1, "prompt_tokens": 150_000}
    assert machine.estimate({"agent": "a", "usage": usage}).chance.prompt_too_long == 0


EFFORT_CALLS = [{}, {"model": "claude-opus-4-8"}, {"model": "sonnet"}, {"effort": "max"}]
PER_MODEL = {"claude-opus-5-6": {"effortLevel": "xhigh"}, "sonnet": {"effortLevel": "high"}}


@pytest.mark.parametrize(
    ("files", "efforts"),
    [
        ({"user": {"effortLevel": "low"}}, (None, "low", None, "max")),
        ({"project": {"effortLevel": "low"}}, ("low", "low", "low", "max")),
        ({"user": {"effortLevel": "low", "modelSettings": PER_MODEL}}, ("xhigh", "low", "high", "max")),
        (
            {"user": {"modelSettings": PER_MODEL}, "project": {"effortLevel": "high"}},
            ("high",) * 3 + ("max",),
        ),
        ({"user": {"env": {"CLAUDE_CODE_SUBAGENT_EFFORT": "low"}}}, ("low", "low", "low", "max")),
        ({"user": {"env": {"CLAUDE_CODE_EFFORT_LEVEL": "LOW"}}}, ("low",) * 4),
        (
            {
                "user": {
                    "env": {"CLAUDE_CODE_EFFORT_LEVEL": "max"},
                    "maxEffortLevel": "medium",
                    "modelSettings": {"claude-opus-5-6": {"maxEffortLevel": "xhigh"}},
                }
            },
            ("xhigh", "medium", "medium", "xhigh"),
        ),
        (
            {"project": {"maxEffortLevel": "high"}, "local": {"maxEffortLevel": "max"}},
            (None, None, None, "high"),
        ),
    ],
)
def test_effort_from_the_settings(machine, files, efforts):
    """Observed. None is the model's default."""
    for layer, keys in files.items():
        machine.write(layer, **keys)
    assert machine.load(*EFFORT_CALLS).asked_efforts == efforts


def test_a_cap_lowers_a_models_default_effort_too(machine):
    machine.write("user", maxEffortLevel="medium")
    assert machine.load(*named("claude-opus-4-8", "claude-haiku-4-5")).asked_efforts == ("medium", None)


@pytest.mark.parametrize(("layer", "effort"), [("managed", "low"), ("user", "max")])
def test_only_the_organisation_can_lock_effort(machine, layer, effort):
    machine.write(layer, lockedEffortLevel="low")
    assert machine.load({"effort": "max"}).asked_efforts == (effort,)


def test_the_4_6_models_run_xhigh_as_high(machine):
    """Observed."""
    assert machine.load({"model": "claude-sonnet-4-6", "effort": "xhigh"}).efforts == ("high",)


def test_a_variable_that_overrules_a_call_s_model_is_named(machine):
    machine.export(CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL="opus")
    assert warnings_of(machine.load({"model": "haiku"}))["model_overruled"]["asked"] == "haiku"
    assert "model_overruled" not in warnings_of(machine.load({}, {"model": "opus"}))


@pytest.mark.parametrize(
    ("variables", "before", "since"),
    [
        ({"CLAUDE_CODE_WORKFLOW_SUBAGENT_MODEL": "haiku"}, "2.1.295", "2.1.296"),
        (
            {"CLAUDE_CODE_SUBAGENT_MODEL": "haiku", "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1"},
            "2.1.256",
            "2.1.257",
        ),
    ],
)
def test_a_variable_overrules_nothing_on_a_client_from_before_it(machine, variables, before, since):
    machine.export(**variables)
    old, new = (machine.load({"model": "sonnet"}, values={"client": client}) for client in (before, since))
    assert (old.models[0].family, new.models[0].family) == ("sonnet", "haiku")
    assert "model_overruled" not in warnings_of(old)


@pytest.mark.parametrize(("client", "effort"), [("2.1.315", "medium"), ("2.1.316", "low")])
def test_the_variable_for_agents_effort_needs_a_client_that_has_it(machine, client, effort):
    machine.export(CLAUDE_CODE_SUBAGENT_EFFORT="low")
    assert machine.load({}, values={"client": client}).efforts == (effort,)


def test_a_variable_that_overrules_the_model_of_a_flag_is_named(machine):
    machine.export(CLAUDE_CODE_SUBAGENT_MODEL="haiku")
    assert "model_overruled" not in warnings_of(machine.load({}))
    overruled = machine.load({}, values={"model": "fable"})
    assert warnings_of(overruled)["model_overruled"]["variable"] == "CLAUDE_CODE_SUBAGENT_MODEL"
    assert overruled.with_values({"subagent_model": None}).models[0].family == "fable"


def test_a_scenario_says_that_it_reads_no_definition(machine):
    machine.define("deep", "model: fable")
    text = "steps: [{agent: a, agent_type: deep}]"
    assert warnings_of(wfsim.loads(text))["unread_agent_type"]["flag"] == "--set agent_types.deep.model=fable"
    told = wfsim.loads(text, {"agent_types.deep.model": "fable"})
    assert (told.models[0].family, told.notices) == ("fable", ())
