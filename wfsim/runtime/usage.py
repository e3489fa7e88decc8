"""How many requests each agent makes, how large they are and how long they take.

Each stage has a median agent in each trial, from its Profile, the user's `usage` and the trial's luck. Every call's
own agent is drawn around that.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wfsim.model.arrays import Bools, Floats, Ints
from wfsim.model.client import COMPACTION_MARGIN_TOKENS
from wfsim.model.draws import (
    RUN_BATCHING,
    RUN_CONTEXT,
    RUN_EFFORT,
    RUN_PACE,
    RUN_SIZE,
    Draws,
    normals,
    uniform,
)
from wfsim.model.failures import Failures
from wfsim.model.model_names import ModelName, facts
from wfsim.model.plan import Calls, Fate
from wfsim.model.roles import Profile
from wfsim.model.settings import MAX_REQUESTS, Usage
from wfsim.model.workflow import Workflow
from wfsim.runtime import scaling
from wfsim.runtime.scaling import batch_exponent, crowding, effort_factor

_LEAST_OUTPUT_TOKENS = 50
_MOST_READ_TOKENS = 25_000
"""What an agent takes in with one request when it has more to read than its role would."""
MATCHED_REQUESTS_SD = 0.3
"""Displayed tokens or a duration leave the number of requests this uncertain."""
_NEVER = 1e-30
"""A rate that stands for none, and can be divided by."""


@dataclass(frozen=True)
class Load:
    """An entry per call of a Plan. A context grows by the same amount with each request until it compacts."""

    fate: Ints
    too_long: Bools
    """The first prompt is over the model's window, so the API refuses it."""
    requests: Ints
    """Those that are billed if it runs undisturbed, compactions and schema retries included."""
    prefix_tokens: Floats
    first_tokens: Floats
    growth_tokens: Floats
    output_tokens: Floats
    first_cycle: Ints
    """Requests before the first compaction."""
    later_cycle: Ints
    restart_tokens: Floats
    """The context after a compaction."""
    first_miss: Floats
    """The first request that misses the agent's own cache, by chance or after a long wait. It is rounded down."""
    miss_period: Floats
    """How many requests lie between one such miss and the next."""
    has_long_waits: Bools
    """Its requests are uneven, so their mean time does not say which of them outlast the cache."""
    first_response_s: Floats
    request_s: Floats
    duration_s: Floats


class _Work(NamedTuple):
    """What each call has to do, before retries, compactions and failures."""

    requests: Floats
    output_tokens: Floats
    growth_tokens: Floats


class _PerCall:
    """Looks the figures of stages and trials up for each call."""

    def __init__(self, median: MedianAgents, calls: Calls, trials: int) -> None:
        self._median = median
        self._stage = calls.stage
        self._cell = calls.stage * trials + calls.row

    def __call__(self, by_stage_and_trial: NDArray[Any]) -> NDArray[Any]:
        if by_stage_and_trial.shape[1] == 1:
            return by_stage_and_trial.take(self._stage)
        return by_stage_and_trial.take(self._cell)

    def given(self, key: str) -> Floats:
        """Return the user's value of a key of Usage; NaN where there is none."""
        return self(self._median.given[key])

    def unless_given(self, key: str, values: Floats) -> Floats:
        """Return these values, with the user's own wherever there is one."""
        if not self._median.is_given(key):
            return values
        return given_or(self.given(key), values)


