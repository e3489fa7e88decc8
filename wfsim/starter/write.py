"""A scenario that describes a real run, for `wfsim init --from`.

Each group of calls gets the `usage` of its mean agent, scaled until the engine's cost is the real one. The YAML has
comments that explain it, and holds no prompt and no result.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import yaml

from wfsim.bill.totals import peak_slots
from wfsim.forecast.trials import run_trials
from wfsim.learning.sizing import Sample, shape_of
from wfsim.model import client, units
from wfsim.model.arrays import starts, unroll
from wfsim.model.errors import InputError
from wfsim.model.ledger import Agents, Ledger, Status
from wfsim.model.model_names import model_name
from wfsim.model.prices import US_ONLY_SURCHARGE, WRITE_1H, WRITE_5M, Tariff, price, tariff_for
from wfsim.model.run import Run
from wfsim.model.settings import MAX_REQUESTS, Settings
from wfsim.records.observations import observed_agents
from wfsim.scenario.document import Document
from wfsim.scenario.reading import read_scenario
from wfsim.starter.steps import Compound, Group, Reconstruction, Step

_TUNING_TRIALS = 128
_TUNING_ROUNDS = 2
_MOST_SCALE = 5
_LEAST_READ_TOKENS = 1000
DRIFT = 1.25
"""The same job on other items, on another day: 8 times in 10, agents stay within this ratio of their size."""
_WAIT_SHARE = 0.1
"""An agent can take seconds to start with slots to spare, so a wait counts from this share of the usual time."""
_LEAST_VARYING_REQUESTS = 4
_LONGEST_NAME = 80
_RATE_KEYS = ("input", "cacheWrite5m", "cacheWrite1h", "cacheRead", "output")


def scenario_from(run: Run) -> str:
    """Return a scenario whose mean forecast is what the run's agents cost, less those that failed or ran twice.

    Raises InputError if no agent of the run made a request.
    """
    shape = Reconstruction(run)
    sizes = {group: _size_of(run, group) for group in shape.groups if len(group.samples)}
    if not sizes:
        raise InputError("no agent of this run has made a request, so there is nothing to copy.", at=run.id)
    _find_readers(sizes)
    scenario = ScenarioText(run, shape, sizes)
    for _ in range(_TUNING_ROUNDS):
        _tune(run, scenario.text(), sizes)
    return scenario.text()


def _tune(run: Run, text: str, sizes: Mapping[Group, GroupUsage]) -> None:
    """Ask the engine what each stage's agents cost as written, and scale their tokens to the real figure."""
    scenario = read_scenario(Document(run.id, text.encode()), run.id)
    trials = run_trials(scenario, _TUNING_TRIALS)
    places = {stage.name: place for place, stage in enumerate(scenario.stages)}
    for group, size in sizes.items():
        place = places[group.name]
        if trials.stage_usd[place].any():
            forecast_usd = trials.stage_usd[place].sum() / trials.stage_agents[place].sum()
            real_usd = _mean_usd(run, group, size.prefix_tokens, scenario.tariffs[place])
            scale = size.scale * real_usd / forecast_usd
            size.scale = min(max(scale, 1 / _MOST_SCALE), _MOST_SCALE)


@dataclass
class GroupUsage:
    """The mean agent of a group, in the keys of `usage`."""

    requests: int
    prefix_tokens: float
    prompt_tokens: float
    output_tokens: float
    tool_result_tokens: float
    request_s: float
    result_tokens: float | None
    long_wait_rate: float
    scale: float = 1.0
    """Of its tokens, for what steady requests leave out: uneven agents and stray cache misses."""
    reads: str | None = None
    """The group whose results are in its prompt."""

    @property
    def first_tokens(self) -> float:
        """The context of its first request."""
        return self.prefix_tokens + self.prompt_tokens


def _mean_usd(run: Run, group: Group, prefix_tokens: float, tariff: Tariff) -> float:
    """Return what an agent of the group cost at this tariff, with its forks and searches, and without the advisor.

    The agents that finished first are mostly those that wrote the prefix, so all of them share that cost.
    """
    ledger = run.ledger
    agents = ledger.agents
    sample, turn = unroll(agents.requests[group.samples])
    rows = starts(agents.requests)[group.samples][sample] + turn
    delegated_usd = 0.0
    if run.is_delegated is not None:
        delegated_usd = ledger.request_usd[:, rows[run.is_delegated[rows]]].sum()
    if run.is_aside is not None:
        rows = rows[~run.is_aside[rows]]
    own_usd = price([tariff], np.zeros(len(rows), np.int64), ledger.requests.tokens[:, rows]).sum()

    is_cold = (agents.requests > 0) & ~agents.prefix_read
    cold_usd = prefix_tokens * (tariff.rates.cache_write_5m - tariff.rates.cache_read) / 1e6
    cold_share_missed = is_cold[group.first_attempts].mean() - is_cold[group.samples].mean()
    return float((own_usd + delegated_usd) / len(group.samples) + cold_usd * cold_share_missed)


