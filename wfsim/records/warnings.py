"""Says what a real run's bill estimates or leaves out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from wfsim.model import units
from wfsim.model.errors import Problem
from wfsim.model.ledger import State
from wfsim.model.prices import INPUT, OUTPUT, READ
from wfsim.model.workflow import Notice
from wfsim.records.agents import Agent
from wfsim.records.record import UNLISTED, Record
from wfsim.records.run_files import RunFiles
from wfsim.records.side_requests import TOKENS_PER_SEARCH, unlogged_compactions
from wfsim.records.transcript import TOOL_CALLS, Kind, Transcript

_MOST_NAMED_FILES = 3
_LEAST_SHARE_OF_DISPLAYED = 0.9
_LEAST_SHARE_REREAD = 0.9
_LEAST_TELLING_REQUESTS = 3
_DOUBTS_ABOUT_TOTAL = (
    "unpriced_agents",
    "unpriced_forks",
    "own_sessions",
    "skipped_lines",
    "short_transcripts",
    "cache_counted_twice",
)


def run_warnings(
    files: RunFiles,
    record: Record | None,
    agents: Sequence[Agent],
    *,
    is_running: bool,
    is_time_partial: bool,
) -> Iterator[Notice]:
    """Yield the warnings about a run's files, in the order in which they are shown."""
    if files.record and record is None:
        yield Notice("damaged_record", f"{files.path.name} cannot be read, so the run may well have ended.")
    elif record and record.is_damaged:
        yield Notice("damaged_record", "The record is not whole JSON, so only its plain figures were read.")
    elif is_running:
        yield Notice(
            "still_running",
            "The latest launch has no record: it is still going, or its session ended first. This is the bill so far.",
        )
    if record and record.is_notification:
        yield Notice(
            "by_proxy",
            "A notification has totals alone, so its agents are priced by proxy, as equals: a rough estimate. "
            "For the exact bill, read the run where Claude Code wrote it.",
        )
    else:
        yield from _about_proxies(agents)
        if record:
            yield from _about_totals(files, record)
    if is_time_partial:
        yield Notice(
            "partial_time",
            "The files give no duration and do not say when every agent ran, so the run may have lasted longer.",
        )
    yield from _about_unpriced_agents(files, agents)
    yield from _about_results(agents)
    transcripts = [transcript for agent in agents for transcript in agent.transcripts]
    yield from _about_counts(transcripts)
    yield from _about_damage(agents, transcripts)
    yield from _about_side_requests(agents, transcripts)


def is_total_in_doubt(notices: Sequence[Notice]) -> bool:
    """Return whether a bill's warnings say that its files may be off by an amount that nothing estimates."""
    return any(notice.code in _DOUBTS_ABOUT_TOTAL for notice in notices)


def about_unread(unread: Sequence[Problem]) -> list[Notice]:
    """Return a warning that names each file or folder which could not be read, up to a limit."""
    problems = list(dict.fromkeys(unread))
    messages = [f"Skipped {problem.file}: {problem.message}" for problem in problems[:_MOST_NAMED_FILES]]
    rest = [Path(problem.file or "").name for problem in problems[_MOST_NAMED_FILES:]]
    if rest:
        messages.append(f"Also skipped, as unreadable: {units.listed(rest, most=20)}.")
    return [Notice("unreadable_files", message) for message in messages]


def _about_proxies(agents: Sequence[Agent]) -> Iterator[Notice]:
    proxies = sum(agent.is_by_proxy for agent in agents)
    if proxies:
        yield Notice(
            "by_proxy",
            f"No transcript for {units.counted(proxies, 'agent')}, priced by proxy from displayed tokens, tool calls "
            "and time: an estimate, good to about ×1.2. For the exact bill, read the run where Claude Code wrote it.",
        )


def _about_totals(files: RunFiles, record: Record) -> Iterator[Notice]:
    """Yield a warning if the record's totals are not those of the agents that it lists."""
    unlisted = sum(row.phase == UNLISTED for row in record.rows)
    if unlisted:
        yield Notice(
            "unlisted_agents",
            f"The record counts {units.counted(unlisted, 'agent')} more than it lists. They are priced as equals, "
            "from what is left of its total, or else from the agents that it does list.",
        )
    elif record.total_tokens and not files.folders and record.listed_tokens != record.total_tokens:
        yield Notice(
            "totals_differ",
            f"The record's agents add up to {record.listed_tokens:,.0f} displayed tokens, but its total is "
            f"{record.total_tokens:,.0f}. The bill goes by the agents, so check that the record is whole.",
        )


def _about_unpriced_agents(files: RunFiles, agents: Sequence[Agent]) -> Iterator[Notice]:
    unpriced = sum(_answered_with_no_figures(agent) for agent in agents)
    if not files.folders:  # A record alone has the figures of each call's last attempt.
        retries = sum(round(agent.row.attempt) - 1 for agent in agents if agent.row)
        unpriced += max(retries, 0)
    if unpriced:
        yield Notice(
            "unpriced_agents",
            f"The bill leaves out {units.counted(unpriced, 'agent')} of unknown cost: replayed from an earlier launch, "
            "retried or unreadable, with no transcript and no figures in the record.",
        )