def draw_load(workflow: Workflow, calls: Calls, draws: Draws, failures: Failures) -> Load:
    """Return the size and speed of each call's agent."""
    median = MedianAgents(workflow, draws)
    each = _PerCall(median, calls, len(draws))
    work = _draw_work(median, each, calls)
    if median.is_given("item_tokens"):
        work = _reading_its_items(work, median, each, calls)
    if median.is_given("displayed_tokens"):
        work = _ending_as_displayed(work, median, each, calls)

    window_tokens = each(median.compact_window_tokens)
    own_first_tokens = each(median.first_tokens)
    first_tokens = own_first_tokens + calls.read_tokens.round()
    restart_tokens = np.minimum(own_first_tokens, window_tokens / 2) + workflow.calibration.summary_tokens
    first_cycle = _requests_until_compaction(first_tokens, work.growth_tokens, window_tokens)
    later_cycle = _requests_until_compaction(restart_tokens, work.growth_tokens, window_tokens)

    requests = work.requests + _schema_retries(workflow, calls, draws, failures)
    requests = np.minimum(requests, each(median.most_requests))
    compactions = np.ceil(np.maximum(requests - first_cycle, 0) / later_cycle)
    request_s = _request_s(work.requests + compactions, work.output_tokens, median, each, calls)
    first_response_s = np.minimum(each(median.first_response_s), request_s)

    too_long = first_tokens > each(median.window_tokens)
    fate = np.where(too_long, Fate.FAILS_AT_ONCE, calls.fate)
    requests = _until_failure(requests + compactions, fate, calls, failures)
    miss_period = each(median.miss_period)

    return Load(
        fate=fate,
        too_long=too_long,
        requests=requests.astype(np.int64),
        prefix_tokens=each(median.prefix_tokens),
        first_tokens=first_tokens,
        growth_tokens=work.growth_tokens,
        output_tokens=work.output_tokens,
        first_cycle=first_cycle.astype(np.int64),
        later_cycle=later_cycle.astype(np.int64),
        restart_tokens=restart_tokens.round(),
        first_miss=1 + uniform(calls.key, "stray miss") * miss_period,
        miss_period=miss_period,
        has_long_waits=each(median.long_wait_rate > 0),
        first_response_s=first_response_s,
        request_s=request_s,
        duration_s=np.maximum(requests * request_s, first_response_s),
    )


def _draw_work(median: MedianAgents, each: _PerCall, calls: Calls) -> _Work:
    """Return the median agent's work, moved by each agent's luck, place in its stage, items and effort."""
    luck = normals(calls.key, "usage")[0]
    crowd_floor = each(median.crowd_floor)
    crowd_width = each(median.role["crowd_width"])
    first_item_size = crowding(calls.rank, 1.0, crowd_floor, crowd_width)
    requests = each(median.requests) * np.exp(each(median.requests_sd) * luck) * first_item_size
    bulk = np.exp(each(median.tokens_sd) * luck)

    is_plain = (calls.items == 1).all() and (median.role["items"] == 1).all() and (median.effort == 1).all()
    if not is_plain:
        # A batch is counted in items like its first, so that one more, however small, never makes it cheaper.
        items = calls.items * crowding(calls.rank, calls.items, crowd_floor, crowd_width) / first_item_size
        requests, bulk = _scaled(requests, bulk, items, median, each, calls)
    return _Work(np.maximum(requests.round(), 1), *_request_tokens(bulk, median, each))


def _request_tokens(bulk: Floats, median: MedianAgents, each: _PerCall) -> tuple[Floats, Floats]:
    """Return the output and growth of requests that are `bulk` times the median's, but for what the user gave."""
    output_tokens = each.unless_given("output_tokens", each(median.output_tokens) * bulk).round()
    tool_result_tokens = each.unless_given("tool_result_tokens", each(median.tool_result_tokens) * bulk)
    # A pilot's tool results can be below zero, where its context grew by less than its output.
    growth_tokens = np.maximum(output_tokens + tool_result_tokens.round(), 0)
    return output_tokens, growth_tokens


def _scaled(
    requests: Floats, bulk: Floats, items: Floats, median: MedianAgents, each: _PerCall, calls: Calls
) -> tuple[Floats, Floats]:
    """Return each agent's requests and their bulk at its own items and effort, given those of its Profile."""
    profile_items = each(median.role["items"])
    effort = each(median.effort)
    cost_factor = effort * (items / profile_items) ** median.batch_exponent()[calls.row]
    new_bulk = bulk * scaling.bulk(effort) * scaling.bulk(items) / scaling.bulk(profile_items)

    def requests_of(own_bulk: Floats) -> scaling.RequestSizes:
        output_tokens, growth_tokens = _request_tokens(own_bulk, median, each)
        return scaling.RequestSizes(
            first_tokens=each(median.first_tokens),
            output_tokens=output_tokens,
            growth_tokens=growth_tokens,
            window_tokens=each(median.compact_window_tokens),
        )

    units = cost_factor * scaling.variable_units(np.maximum(requests, 1), requests_of(bulk))
    new_requests = scaling.count_costing(units, requests_of(new_bulk))

    # The user's own numbers are those of one item, and stay exact.
    exact_requests = np.maximum(requests, 1) * calls.items
    is_free = each(median.is_sized_by_profile)
    return np.where(is_free, new_requests, exact_requests), np.where(is_free, new_bulk, bulk)


