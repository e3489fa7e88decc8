"""Warnings from reading a script or a scenario: its mistakes, and the calls that have no price."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from wfsim.model import units
from wfsim.model.notice import Rank, Wording, notice

_MOST_LINES = 12
_MOST_NAMES = 4
_MADE_UP = "Made-up answers or args may be the cause."


@notice("text_arg_as_list")
def text_arg_as_list(*, key: str) -> Wording:
    return Wording(
        Rank.MISTAKE,
        cause=f"`{key}` is text, but the script takes it for a list, so it starts agents for each of its characters.",
        remedy="Pass a JSON list.",
    )


@notice("phase_model_ignored")
def phase_model_ignored(*, phase: str, shown: str, stages: Sequence[str], models: Sequence[str]) -> Wording:
    return Wording(
        Rank.MISTAKE,
        cause=f"`meta.phases` shows the model {shown} for `{phase}`, but that is only displayed: "
        f"{units.listed(units.as_code(stages))} will run on {units.listed(models)}.",
        remedy="Pass `model` to agent().",
    )


@notice("script_hangs")
def script_hangs() -> Wording:
    return Wording(
        Rank.MISTAKE, "The script waits for a promise that nothing settles, so the run never ends."
    )


@notice("script_throws")
def script_throws(*, error: str) -> Wording:
    return Wording(
        Rank.MISTAKE,
        cause=f"{error}. The script threw this on every path that was tried, and is priced only that far. {_MADE_UP}",
    )


@notice("branch_throws")
def branch_throws(*, error: str) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"{error}. A branch of a fan-out threw this, which ends it with null, so what follows in it "
        f"is not priced. {_MADE_UP}",
    )


@notice("refused_call")
def refused_call(*, error: str) -> Wording:
    return Wording(Rank.OTHER, f"{error}.")


@notice("not_awaited")
def not_awaited(*, agents: int) -> Wording:
    return Wording(
        Rank.OTHER,
        cause=f"The script returns while {units.counted(agents, 'agent')} may still run, which aborts them.",
        remedy="Is an `await` missing?",
    )


@notice("unknown_agent_type")
def unknown_agent_type(*, agent_types: Sequence[str]) -> Wording:
    names = units.listed(units.as_code(agent_types), 3, last="or")
    return Wording(
        Rank.OTHER,
        cause=f"No agent definition here is named {names}, so such calls would throw.",
        more="They are priced as plain agents, though a definition elsewhere may name another model.",
    )


@notice("no_repository")
def no_repository() -> Wording:
    return Wording(
        Rank.OTHER,
        "This folder is in no git repository, so a call for a worktree would throw. It is priced anyway.",
    )


@notice("missing_workflow")
def missing_workflow(*, name: str) -> Wording:
    return Wording(
        Rank.WRONG_PRICE, f"The workflow `{name}` is not saved here, so its agents are not priced."
    )


@notice("missing_workflow")
def built_in_left_out(*, name: str) -> Wording:
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The script calls Claude Code's built-in workflow `{name}`, which is not priced in a run that has "
        "begun.",
        remedy=f"`wfsim estimate {name}` prices each call.",
    )


@notice("unreached_sites")
def unreached_sites(*, file: str, lines: Sequence[int | None], total: int, may_run: bool) -> Wording:
    """`lines` has the line of each call that is not priced, of `total` calls in all."""
    shown = list(dict.fromkeys(map(str, lines)))
    if len(shown) > _MOST_LINES:
        shown = [*shown[:_MOST_LINES], "more"]
    where = f"{'lines' if len(shown) > 1 else 'line'} {units.listed(shown)}"
    are = "is" if len(lines) == 1 else "are"
    were = "was" if len(lines) == 1 else "were"
    what = f"{were} never reached" if may_run else f"{are} switched off by args or constants"
    return Wording(
        Rank.WRONG_PRICE if may_run else Rank.OTHER,
        cause=f"{len(lines)} of {total} agent() calls in {file} {what}, and {are} not priced: {where}.",
        more="Other --args may reach them.",
    )


@notice("search_ran_out")
def search_ran_out(*, untried: Sequence[str | None]) -> Wording:
    """`untried` has the name of each value. A condition has none."""
    names = dict.fromkeys(f"`{name}`" if name else "a condition" for name in untried)
    return Wording(
        Rank.WRONG_PRICE,
        cause=f"The search ran out before it had tried other values for {units.listed(list(names), _MOST_NAMES)}. "
        "Any further agents that those would start are not priced.",
    )


@notice("inferred_args")
def inferred_args(*, are_defaults: bool, unpriced_args: Sequence[str]) -> Wording:
    """Unless other args would start more agents, this is only a note, since one of the next steps says it."""
    cause = "No args were given, so they were inferred from the script."
    if are_defaults:
        cause = "No args were given, so they are left at its defaults."
    if unpriced_args:
        cause += (
            f" With {units.listed(unpriced_args[:_MOST_NAMES])}, it starts agents that are not priced here."
        )
    return Wording(Rank.OTHER if unpriced_args else Rank.NOTE, cause, more="Pass the real ones with --args.")


@notice("input_bounded")
def input_bounded(*, key: str, most: int) -> Wording:
    return Wording(
        Rank.OTHER, f"The script's schema allows at most {most:,} in `{key}`, so no list is longer."
    )


@notice("input_bounded")
def input_cut(*, key: str, most: int) -> Wording:
    return Wording(Rank.OTHER, f"`{key}` is cut to {most:,}, the longest list that wfsim makes up.")


@notice("bad_expectation")
def bad_expectation(*, place: str, fault: str) -> Wording:
    return Wording(Rank.OTHER, f"{place} is left out: {fault}")


@notice("sizes_incomplete")
def sizes_incomplete(
    *, file: str, missing: Sequence[str], absurd: Mapping[str, str], unknown: Sequence[str]
) -> Wording:
    """`absurd` has what was written for each key, and `unknown` the names that the script does not have."""
    faults = []
    if missing:
        faults.append(f"has no figure for {units.listed(units.as_code(missing), _MOST_NAMES, last='or')}")
    if absurd:
        written = [f"`{key}` as `{value}`" for key, value in absurd.items()]
        faults.append(f"gives {units.listed(written, _MOST_NAMES)}, which cannot be right")
    if unknown:
        faults.append(f"names {units.listed(units.as_code(unknown), _MOST_NAMES)}, which the script lacks")
    return Wording(
        Rank.OTHER,
        cause=f"The answer from {file} {', and '.join(faults)}.",
        remedy="What it leaves unsized is guessed." if missing or absurd else "Is it about another script?",
        more="Correct it, or ask again with `wfsim size`.",
    )


@notice("unused_input")
def unused_input(*, key: str) -> Wording:
    return Wording(Rank.OTHER, f"No step uses the input `{key}`, so it changes nothing.")