def _size_of(run: Run, group: Group) -> GroupUsage:
    shape = shape_of(Sample.evenly(observed_agents(run, group.samples.tolist())))
    requests = min(round(shape.requests), MAX_REQUESTS)
    shape = shape.with_requests(requests)
    prefix_tokens = min(shape.prefix_tokens or 0.0, shape.first_tokens)
    tool_result_tokens = max(shape.growth_tokens - shape.output_tokens, 0) if requests > 1 else 0
    return GroupUsage(
        requests=requests,
        prefix_tokens=prefix_tokens,
        prompt_tokens=shape.first_tokens - prefix_tokens,
        output_tokens=shape.output_tokens,
        tool_result_tokens=tool_result_tokens,
        request_s=shape.seconds / requests,
        result_tokens=shape.result_tokens,
        long_wait_rate=shape.long_wait_rate,
    )


def _find_readers(sizes: dict[Group, GroupUsage]) -> None:
    """Mark each lone agent whose first context is larger by about the results before it as their reader."""
    least_first_tokens = min(size.first_tokens for size in sizes.values())
    source = None  # the last group of many calls so far
    for group, size in sizes.items():
        if len(group.calls) > 1:
            source = group
            continue
        if source is None:
            continue
        result_tokens = (sizes[source].result_tokens or 0) * len(source.calls)
        extra_tokens = min(size.first_tokens - least_first_tokens, size.prompt_tokens)
        if result_tokens and extra_tokens >= max(result_tokens / 2, _LEAST_READ_TOKENS):
            read_tokens = min(extra_tokens, result_tokens)
            sizes[source].result_tokens = read_tokens / len(source.calls)
            size.prompt_tokens -= read_tokens
            size.reads = source.name


class ScenarioText:
    """Writes a reconstructed run as a scenario, with the sizes as they are at the time."""

    def __init__(self, run: Run, shape: Reconstruction, sizes: Mapping[Group, GroupUsage]) -> None:
        self._run = run
        self._steps = shape.steps
        self._sizes = sizes
        self._inputs = dict(sorted(shape.inputs.items(), key=lambda entry: -entry[1]))
        calls_by_model = Counter(group.model for group in sizes for _ in group.calls)
        self._model = calls_by_model.most_common(1)[0][0] or ""

    def text(self) -> str:
        """Return the whole file."""
        lines = [*self._header(), f"name: {_scalar(self._run.name[:_LONGEST_NAME])}"]
        if self._inputs:
            lines.append("inputs:")
            lines += _indented(f"{_scalar(name)}: {count}" for name, count in self._inputs.items())
        lines.append("settings:")
        lines += _indented(self._settings())
        lines.append("steps:")
        lines += _indented(self._step_list(self._steps))
        return "\n".join(lines) + "\n"

    def _header(self) -> Iterator[str]:
        run = self._run
        usd = run.ledger.agent_usd.sum(axis=0)
        bill = f"{units.exact_usd(usd.sum())} in {units.duration(run.ledger.seconds[0])}"
        yield f"# Measured on run {_scalar(run.id)}: {bill}."
        yield "# The sizes are that run's. The steps are inferred from its timing, so check them."
        yield "# `a to b` is an 80% range, for how far the next run's agents may drift from these."
        if run.ledger.status[0] != Status.COMPLETED:
            yield "# It did not finish, so its later stages are too small here, or missing."
        elif len(usd) > sum(len(group.samples) for group in self._sizes):
            yield "# This is one clean launch: agents that failed or ran twice count once, at the usual size."
        if any(call.by_proxy for call in run.calls):
            yield "# It lacks transcripts, so requests and tokens are estimates."
        yield from (f"# {notice.message}" for notice in run.doubts_about_sizes)
        extras_usd = run.advisor_usd
        if run.ledger.fees_usd is not None:
            extras_usd += run.ledger.fees_usd.sum()
        if extras_usd:
            yield f"# {units.exact_usd(extras_usd)} of that went on the advisor or web search, which this leaves out."
        if self._inputs:
            yield f"# For another size: wfsim estimate FILE --set {next(iter(self._inputs))}=300"

    def _settings(self) -> Iterator[str]:
        ledger = self._run.ledger
        yield f"model: {_scalar(self._model)}"
        slots = _telling_slots(ledger.agents, most_items=max(self._inputs.values(), default=0))
        if slots:
            yield f"concurrency: {slots}  # the most that ran at a time"
        tokens = ledger.requests.tokens.sum(axis=1)
        if tokens[WRITE_1H] > tokens[WRITE_5M]:
            yield "cache_ttl: 1h"
        yield from _surcharges(ledger)
        yield from _unlisted_prices(ledger)

    def _step_list(self, steps: list[Step]) -> Iterator[str]:
        for step in steps:
            first, *rest = self._step(step)
            yield f"- {first}"
            yield from _indented(rest)

    def _step(self, step: Step) -> Iterator[str]:
        if isinstance(step, Group):
            yield from self._agent(step)
        elif isinstance(step, Compound):
            if step.size:
                yield f"{step.kind}: {_scalar(step.size)}"
                yield "steps:"
            else:
                yield "parallel:"
            yield from _indented(self._step_list(step.steps))
        elif len(step) == 1:
            yield from self._step(step[0])
        else:
            yield from self._step_list(step)

    def _agent(self, group: Group) -> Iterator[str]:
        size = self._sizes.get(group)
        basis = "never ran: a typical size"
        if size:
            basis = f"measured on {units.counted(len(group.samples), 'agent')}"
        yield f"agent: {_scalar(group.name)}  # {basis}"
        if group.count > 1:
            yield f"count: {group.count}"
        if group.model and group.model != self._model:
            yield f"model: {_scalar(group.model)}"
        agent_type = group.calls[0].agent_type
        if agent_type:
            yield f"agent_type: {_scalar(agent_type[:_LONGEST_NAME])}"
        if group.returns:
            lists = ", ".join(f"{_scalar(name)}: {each:.4g}" for name, each in group.returns.items())
            yield f"returns: {{{lists}}}  # per agent"
        elif any(call.has_schema for call in group.calls):
            yield f"schema: {_scalar(group.name)}"
        if size:
            if size.reads:
                yield f"reads: [{_scalar(size.reads)}]"
            yield "usage:"
            yield from _indented(_usage(size))