def _reading_its_items(work: _Work, median: MedianAgents, each: _PerCall, calls: Calls) -> _Work:
    """Return work whose tool results are at least the `item_tokens` of its items, unless the user sized those."""
    is_sized = ~np.isnan(each.given("tool_result_tokens")) | ~np.isnan(each.given("displayed_tokens"))
    needed_tokens = np.where(is_sized, 0, np.nan_to_num(each.given("item_tokens")) * calls.items)
    tokens_at_once = np.maximum(work.growth_tokens - work.output_tokens, _MOST_READ_TOKENS)
    fewest_requests = 1 + np.ceil(needed_tokens / tokens_at_once)
    requests = np.where(
        np.isnan(each.given("requests")), np.maximum(work.requests, fewest_requests), work.requests
    )
    needed_growth = work.output_tokens + np.ceil(needed_tokens / np.maximum(requests - 1, 1))
    growth_tokens = np.maximum(work.growth_tokens, np.where(needed_tokens > 0, needed_growth, 0))
    return _Work(requests, work.output_tokens, growth_tokens)


def _ending_as_displayed(work: _Work, median: MedianAgents, each: _PerCall, calls: Calls) -> _Work:
    """Return work that ends an item's context at the displayed tokens that the user gave, where there are any."""
    rise_tokens = np.maximum(each.given("displayed_tokens") - each(median.first_tokens), 0)
    is_displayed = ~np.isnan(rise_tokens)
    requests_are_free = is_displayed & np.isnan(each.given("requests"))
    # A context needs a second request to grow at all.
    requests = np.where(requests_are_free, np.maximum(work.requests, 2 * calls.items), work.requests)

    # Where the user gave the growth, the requests follow from it. Elsewhere it follows from them.
    given_growth = each.given("output_tokens") + each.given("tool_result_tokens")
    solved = requests_are_free & (given_growth > 0)
    requests[solved] = ((1 + rise_tokens[solved] / given_growth[solved]) * calls.items[solved]).round()
    needed_growth = (rise_tokens / np.maximum(requests / calls.items - 1, 1)).round()
    growth_tokens = given_or(given_growth, given_or(needed_growth, work.growth_tokens))

    # Output stays in the context, so it cannot be more than the growth.
    output_is_free = is_displayed & np.isnan(each.given("output_tokens"))
    most_output = np.where(output_is_free, np.maximum(growth_tokens, _LEAST_OUTPUT_TOKENS), np.inf)
    return _Work(requests, np.minimum(work.output_tokens, most_output), growth_tokens)


def _request_s(
    requests: Floats, output_tokens: Floats, median: MedianAgents, each: _PerCall, calls: Calls
) -> Floats:
    """Return the time from the start of one of an agent's requests to the start of the next."""
    generating_s = output_tokens * each(median.token_s)
    request_s = each(median.first_response_s) + generating_s + each(median.tool_s)
    if median.is_given("duration"):
        requests_per_item = np.maximum(requests / calls.items, 1)
        request_s = given_or(each.given("duration") / requests_per_item, request_s)
    return each.unless_given("request_time", request_s)


def _requests_until_compaction(start_tokens: Floats, growth_tokens: Floats, window_tokens: Floats) -> Floats:
    """Return the requests before a compaction, which follows the first past the margin or the last that fits."""
    room_tokens = window_tokens - start_tokens
    step_tokens = np.maximum(growth_tokens, 1e-6)
    usable_tokens = np.minimum(room_tokens - COMPACTION_MARGIN_TOKENS + step_tokens, room_tokens)
    steps: Floats = np.floor(usable_tokens / step_tokens)
    return np.maximum(steps + 1, 1)


def _schema_retries(workflow: Workflow, calls: Calls, draws: Draws, failures: Failures) -> Floats:
    """Return the further requests that each agent makes because its answer missed the schema."""
    retries = np.zeros(len(calls.key))
    for place, stage in enumerate(workflow.stages):
        if stage.options.schema_miss_rate:
            own = np.flatnonzero(calls.stage == place)
            retries[own] = failures.schema_misses(stage, draws, calls.row[own], calls.key[own])
    return np.minimum(retries, failures.schema_attempts - 1)


