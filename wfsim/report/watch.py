"""The report of `wfsim watch`: a screen that is redrawn, a line for a pipe, and the bill at the end."""

from __future__ import annotations

from collections.abc import Iterator

from wfsim.learning.results import CutShort, EarlierForecast, LiveForecast, Resume, StageProgress, Surprise
from wfsim.model import units
from wfsim.report.blocks import Block, Column, Gap, Numbers, Table, Text, alerts
from wfsim.report.text import clipped

_MOST_STAGES = 12
_NAME_WIDTH = 28
_BAR_WIDTH = 14
_NOTABLE_QUIET_S = 120
_ENDINGS = {"completed": "completed", "failed": "failed", "killed": "was stopped"}
_OBSTACLES = {
    "agent_cap": "the agent maximum",
    "item_cap": "the item maximum",
    "prompt_too_long": "a prompt that is too long",
    "uncaught_throw": "a throw in its script",
}
_WHY_REPEATED = {
    "worktree": "a stopped agent in a worktree starts over",
    "cannot_continue": "a stopped agent starts over after a skill, some other tools, or a compaction",
    "failure": "what came after a failed agent runs again",
    "edit": "an edited call runs again, and so does what comes after it",
    "old_client": "this version of Claude Code does not keep that work",
}


def log_line(live: LiveForecast) -> str:
    """Return one look at a live run as a line that stands alone."""
    when = "if no more agents start" if live.is_floor else "at the end"
    end = f"about {units.usd(live.usd.p50)} {when} ({units.low_to_high(live.usd, units.usd)})"
    left_s = live.seconds.p50 - live.elapsed_s
    line = (
        f"{units.duration(live.elapsed_s):>6}  {units.exact_usd(live.spent_usd)} so far, {end}; "
        f"{_agents(live)}; about {units.duration(left_s)} left"
    )
    if live.cut_short:
        return f"{line}; {_will_not_finish(live, live.cut_short)}"
    return line


def watch_blocks(live: LiveForecast) -> Iterator[Block]:
    """Yield where a run stands or, once it has ended, its bill beside the forecast."""
    yield Text(_headline(live), "headline")
    yield Gap()
    if not live.has_ended:
        yield from _ranges(live)
        yield from map(_surprise, live.surprises[:2])
    elif live.earlier:
        yield Text(_against_forecast(live, live.earlier))
    yield _stage_table(live)
    yield from alerts(live.warnings)
    if live.resume and (sentences := _on_a_resume(live, live.resume)):
        yield Text(" ".join(sentences), lead="Resume")
    if live.status != "running":
        yield Text(f"`wfsim inspect {live.run}` has the whole bill.", lead="Next")


def _surprise(surprise: Surprise) -> Block:
    """Return `discover returned 400 files; about 20 were expected.`"""
    each = " for each agent" if surprise.is_per_agent else ""
    returned = f"{clipped(surprise.stage, _NAME_WIDTH)} returned {surprise.actual:,g} {surprise.noun}{each}"
    return Text(f"{returned}; about {surprise.expected:,.0f} were expected.", lead="Size")


def _headline(live: LiveForecast) -> str:
    name = clipped(live.name, 40)
    spent = units.exact_usd(live.spent_usd)
    elapsed = units.spoken_duration(live.elapsed_s)
    if live.has_ended:
        agents = units.counted(live.agents.p50, "agent")
        return f"{name} {_ENDINGS[live.status]}: {spent} for {agents}, in {elapsed}."
    if live.status == "silent":
        quiet = units.spoken_duration(live.quiet_s)
        return f"{name} has spent {spent}, and has done nothing for {quiet}. Its session seems to have ended."
    if live.is_floor:
        return f"{name} has spent {spent} in {elapsed}. What it will cost in all is unknown."
    if live.cut_short:
        return (
            f"{name} {_will_not_finish(live, live.cut_short)}. "
            f"It has spent {spent} in {elapsed}, and will end at about {units.usd(live.usd.p50)}."
        )
    return f"{name} has spent {spent} in {elapsed}, and will cost about {units.usd(live.usd.p50)} in all."


def _will_not_finish(live: LiveForecast, cut: CutShort) -> str:
    """Return the clause that says why the run ends with work undone, and how large the job is if a cap hides that."""
    verb = "will probably not" if live.finish_chance else "will not"
    clause = f"{verb} finish because of {_OBSTACLES[cut.cause]}"
    if cut.cause not in ("agent_cap", "item_cap"):
        return clause
    agents = units.counted(cut.job_agents.p50, "agent")
    return f"{clause}: the whole job is about {units.usd(cut.job_usd.p50)}, for {agents}"