def _telling_slots(agents: Agents, most_items: int) -> int | None:
    """Return the most agents that ran at once, if that was a limit other than the default."""
    running = min(peak_slots(agents.started_s, agents.ended_s), client.MAX_SLOTS)
    called = peak_slots(agents.queued_s, agents.ended_s)
    usual_s = np.nanmedian(agents.ended_s - agents.started_s)
    some_waited = (agents.started_s - agents.queued_s > _WAIT_SHARE * usual_s).any()
    was_full = called > running and some_waited
    ran_in_batches = 1 < called < most_items
    if running > client.DEFAULT_SLOTS:
        return running
    if running < client.DEFAULT_SLOTS and (was_full or ran_in_batches):
        return running
    return None


def _surcharges(ledger: Ledger) -> Iterator[str]:
    """Yield the settings that explain the rates at which the run spent most."""
    usd_by_tariff = np.bincount(ledger.requests.tariff, ledger.request_usd.sum(axis=0))
    dearest = ledger.tariffs[usd_by_tariff.argmax()]
    if dearest.is_fast:
        yield "fast: true"
    if dearest.source == "list":
        usual = tariff_for(model_name(dearest.model), Settings(fast=dearest.is_fast))
        if np.isclose(dearest.rates.input, usual.rates.input * US_ONLY_SURCHARGE):
            yield "us_only: true"


def _unlisted_prices(ledger: Ledger) -> Iterator[str]:
    unlisted = {tariff.model: tariff.rates for tariff in ledger.tariffs if tariff.source != "list"}
    if unlisted:
        yield "prices:"
        yield "  overrides:  # no list price is known, so these are assumed"
    for model, rates in unlisted.items():
        pairs = ", ".join(f"{key}: {rate:g}" for key, rate in zip(_RATE_KEYS, rates, strict=True))
        yield f"    {_scalar(model)}: {{{pairs}}}"


def _usage(size: GroupUsage) -> Iterator[str]:
    """Yield the keys of `usage`. Requests carry the range, unless they cannot vary: then tokens and time do."""
    if _LEAST_VARYING_REQUESTS <= size.requests <= MAX_REQUESTS / 2:
        fewest = round(size.requests / DRIFT)
        yield f"requests: {fewest} to {round(size.requests**2 / fewest)}"
        drifts = [1.0]
    else:
        yield f"requests: {size.requests}"
        drifts = [1 / DRIFT, DRIFT]

    def ranged(value: float, written: Callable[[float], str]) -> str:
        return " to ".join(dict.fromkeys(written(value * drift) for drift in drifts))

    yield f"prefix_tokens: {_tokens(size.prefix_tokens * size.scale)}"
    yield f"prompt_tokens: {ranged(size.prompt_tokens * size.scale, _tokens)}"
    yield f"output_tokens: {ranged(size.output_tokens * size.scale, _tokens)}"
    yield f"tool_result_tokens: {ranged(size.tool_result_tokens * size.scale, _tokens)}"
    if size.result_tokens is not None:
        yield f"result_tokens: {_tokens(size.result_tokens)}"
    yield f"request_time: {ranged(max(size.request_s, 0.01), _seconds)}"
    if round(size.long_wait_rate, 3):
        yield f"long_wait_rate: {size.long_wait_rate:.1%}"


def _tokens(count: float) -> str:
    return f"{units.significant(round(count), 3):.0f}"


def _seconds(seconds: float) -> str:
    return f"{units.significant(seconds, 3):g}s"


def _scalar(text: str) -> str:
    """Return the text, quoted wherever YAML could take it for anything else."""
    if re.fullmatch(r"[^\W\d_][\w-]*", text) and yaml.safe_load(text) == text:
        return text
    encodable = text.encode(errors="replace").decode()
    return yaml.safe_dump(encodable, default_style='"', allow_unicode=True, width=10_000).strip()


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]