def _until_failure(requests: Floats, fate: Ints, calls: Calls, failures: Failures) -> Floats:
    """Return the requests that each agent gets to make: a failing one stops at a random point, or at once."""
    made = np.where(fate == Fate.FAILS_AT_ONCE, 0, requests)
    partway = np.flatnonzero(fate == Fate.FAILS_PARTWAY)
    share = uniform(calls.key[partway], f"partway {failures.launch}")
    made[partway] = np.ceil(requests[partway] * share)
    return made


def given_or(given: Floats, otherwise: Floats) -> Floats:
    """Return `given`, with `otherwise` wherever it is NaN."""
    return np.where(np.isnan(given), otherwise, given)


class MedianAgents:
    """Arrays with a row per stage and a column per trial. One that no luck moves has a single column."""

    def __init__(self, workflow: Workflow, draws: Draws) -> None:
        self.role = _profile_columns(workflow.profiles)
        """By field of Profile."""
        self.given = _given_usage(workflow, draws)
        """By key of Usage; NaN where the user left it out."""
        self.window_tokens = np.array([[tariff.window_tokens] for tariff in workflow.tariffs], np.float64)
        self.compact_window_tokens = np.minimum(self.window_tokens, _compact_windows(workflow))
        self.most_requests = np.array([[own.max_turns or np.inf] for own in workflow.definitions])
        self._draw_first_context(draws)
        self._draw_pace(workflow, draws)
        self._draw_size(workflow, draws)
        self._draws = draws
        self._draw_effort()
        self._find_misses(workflow)

    def is_given(self, key: str) -> bool:
        """Return whether the user gave this key of Usage for any stage."""
        return not np.isnan(self.given[key][:, 0]).all()

    def batch_exponent(self) -> Floats:
        """Return each trial's power of the items with which the cost of a batch grows."""
        return batch_exponent(self._draws.factor(RUN_BATCHING))

    def _draw_first_context(self, draws: Draws) -> None:
        role = self.role
        given = self.given
        typical_tokens = np.maximum(role["prefix_tokens"] + role["prompt_tokens"], 1)
        # Luck alone never fills half the window; a first context that a pilot measured may.
        most_tokens = np.maximum(0.5 * self.window_tokens, typical_tokens)
        most_tokens = np.fmin(most_tokens, 0.9 * given["displayed_tokens"])
        factor = np.exp(role["context_sd"] * draws.factor(RUN_CONTEXT))
        factor = np.minimum(factor, most_tokens / typical_tokens)

        self.prefix_tokens = given_or(given["prefix_tokens"], role["prefix_tokens"] * factor).round()
        prompt_tokens = given_or(given["prompt_tokens"], role["prompt_tokens"] * factor).round()
        self.first_tokens = self.prefix_tokens + prompt_tokens

    def _draw_pace(self, workflow: Workflow, draws: Draws) -> None:
        role = self.role
        slowness = np.exp(role["pace_sd"] * draws.factor(RUN_PACE))
        tokens_per_s = [
            [workflow.calibration.speed(model.family, tariff.is_fast)]
            for model, tariff in zip(workflow.models, workflow.tariffs, strict=True)
        ]
        self.token_s = role["pace"] * slowness / np.array(tokens_per_s)
        first_response_s = role["first_response_s"] * role["pace"] * slowness
        self.first_response_s = given_or(self.given["first_response"], first_response_s)
        self.tool_s = role["tool_s"] * slowness

    def _draw_size(self, workflow: Workflow, draws: Draws) -> None:
        """Size moves the number of requests or, where the user gave that, the tokens in each."""
        role = self.role
        requests_are_free = np.isnan(self.given["requests"][:, :1])
        stage_luck = np.array([draws.factor(f"{stage.name}.size") for stage in workflow.stages])
        drawn = role["run_sd"] * draws.factor(RUN_SIZE) + role["stage_sd"] * stage_luck
        if role["model_sd"].any():
            model_luck = np.array([draws.factor(_model_factor(model)) for model in workflow.models])
            drawn += role["model_sd"] * model_luck
        shown = np.where(requests_are_free, self._log_size_shown(), np.nan)
        log_size = given_or(shown + MATCHED_REQUESTS_SD * stage_luck, drawn)

        elasticity = np.where(requests_are_free, 0, workflow.calibration.bulk_elasticity)
        self.requests = given_or(self.given["requests"], role["requests"] * np.exp(log_size))
        self.output_tokens = role["output_tokens"] * np.exp(elasticity * log_size)
        self.tool_result_tokens = role["tool_result_tokens"] * np.exp(elasticity * log_size)

        # How the agents of a stage differ from their median.
        self.requests_sd = np.where(requests_are_free, role["agent_sd"], 0)
        self.tokens_sd = role["agent_sd"] * elasticity
        self.is_sized_by_profile = requests_are_free & np.isnan(shown[:, :1])
        """The user gave no requests, displayed tokens or duration."""
        self.crowd_floor = np.where(self.is_sized_by_profile, role["crowd_floor"], 1)

    def _draw_effort(self) -> None:
        """Effort multiplies an agent's work or, where the user gave its requests, the tokens in each.

        So does the doubt about a guessed role. On the requests, whose cost is convex, it would be mostly upward.
        """
        published_ratio = self.role["effort_ratio"]
        self.effort = np.ones_like(published_ratio)
        if (published_ratio == 1).all() and not self.role["guess_sd"].any():
            return
        factor = effort_factor(published_ratio, self._draws.factor(RUN_EFFORT))
        factor = factor * np.exp(self.role["guess_sd"] * self._draws.factor(RUN_SIZE))
        self.effort = np.where(self.is_sized_by_profile, factor, 1)
        token_factor = np.where(np.isnan(self.given["requests"]), 1, factor)
        self.output_tokens *= token_factor
        self.tool_result_tokens *= token_factor

    def _find_misses(self, workflow: Workflow) -> None:
        """An agent misses its own cache by chance, and after each long wait if the cache lives five minutes."""
        is_exact = np.array([[stage.options.usage.is_exact] for stage in workflow.stages])
        is_short_lived = np.array([[lifetime == "5m"] for lifetime in workflow.cache_ttls])
        self.long_wait_rate = np.where(is_exact, 0, self.role["long_wait_rate"])
        if self.is_given("long_wait_rate"):
            self.long_wait_rate = given_or(self.given["long_wait_rate"], self.long_wait_rate)
        stray_rate = np.where(is_exact, 0, workflow.calibration.cache_miss_rate)
        miss_rate = stray_rate + self.long_wait_rate * is_short_lived
        self.miss_period = 1 / miss_rate.clip(_NEVER, 1)

    def _log_size_shown(self) -> Floats:
        """Return the size at which the role agrees with what /workflows showed; NaN where that is not given."""
        role = self.role
        given = self.given
        output_tokens = given_or(given["output_tokens"], role["output_tokens"])
        growth_tokens = output_tokens + given_or(given["tool_result_tokens"], role["tool_result_tokens"])
        rise_tokens = np.maximum(given["displayed_tokens"] - self.first_tokens, 0)
        requests_by_tokens = 1 + rise_tokens / np.maximum(growth_tokens, 1)

        usual_request_s = self.first_response_s + self.tool_s + output_tokens * self.token_s
        request_s = given_or(given["request_time"], usual_request_s)
        requests_by_time = np.maximum(given["duration"] / np.maximum(request_s, 1e-3), 1)

        requests = np.minimum(given_or(requests_by_tokens, requests_by_time), MAX_REQUESTS)
        return np.asarray(np.log(requests / role["requests"]))


