"""Says what a real run's bill estimates or leaves out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from wfsim.model.errors import Problem
from wfsim.model.ledger import State, Status
from wfsim.model.prices import INPUT, READ
from wfsim.model.workflow import Notice
from wfsim.notices import about_bill
from wfsim.records.agents import Agent
from wfsim.records.missing import TOKENS_PER_SEARCH
from wfsim.records.record import UNLISTED, Record
from wfsim.records.run_files import RunFiles
from wfsim.records.transcript import TOOL_CALLS, PassKind, Transcript

_MOST_NAMED_FILES = 3
_LEAST_SHARE_OF_DISPLAYED = 0.9
_LEAST_SHARE_REREAD = 0.9
_LEAST_TELLING_REQUESTS = 3


def run_warnings(
    files: RunFiles, record: Record | None, agents: Sequence[Agent], status: Status, *, is_time_partial: bool
) -> Iterator[Notice]:
    """Yield the warnings about a run's files, in the order in which they are shown."""
    if files.record and record is None:
        yield about_bill.unreadable_record(file=files.path.name)
    elif record and record.is_damaged:
        yield about_bill.damaged_record()
    elif status == Status.RUNNING:
        yield about_bill.still_running()
    if record and record.is_notification:
        yield about_bill.notification()
    else:
        if proxies := sum(agent.is_by_proxy for agent in agents):
            yield about_bill.by_proxy(agents=proxies)
        if record:
            yield from _about_totals(files, record)
    if is_time_partial:
        yield about_bill.partial_time()
    if unpriced := _unpriced_agents(files, agents):
        yield about_bill.unpriced_agents(agents=unpriced)
    if errors := sum(agent.has_saved_error for agent in agents):
        yield about_bill.error_results(agents=errors)
    yield from _about_transcripts(agents)


def about_unread(unread: Sequence[Problem]) -> list[Notice]:
    """Return a warning that names each file or folder which could not be read, up to a limit."""
    problems = list(dict.fromkeys(unread))
    named = problems[:_MOST_NAMED_FILES]
    notices = [about_bill.unreadable_file(file=problem.file, reason=problem.message) for problem in named]
    rest = [Path(problem.file or "").name for problem in problems[_MOST_NAMED_FILES:]]
    if rest:
        notices.append(about_bill.more_unreadable_files(files=rest))
    return notices


def _about_totals(files: RunFiles, record: Record) -> Iterator[Notice]:
    """Yield a warning if the record's totals are not those of the agents that it lists."""
    unlisted = sum(row.phase == UNLISTED for row in record.rows)
    if unlisted:
        yield about_bill.unlisted_agents(agents=unlisted)
    elif record.total_tokens and not files.folders and record.listed_tokens != record.total_tokens:
        yield about_bill.totals_differ(listed_tokens=record.listed_tokens, total_tokens=record.total_tokens)


def _unpriced_agents(files: RunFiles, agents: Sequence[Agent]) -> int:
    unpriced = sum(map(_answered_with_no_figures, agents))
    if files.folders:
        return unpriced
    # A record alone has the figures of each call's last attempt.
    retries = sum(round(agent.listed.attempt) - 1 for agent in agents)
    return unpriced + max(retries, 0)


def _answered_with_no_figures(agent: Agent) -> bool:
    if agent.transcript.usage.billing or agent.listed.tokens:
        return False
    lost_transcript = agent.has_file and not agent.has_transcript
    return lost_transcript or agent.state in (State.COMPLETED, State.REPLAYED)


def _about_transcripts(agents: Sequence[Agent]) -> Iterator[Notice]:
    """Yield warnings about counts that are missing or wrong, about damage, and about requests that no file states."""
    transcripts = [transcript for agent in agents for transcript in agent.transcripts]
    if unreported := sum(one.unreported for one in transcripts):
        yield about_bill.no_usage(responses=unreported)
    if doubled := sum(map(_counts_cache_as_input, transcripts)):
        yield about_bill.cache_counted_twice(agents=doubled)
    if advice := sum(one.uncounted_advice for one in transcripts):
        yield about_bill.uncounted_advice(calls=advice)
    if compactions := sum(int((one.usage.kinds == PassKind.COMPACTION).sum()) for one in transcripts):
        yield about_bill.api_compactions(compactions=compactions)

    if bad_lines := sum(one.bad_lines for one in transcripts):
        yield about_bill.skipped_lines(lines=bad_lines)
    if short := sum(map(_stops_short, agents)):
        yield about_bill.short_transcripts(agents=short)

    if unlogged := sum(len(one.unlogged_compactions) for one in transcripts):
        yield about_bill.unlogged_compactions(compactions=unlogged)
    if searches := sum(len(one.searches) for one in transcripts):
        yield about_bill.web_searches(searches=searches, tokens_each=TOKENS_PER_SEARCH)
    if lost_forks := sum(agent.lost_forks for agent in agents):
        yield about_bill.unpriced_forks(forks=lost_forks)
    if starters := sum(any(one.own_sessions for one in agent.transcripts) for agent in agents):
        yield about_bill.own_sessions(agents=starters)


def _counts_cache_as_input(transcript: Transcript) -> bool:
    """Return whether each request reads about the input of the one before, and has all that as input again."""
    tokens = transcript.usage.tokens
    if tokens.shape[1] < _LEAST_TELLING_REQUESTS or tokens[INPUT, -1] <= tokens[READ, -1]:
        return False
    earlier_input = tokens[INPUT, :-1]
    read = tokens[READ, 1:]
    is_reread = (read > _LEAST_SHARE_REREAD * earlier_input) & (read <= earlier_input)
    return bool(is_reread.mean() > 0.5 and (tokens[INPUT] >= tokens[READ]).all())


def _stops_short(agent: Agent) -> bool:
    """Return whether the record shows more work than the agent's transcript does."""
    usage = agent.transcript.usage
    if not usage.billing or (agent.listed.tool_calls or 0) < usage.sizes[TOOL_CALLS].sum():
        return False
    if agent.transcript.error or agent.state != State.COMPLETED:
        return False
    last_context = usage.tokens[:, -1].sum()
    return bool(last_context < _LEAST_SHARE_OF_DISPLAYED * (agent.listed.tokens or 0))
