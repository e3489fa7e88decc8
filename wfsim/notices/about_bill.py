"""Warnings of what a real run's bill estimates or leaves out."""

from __future__ import annotations

from collections.abc import Sequence

from wfsim.model import units
from wfsim.model.notice import Rank, Wording, notice

_READ_IN_PLACE = "read the run where Claude Code wrote it."
_ASK_THE_GATEWAY = "Your gateway has the true cost."


@notice("unreadable_files")
def unreadable_file(*, file: str | None, reason: str) -> Wording:
    return Wording(Rank.WRONG_PRICE, f"Skipped {file}: {reason}")


@notice("unreadable_files")
def more_unreadable_files(*, files: Sequence[str]) -> Wording:
    return Wording(Rank.WRONG_PRICE, f"Also skipped, as unreadable: {units.listed(files, most=20)}.")


@notice("damaged_record")
def unreadable_record(*, file: str) -> Wording:
    return Wording(Rank.WRONG_PRICE, f"{file} cannot be read, so the run may well have ended.")


@notice("damaged_record")
def damaged_record() -> Wording:
    return Wording(Rank.WRONG_PRICE, "The record is not whole JSON, so only its plain figures were read.")


@notice("still_running")
def still_running() -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause="The latest launch has no record: it is still going, or its session ended first. "
        "This is the bill so far.",
    )


@notice("by_proxy")
def by_proxy(*, agents: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"No transcript for {units.counted(agents, 'agent')}, priced by proxy from displayed tokens, tool calls "
        "and time: an estimate, good to about ×1.2.",
        remedy=f"For the exact bill, {_READ_IN_PLACE}",
    )


@notice("by_proxy")
def notification() -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause="A notification has totals alone, so its agents are priced by proxy, as equals: a rough estimate.",
        remedy=f"For the exact bill, {_READ_IN_PLACE}",
    )


@notice("unlisted_agents")
def unlisted_agents(*, agents: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The record counts {units.counted(agents, 'agent')} more than it lists. They are priced as equals, "
        "from what is left of its total, or else from the agents that it does list.",
    )


@notice("totals_differ")
def totals_differ(*, listed_tokens: float, total_tokens: float) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The record's agents add up to {listed_tokens:,.0f} displayed tokens, but its total is "
        f"{total_tokens:,.0f}.",
        remedy="The bill goes by the agents, so check that the record is whole.",
    )


@notice("partial_time")
def partial_time() -> Wording:
    return Wording(
        Rank.OTHER,
        cause="The files give no duration and do not say when every agent ran, so the run may have lasted longer.",
    )


@notice("unpriced_agents")
def unpriced_agents(*, agents: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The bill leaves out {units.counted(agents, 'agent')} of unknown cost: replayed from an earlier "
        "launch, retried or unreadable, with no transcript and no figures in the record.",
    )


@notice("error_results")
def error_results(*, agents: int) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"{units.counted(agents, 'agent')} ended in an API error, which Claude Code took for an answer. "
        "The script went on with it, and a relaunch would reuse it.",
    )


@notice("no_usage")
def no_usage(*, responses: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"No input tokens were reported for {units.counted(responses, 'response')}, as happens behind some "
        "gateways. They are priced as a usual agent's: a rough guess.",
        remedy=_ASK_THE_GATEWAY,
    )


@notice("cache_counted_twice")
def cache_counted_twice(*, agents: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"For {units.counted(agents, 'agent')}, the input seems to include the cached tokens, as some gateways "
        "count it. If so, the bill and Claude Code's own total are too high.",
        remedy=_ASK_THE_GATEWAY,
    )


@notice("uncounted_advice")
def uncounted_advice(*, calls: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The bill leaves out {units.counted(calls, 'call')} of the advisor, whose tokens were never logged.",
    )


@notice("api_compactions")
def api_compactions(*, compactions: int) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"The bill includes {units.counted(compactions, 'compaction')} by the API, which Claude Code's own "
        "total leaves out.",
    )


@notice("skipped_lines")
def skipped_lines(*, lines: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE, f"Skipped {units.counted(lines, 'transcript line')}, cut off or damaged."
    )


@notice("short_transcripts")
def short_transcripts(*, agents: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The transcript of {units.counted(agents, 'agent')} ends before the context that the record shows. "
        "It may be a stale copy, and the bill too low.",
    )


@notice("compactions")
def unlogged_compactions(*, compactions: int) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"The bill estimates {units.counted(compactions, 'compaction')}, from the size of the context and of "
        "the summary: no file here logs those requests.",
    )


@notice("web_searches")
def web_searches(*, searches: int, tokens_each: float) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"The bill estimates {units.counted(searches, 'call')} of WebSearch, which Claude Code does not log: "
        f"$0.01 and {units.tokens(tokens_each)} tokens a search, on the agent's model.",
    )


@notice("unpriced_forks")
def unpriced_forks(*, forks: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The bill leaves out {units.counted(forks, 'skill')} run as a fork, with no transcript in the "
        "session's `subagents` folder.",
        remedy=f"For the whole bill, {_READ_IN_PLACE}",
    )


@notice("own_sessions")
def own_sessions(*, agents: int) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"{units.counted(agents, 'agent')} ran Claude Code from the shell, as with `claude -p`. Those "
        "sessions are billed apart, so their cost is not in this bill and no cap on the run holds them.",
    )


# The results that `claude -p` prints.


@notice("damaged_result")
def damaged_result(*, files: Sequence[str]) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        f"A result in {units.listed(files)} is cut off or damaged, so its cost may be missing.",
    )


@notice("no_result")
def no_result(*, files: Sequence[str]) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The output in {units.listed(files)} ends with no result. If a command was cut off or is "
        "still going, its cost is missing here.",
    )


@notice("workflow_cut_short")
def calls_cut_short(*, calls: int, files: Sequence[str]) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"{units.counted(calls, 'call')} printed `success`, but the workflow failed or was killed, as by the "
        f"budget or the limit on waiting: {units.listed(files)}. Finishing would have cost more.",
    )


@notice("workflow_cut_short")
def plugin_intervened(*, verb: str, files: Sequence[str], reason: str | None) -> Wording:
    cause = f"wfsim {verb} the workflow in {units.listed(files)}, so finishing would have cost more."
    if reason:
        cause += f" Its reason in {files[0]}: {reason}" if len(files) > 1 else f" Its reason: {reason}"
    return Wording(Rank.WRONG_PRICE, cause)


@notice("workflow_cut_short")
def conversation_cut_short(*, files: Sequence[str]) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"A workflow failed or was killed in the conversation of {units.listed(files)}, though every call "
        "printed `success`. The suggested budget may be too low.",
    )