def _model_factor(model: ModelName) -> str:
    """Return the name of a model's luck. The latest of a family goes by the family's, which `Draws` knows."""
    is_latest = facts()["aliases"]["anthropic"].get(model.family) == model.id
    return f"({model.family})" if is_latest else f"({model.id})"


def _compact_windows(workflow: Workflow) -> Floats:
    """Return the window at which the settings, or its type, have each stage compact; infinite if neither does."""
    of_session = workflow.settings.compact_window or np.inf
    return np.array([[min(of_session, own.compact_window or np.inf)] for own in workflow.definitions])


def _given_usage(workflow: Workflow, draws: Draws) -> dict[str, Floats]:
    given = {key: np.full((len(workflow.stages), len(draws)), np.nan) for key in Usage.model_fields}
    for place, stage in enumerate(workflow.stages):
        for key, value in stage.options.usage.given().items():
            # A range under `settings.usage` is one unknown for the whole run.
            is_shared = value is getattr(workflow.settings.usage, key)
            given[key][place] = value.draw(draws, f"({key})" if is_shared else f"{stage.name}.usage.{key}")
    return given


def _profile_columns(profiles: tuple[Profile, ...]) -> dict[str, Floats]:
    table = np.array([list(vars(profile).values()) for profile in profiles], np.float64)
    return {field.name: table[:, [column]] for column, field in enumerate(fields(Profile))}
