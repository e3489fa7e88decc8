"""One launch of each trial in a batch: the road from a workflow to a Ledger, and the journal that it leaves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wfsim.model.arrays import Floats, Ints, totals
from wfsim.model.client import KILL_DELAY_S, RelaunchRules
from wfsim.model.draws import Draws
from wfsim.model.failures import Failures
from wfsim.model.journal import Entry, Journal, Positions
from wfsim.model.ledger import Ledger, State
from wfsim.model.plan import Plan, PlanTooLargeError
from wfsim.model.workflow import Workflow
from wfsim.runtime.allowance import run_within_allowance
from wfsim.runtime.billing import bill
from wfsim.runtime.cut import cut, time_of_spending
from wfsim.runtime.outage import Outage, least_usd
from wfsim.runtime.prefixes import INSTANT_S, prefix_groups
from wfsim.runtime.schedule import Conditions, Schedule, Scheduler
from wfsim.runtime.usage import Load, draw_load

MAX_REQUESTS_IN_TRIAL = 3_000_000
MAX_REQUESTS_IN_BATCH = 1_200_000


@dataclass(frozen=True)
class Launch:
    """A batch of trials at each step of the road."""

    plan: Plan
    load: Load
    free_times: Schedule
    free: Ledger
    """As it would have gone with no stop and no limit on spending."""
    times: Schedule
    uncut: Ledger
    """The same under the usage limit."""
    ledger: Ledger
    budget_met_s: Floats
    """When each trial reached `max_budget_usd`; infinite if it did not."""
    outages: Sequence[Sequence[Outage]]


def launch(
    workflow: Workflow,
    draws: Draws,
    failures: Failures | None = None,
    *,
    plan: Plan | None = None,
    load: Load | None = None,
    journals: Sequence[Journal] = (),
    stop_at_s: float = np.inf,
    limits: bool = True,
    spend_limits: bool = True,
) -> Launch:
    """Simulate a launch in each trial of `draws`. A relaunch has a journal for each.

    `limits` are those on agents and items; `spend_limits` are the dollar cap and the usage limit.
    """
    settings = workflow.settings
    failures = failures or workflow.failures()
    planned = plan or workflow.plan(draws, failures, limits=limits)
    load = load or draw_load(workflow, planned.calls, draws, failures)
    groups = prefix_groups(workflow)
    scheduler = Scheduler(
        planned, load, prefix_groups=groups, settings=settings, journals=journals, limits=limits
    )

    def billed(rows: Sequence[int]) -> tuple[Schedule, Ledger]:
        times = scheduler.schedule(rows)
        _check_size(times)
        ledger = bill(workflow, planned, load, groups, times, journals)
        return times, _without_stragglers(ledger, load)

    all_rows = range(len(draws))
    scheduler.run(dict.fromkeys(all_rows, Conditions()))
    free_times, free = billed(all_rows)

    outages: Sequence[Sequence[Outage]] = [()] * len(draws)
    if settings.usage_limit and spend_limits:
        outages = run_within_allowance(
            settings,
            settings.usage_limit,
            draws,
            free=free,
            scheduler=scheduler,
            least_usd=least_usd(workflow, planned.calls.stage, load),
            ledger_of=lambda rows: billed(rows)[1],
        )
    times, uncut = billed(all_rows) if any(outages) else (free_times, free)

    budget_met_s = np.full(len(draws), np.inf)
    if settings.max_budget_usd is not None and spend_limits:
        budget_met_s = time_of_spending(uncut, np.full(len(draws), settings.max_budget_usd))
    cut_s = np.minimum(budget_met_s + KILL_DELAY_S, stop_at_s)
    ledger = uncut
    if (cut_s < uncut.seconds).any():
        ledger = cut(uncut, cut_s, load.first_response_s)
    return Launch(
        plan=planned,
        load=load,
        free_times=free_times,
        free=free,
        times=times,
        uncut=uncut,
        ledger=ledger,
        budget_met_s=budget_met_s,
        outages=outages,
    )


def _check_size(times: Schedule) -> None:
    """Raise PlanTooLargeError before a row is made for each of too many requests."""
    is_batch = len(times.seconds) > 1
    most_requests = MAX_REQUESTS_IN_BATCH if is_batch else MAX_REQUESTS_IN_TRIAL
    if times.agents.requests.sum() > most_requests:
        raise PlanTooLargeError(f"makes more than {MAX_REQUESTS_IN_TRIAL:,} requests in one run")


def _without_stragglers(ledger: Ledger, load: Load) -> Ledger:
    """Abort the agents that were still running when the script ended."""
    agents = ledger.agents
    if (agents.ended_s > ledger.seconds[agents.row] + INSTANT_S).any():
        return cut(ledger, ledger.seconds, load.first_response_s)
    return ledger


def journals_after(
    launch: Launch, rules: RelaunchRules, gap_s: float, earlier: Sequence[Journal] = ()
) -> list[Journal]:
    """Return each trial's journal for a relaunch that starts `gap_s` after this launch ended."""
    agents = launch.ledger.agents
    calls = launch.plan.calls
    relaunch_s = launch.ledger.seconds + gap_s
    if earlier:
        journals = [Journal(dict(journal.entries)) for journal in earlier]
    else:
        journals = [Journal() for _ in relaunch_s]
    positions = [Positions(rules) for _ in journals]

    last_attempts = np.flatnonzero(np.roll(agents.is_first_attempt, -1))
    call = agents.call[last_attempts]
    for entry, row, stage, lane, identity in zip(
        _entries(launch, relaunch_s, last_attempts),
        agents.row[last_attempts].tolist(),
        agents.stage[last_attempts].tolist(),
        calls.lane[call].tolist(),
        calls.identity[call].tolist(),
        strict=True,
    ):
        journal = journals[row]
        key = positions[row].key(lane, identity)
        if entry.state == State.REPLAYED:  # its result stays, and is that much older
            saved = journal.entries[key]
            journal.entries[key] = saved._replace(ended_s=saved.ended_s - relaunch_s.item(row))
        else:
            journal.entries[key] = entry
        if entry.cached_at_s > journal.prefix_used_s.get(stage, -np.inf):
            journal.prefix_used_s[stage] = entry.cached_at_s
    return journals