def _ranges(live: LiveForecast) -> Iterator[Block]:
    figures = [(live.usd, units.usd), (live.seconds, units.duration), (live.agents, units.count)]
    when = "if no more agents start" if live.is_floor else "at the end, 8 times in 10"
    so_far = [units.exact_usd(live.spent_usd), units.duration(live.elapsed_s), units.count(live.agents_done)]
    columns = [
        Column("", ["cost", "time", "agents"]),
        Numbers("so far", so_far),
        Numbers("low", [show(spread.p10) for spread, show in figures]),
        Numbers("typical", [show(spread.p50) for spread, show in figures]),
        Numbers("high", [show(spread.p90) for spread, show in figures]),
        Column(when, [""] * len(figures)),
    ]
    yield Table(columns)
    sentence = f"Agents: {_agents(live)}."
    if live.status == "running" and live.quiet_s >= _NOTABLE_QUIET_S:
        sentence += f" None has written anything for {units.spoken_duration(live.quiet_s)}."
    yield Text(sentence)


def _agents(live: LiveForecast) -> str:
    parts = [f"{live.agents_done:,} done"]
    if live.agents_failed:
        parts.append(f"{live.agents_failed:,} failed")
    state = "unfinished" if live.status == "silent" else "running"
    parts.append(f"{live.agents_running:,} {state}")
    if not live.is_floor:
        parts.append(f"{units.low_to_high(live.agents_to_come, units.count)} to come")
    return ", ".join(parts)


def _against_forecast(live: LiveForecast, earlier: EarlierForecast) -> str:
    """Return the sentence that sets the bill beside what was expected."""
    when = "At the launch"
    if earlier.source == "watch":
        when = f"With {units.counted(earlier.agents_done, 'agent')} done"
    forecast = f"{when}, the forecast was {units.usd(earlier.usd.p50)} ({units.low_to_high(earlier.usd, units.usd)})."
    if live.status != "completed":
        return f"{forecast} That was for the whole run."
    if live.spent_usd > earlier.usd.p90:
        return f"{forecast} The bill is above that range."
    if live.spent_usd < earlier.usd.p10:
        return f"{forecast} The bill is below that range."
    return f"{forecast} The bill is inside that range."


def _stage_table(live: LiveForecast) -> Table:
    """Return the dearest stages in the run's order."""
    dearest = sorted(live.stages, key=lambda stage: -stage.usd.mean)[:_MOST_STAGES]
    stages = [stage for stage in live.stages if stage in dearest]
    name_width = _NAME_WIDTH if live.has_ended else _NAME_WIDTH - _BAR_WIDTH // 2
    spent = [units.exact_usd(stage.spent_usd) for stage in stages]
    columns = [
        Column("stage", [stage.name for stage in stages], width=name_width),
        Numbers("done", [f"{stage.agents_done:,}" for stage in stages]),
    ]
    if live.has_ended:
        columns.append(Numbers("cost", spent))
    else:
        columns += [
            Numbers("running", [f"{stage.agents_running:,}" for stage in stages]),
            Numbers("in all", [units.count(stage.agents.p50) for stage in stages]),
            Numbers("spent", spent),
            Numbers("at the end", [units.usd(stage.usd.p50) for stage in stages]),
            Column("", [_progress_bar(stage) for stage in stages]),
        ]
    more = len(live.stages) - len(stages)
    return Table(columns, footnote=f"and {more:,} more" if more else "")


def _progress_bar(stage: StageProgress) -> str:
    filled = round(_BAR_WIDTH * stage.spent_usd / stage.usd.p50) if stage.usd.p50 else 0
    return "█" * filled + "░" * (_BAR_WIDTH - filled)


def _on_a_resume(live: LiveForecast, resume: Resume) -> list[str]:
    """Return the sentences on what finishing costs, if that is known, and on what is paid for twice."""
    sentences = []
    rest = f"{units.usd(resume.usd.p50)} more ({units.low_to_high(resume.usd, units.usd)})"
    if live.cut_short:
        sentences.append(f"A relaunch would cost about {rest}, and {_will_not_finish(live, live.cut_short)}.")
    elif not live.is_floor:
        sentences.append(f"A relaunch would finish it for about {rest}.")
    for cause, why in _WHY_REPEATED.items():
        repeats = [repeat for repeat in resume.repeats if repeat.cause == cause]
        if repeats:
            usd = units.exact_usd(sum(repeat.usd for repeat in repeats))
            agents = units.counted(sum(repeat.agents for repeat in repeats), "agent")
            stages = units.listed([clipped(repeat.stage, _NAME_WIDTH) for repeat in repeats], 3)
            sentences.append(f"{usd} would be paid twice, for {agents} of {stages}: {why}.")
    return sentences
