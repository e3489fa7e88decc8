"""A relaunch as a board of cards: one for each agent, or for each stage of a large run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from markupsafe import Markup

from wfsim.model import units
from wfsim.model.notice import Notice
from wfsim.relaunching.relaunch import on_each_generation
from wfsim.relaunching.results import AgentOutcome, Incident, Reason, Relaunch
from wfsim.report import relaunch as words
from wfsim.report.blocks import Block, Section, Tile, caption
from wfsim.report.pages.drawing import Html, element

_MOST_AGENTS = 20
"""In a larger run, one agent stands for its stage."""
_MOST_STAGE_AGENTS = 1500
"""Stages times agents. Each stage on offer costs eight more relaunches of the whole run."""
_MOST_CARDS = 24
_MOST_NAMED = 40


class Case(NamedTuple):
    """All that the page says of one relaunch. It is replaced as a whole, so that no part can be stale."""

    headline: str
    tiles: tuple[Tile, ...]
    warnings: tuple[Notice, ...]
    board: Markup


@dataclass(frozen=True)
class Cases(Block):
    """The board that the user asked about, and the cases that a click can bring up."""

    asked: Relaunch
    board: Markup
    is_folded: bool
    targets: tuple[str, ...]
    """The ids of the agents that can be failed or edited."""
    choices: dict[Case, list[str]]
    """Each distinct case, with the choices that lead to it: `asked-3`, `fail-0-3`. The client comes last."""


def explorer(asked: Relaunch) -> Block:
    """Return a relaunch's board. Unless its first launch was real, play every other incident on offer too."""
    title = "What runs again, and why"
    other_clients = [caption(words.other_client(other)) for other in asked.other_clients]
    if asked.is_real:
        return Section(title, [board(asked), *other_clients])

    targets = _targets(asked.agents)
    played = {"asked": on_each_generation(asked, asked.incident)}
    played["asked"][asked.generation] = asked
    same_gap = Incident(after_s=asked.incident.after_s)
    for place, target in enumerate(targets):
        played[f"fail-{place}"] = on_each_generation(asked, replace(same_gap, fail=(target,)))
        played[f"edit-{place}"] = on_each_generation(asked, replace(same_gap, edit=(target,)))

    choices = defaultdict(list)
    for name, relaunches in played.items():
        for generation, relaunch in enumerate(relaunches):
            cards = board(relaunch, targets).markup
            case = Case(words.headline(relaunch), words.tiles(relaunch), relaunch.warnings, cards)
            choices[case].append(f"{name}-{generation}")
    cases = Cases(asked, board(asked, targets).markup, len(asked.agents) > _MOST_AGENTS, targets, choices)
    return Section(title, [cases, *other_clients], "explorer")


def _targets(agents: Sequence[AgentOutcome]) -> tuple[str, ...]:
    """Return the ids to offer: all in a small run, one of each stage in a large one, none in a huge one.

    A stage offers its middle agent in call order, since the first and last are the worst case and the best.
    """
    if len(agents) <= _MOST_AGENTS:
        return tuple(agent.id for agent in agents)
    ids_by_stage = defaultdict(list)
    for agent in agents:
        ids_by_stage[agent.stage].append(agent.id)
    stages = len(ids_by_stage)
    if stages > _MOST_AGENTS or stages * len(agents) > _MOST_STAGE_AGENTS:
        return ()
    return tuple(ids[len(ids) // 2] for ids in ids_by_stage.values())


def quiz(relaunch: Relaunch) -> Block:
    """Return a box to tick for each agent, which page.js marks."""
    labels = []
    for agent in sorted(relaunch.agents, key=lambda agent: agent.id.lower()):
        box = Markup('<input type="checkbox" value="{0.id}" data-outcome="{0.outcome}">').format(agent)
        labels.append(element("label", box, agent.id))
    return Html(element("fieldset", element("legend", "Which agents run on the relaunch?"), *labels))


def board(relaunch: Relaunch, targets: Sequence[str] = ()) -> Html:
    """Return a relaunch's cards, and who is paid for twice. A card can be clicked if it holds one of the `targets`."""
    is_folded = len(relaunch.agents) > _MOST_AGENTS
    by_title: dict[str, list[AgentOutcome]] = defaultdict(list)
    for agent in words.in_steady_order(relaunch):
        by_title[agent.stage if is_folded else agent.id].append(agent)
    cards = [_card(title, agents, targets) for title, agents in _with_cheapest_folded(by_title).items()]
    markup = element("div", *cards, class_="board folded" if is_folded else "board")
    markup += element("p", words.paid_twice(relaunch), class_="paid-twice")

    ids = words.ids_paid_twice(relaunch)
    if is_folded and len(ids) > words.MOST_NAMED:  # neither the cards nor that sentence name them
        named = ", ".join(ids[:_MOST_NAMED])
        if len(ids) > _MOST_NAMED:
            named += f" and {units.count(len(ids) - _MOST_NAMED)} more"
        markup += element("p", f"They are {named}.", class_="aside")
    return Html(markup)


def _with_cheapest_folded(by_title: dict[str, list[AgentOutcome]]) -> dict[str, list[AgentOutcome]]:
    """Return the cards' agents, with the cheapest cards as one where there are too many to read."""
    if len(by_title) <= _MOST_CARDS:
        return by_title
    dearest_first = sorted(by_title, key=lambda title: -sum(agent.usd for agent in by_title[title]))
    rest = dearest_first[_MOST_CARDS - 1 :]
    kept = {title: agents for title, agents in by_title.items() if title not in rest}
    return kept | {f"{len(rest):,} more stages": [agent for title in rest for agent in by_title[title]]}


def _card(title: str, agents: list[AgentOutcome], targets: Sequence[str]) -> Markup:
    """Return a card, with a line for each way in which its agents fare."""
    groups: dict[object, list[AgentOutcome]] = defaultdict(list)
    for agent in agents:
        groups[words.outcome_word(agent), agent.why, agent.cause].append(agent)
    parts = [element("b", title)]
    for alike in groups.values():
        what = f"{words.outcome_word(alike[0], plural=len(alike) > 1)}, {words.cost_of(alike)}"
        if len(agents) > 1:
            what = f"{len(alike):,} {what}"
        parts.append(element("span", what, class_=alike[0].outcome))
        if any(agent.paid_twice_usd for agent in alike):
            parts.append(element("em", "paid twice"))
        parts.append(element("small", alike[0].reason))

    kind = "agent ran"
    if any(agent.first == "failed" or agent.why is Reason.EDITED for agent in agents):
        kind = "agent cause"
    elif all(agent.is_replayed for agent in agents):
        kind = "agent replayed"
    for agent in agents:
        if agent.id in targets:
            return element("button", *parts, type="button", class_=kind, data_target=targets.index(agent.id))
    return element("div", *parts, class_=kind)