def _entries(launch: Launch, relaunch_s: Floats, attempts: Ints) -> list[Entry]:
    """Return what each of these attempts leaves behind, with its times on the relaunch's clock."""
    agents = launch.ledger.agents
    shift_s = relaunch_s[agents.row]
    # A call that the usage limit refused runs again without ending reuse, like one that never started.
    was_refused = launch.times.refused[agents.call] | (agents.state == State.BLOCKED)
    columns = (
        np.where(was_refused, State.QUEUED, agents.state),
        agents.ended_s - shift_s,
        _finished_requests(launch),
        launch.ledger.displayed_tokens,  # its last context
        _last_sent_s(launch.ledger) - shift_s,
    )
    return list(map(Entry, *(column[attempts].tolist() for column in columns)))


def _last_sent_s(ledger: Ledger) -> Floats:
    """Return when each agent sent its last request."""
    counts = ledger.agents.requests
    billed = np.flatnonzero(counts)
    last_request = counts.cumsum()[billed] - 1
    sent_s = np.full(len(counts), -np.inf)
    sent_s[billed] = ledger.requests.start_s[last_request]
    return sent_s


def _finished_requests(launch: Launch) -> Ints:
    """Return how many of each agent's requests have run to their end, in this launch or before it."""
    ledger = launch.ledger
    call = ledger.agents.call
    whole_s = launch.load.request_s[call][ledger.request_agent]
    is_finished = ledger.requests.end_s - ledger.requests.start_s > whole_s - 1e-5
    finished = totals(ledger.request_agent, is_finished, len(call)).astype(np.int64)
    return np.asarray(finished + launch.times.kept_requests[call])
