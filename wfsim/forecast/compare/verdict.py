"""A ranking in words. They are made here, and not in `report`, because JSON carries them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from wfsim.forecast.compare.findings import Ranking, Win
from wfsim.forecast.compare.unmodelled import Unmodelled
from wfsim.model import units

_MOST_NAMED = 3


class _Measure(NamedTuple):
    """The words for what rows are ranked on."""

    name: str
    better: str
    best: str


_COST = _Measure("cost", "cheaper", "cheapest")
_TIME = _Measure("time", "faster", "fastest")


def verdict_sentences(ranking: Ranking, differences: Sequence[Unmodelled]) -> tuple[str, ...]:
    """Return the sentences of the verdict, the main one first."""
    if not ranking.is_any_likely_to_finish:
        return ("None of them is likely to finish.",)
    sentences = []
    if len(ranking.contenders) > 1:
        sentences += _contest(ranking, differences)
    if ranking.stopped:
        place = len(sentences) if ranking.cheapest or ranking.fastest else 0
        sentences.insert(place, _stopped(ranking.stopped))
    if ranking.left_out:
        sentences.append(_left_out(ranking))
    if ranking.failing:
        sentences.append(_failing(ranking))
    if ranking.partly_priced:
        names = units.listed(ranking.partly_priced, _MOST_NAMED)
        sentences.append(f"Rows that have calls with no price are left out: {names}.")
    return tuple(sentences) or ("Give `--vary` a second value to compare with.",)


def _contest(ranking: Ranking, differences: Sequence[Unmodelled]) -> list[str]:
    """Return who wins in cost and in time, or why nobody does."""
    basis = " per item" if ranking.is_per_item else ""
    if ranking.cheapest or ranking.fastest:
        return _on_each_measure(ranking, basis)
    if Unmodelled.EFFORT in differences:
        return ["These rows differ in effort, but not by enough to tell.", "Run a pilot of each."]
    if Unmodelled.GUIDELINE in differences:
        return ["What these settings make Claude write is not modelled here.", "Try `--guidelines`."]
    if ranking.has_few_trials:
        return ["So few trials cannot tell these rows apart.", "Raise `--trials`."]
    if ranking.stopped and ranking.are_costs_alike:
        return [f"The job itself costs the same{basis} in each, and a resume finishes it."]
    if ranking.are_costs_alike and ranking.are_times_alike:
        return [f"The differences in cost and time{basis} are negligible.", "It is a tie."]
    return _on_each_measure(ranking, basis)


def _on_each_measure(ranking: Ranking, basis: str) -> list[str]:
    """Return a sentence on the cost, and one on the time."""
    return [
        _on_measure(_COST, ranking.cheapest, are_alike=ranking.are_costs_alike, basis=basis),
        _on_measure(_TIME, ranking.fastest, are_alike=ranking.are_times_alike, basis=basis),
    ]


def _on_measure(measure: _Measure, win: Win | None, *, are_alike: bool, basis: str) -> str:
    if win:
        return _winner(win, title=measure.best, measure=measure.name, basis=basis)
    if are_alike:
        return f"The difference in {measure.name}{basis} is negligible."
    return f"No row is clearly {measure.better}{basis}."


def _winner(win: Win, *, title: str, measure: str, basis: str) -> str:
    ratio = units.ratio(win.ratio.p50)
    low = units.ratio(win.ratio.p10)
    high = units.ratio(win.ratio.p90)
    if low != high:
        ratio += f" ({low} to {high})"
    who = f"{win.winner} is {title}"
    if win.tied:
        who = f"{units.listed([win.winner, *win.tied])} tie for {title}"
    return f"{who}{basis}, at {ratio} the {measure} of {win.against}."


def _stopped(chances: dict[str, float]) -> str:
    """Return how often the plugin's cap stops the row that it stops least, and the one that it stops most."""
    least = min(chances, key=lambda label: chances[label])
    most = max(chances, key=lambda label: chances[label])
    if chances[least] == chances[most]:
        return f"The plugin's cap stops {units.runs(chances[most])} in every row."
    seldom = units.runs(chances[least]) if chances[least] else "no run"
    return f"The plugin's cap stops {seldom} with {least}, and {units.runs(chances[most])} with {most}."


def _failing(ranking: Ranking) -> str:
    """Return why the rows whose agents fail were not ranked, with the worst of them as the example."""
    worst = max(ranking.failing, key=lambda label: ranking.failing[label])
    share = units.percent(ranking.failing[worst])
    return f"Rows that lose work to failed agents are left out: in {worst}, {share} of them fail."


def _left_out(ranking: Ranking) -> str:
    """Return why some rows were not ranked, with the worst of them as the example."""
    if len(ranking.contenders) == 1:
        start = f"{ranking.contenders[0]} is the surest to finish"
    else:
        start = "Rows that finish less often are left out"
    worst = min(ranking.left_out, key=lambda label: ranking.left_out[label])
    chance = ranking.left_out[worst]
    if chance:
        return f"{start}: {worst} finishes in {units.runs(chance)}."
    return f"{start}: {worst} does not finish."