def _answered_with_no_figures(agent: Agent) -> bool:
    if agent.transcript.usage.billing or agent.listed.tokens:
        return False
    return agent.lost_transcript or agent.state in (State.COMPLETED, State.REPLAYED)


def _about_results(agents: Sequence[Agent]) -> Iterator[Notice]:
    errors = sum(agent.state == State.FAILED and agent.has_saved_result for agent in agents)
    if errors:
        yield Notice(
            "error_results",
            f"{units.counted(errors, 'agent')} ended in an API error, which Claude Code took for an answer. "
            "The script went on with it, and a relaunch would reuse it.",
        )


def _about_counts(transcripts: Sequence[Transcript]) -> Iterator[Notice]:
    """Yield warnings about token counts that the API left out, or that Claude Code does."""
    unreported = sum(transcript.unreported for transcript in transcripts)
    if unreported:
        yield Notice(
            "no_usage",
            f"No input tokens were reported for {units.counted(unreported, 'response')}, as happens behind some "
            "gateways. They are priced as a usual agent's: a rough guess. Your gateway has the true cost.",
        )
    doubled = sum(_counts_cache_as_input(transcript) for transcript in transcripts)
    if doubled:
        yield Notice(
            "cache_counted_twice",
            f"For {units.counted(doubled, 'agent')}, the input seems to include the cached tokens, as some gateways "
            "count it. If so, the bill and Claude Code's own total are too high. Your gateway has the true cost.",
        )
    advice = sum(transcript.uncounted_advice for transcript in transcripts)
    if advice:
        yield Notice(
            "uncounted_advice",
            f"The bill leaves out {units.counted(advice, 'call')} of the advisor, whose tokens were never logged.",
        )
    compactions = sum(int((transcript.usage.kinds == Kind.COMPACTION).sum()) for transcript in transcripts)
    if compactions:
        yield Notice(
            "api_compactions",
            f"The bill includes {units.counted(compactions, 'compaction')} by the API, which Claude Code's own "
            "total leaves out.",
        )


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
    transcript = agent.transcript
    if not transcript.usage.billing or (agent.listed.tool_calls or 0) < transcript.sizes[TOOL_CALLS].sum():
        return False
    if transcript.error or agent.state != State.COMPLETED:
        return False
    last_context = transcript.usage.tokens[: OUTPUT + 1, -1].sum()
    return bool(last_context < _LEAST_SHARE_OF_DISPLAYED * (agent.listed.tokens or 0))


def _about_damage(agents: Sequence[Agent], transcripts: Sequence[Transcript]) -> Iterator[Notice]:
    """Yield warnings about transcripts that are not whole."""
    bad_lines = sum(transcript.bad_lines for transcript in transcripts)
    if bad_lines:
        yield Notice(
            "skipped_lines", f"Skipped {units.counted(bad_lines, 'transcript line')}, cut off or damaged."
        )
    short = sum(_stops_short(agent) for agent in agents)
    if short:
        yield Notice(
            "short_transcripts",
            f"The transcript of {units.counted(short, 'agent')} ends before the context that the record shows. "
            "It may be a stale copy, and the bill too low.",
        )


def _about_side_requests(agents: Sequence[Agent], transcripts: Sequence[Transcript]) -> Iterator[Notice]:
    """Yield warnings about requests that agents caused, and that no file here states."""
    compactions = sum(len(unlogged_compactions(transcript)) for transcript in transcripts)
    if compactions:
        yield Notice(
            "compactions",
            f"The bill estimates {units.counted(compactions, 'compaction')}, from the size of the context and of "
            "the summary: no file here logs those requests.",
        )
    searches = sum(len(transcript.searches) for transcript in transcripts)
    if searches:
        yield Notice(
            "web_searches",
            f"The bill estimates {units.counted(searches, 'call')} of WebSearch, which Claude Code does not log: "
            f"$0.01 and {units.tokens(TOKENS_PER_SEARCH)} tokens a search, on the agent's model.",
        )
    lost_forks = sum(agent.lost_forks for agent in agents)
    if lost_forks:
        yield Notice(
            "unpriced_forks",
            f"The bill leaves out {units.counted(lost_forks, 'skill')} run as a fork, with no transcript in the "
            "session's `subagents` folder. For the whole bill, read the run where Claude Code wrote it.",
        )
    starters = sum(any(transcript.own_sessions for transcript in agent.transcripts) for agent in agents)
    if starters:
        yield Notice(
            "own_sessions",
            f"{units.counted(starters, 'agent')} ran Claude Code from the shell, as with `claude -p`. Those "
            "sessions are billed apart, so their cost is not in this bill and no cap on the run holds them.",
        )
