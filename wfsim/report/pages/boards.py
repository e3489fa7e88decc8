"""A relaunch as a board of cards: one for each agent, or for each stage of a large run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from wfsim.model import client
from wfsim.model.workflow import Notice
from wfsim.relaunching.relaunch import MOST_AGENTS, Explorer, explore
from wfsim.relaunching.results import AgentOutcome, Reason, Relaunch
from wfsim.report import relaunch as words
from wfsim.report.blocks import Tile

_MOST_CARDS = 24
_MOST_NAMED = 40


@dataclass(frozen=True)
class Share:
    """What becomes of those of a card's agents that fare alike."""

    outcome: str
    """`replayed` or `ran`."""
    what: str
    why: str
    is_paid_twice: bool


@dataclass(frozen=True)
class Card:
    """One agent, or one stage."""

    title: str
    fates: tuple[Share, ...]
    kind: str
    """Its CSS class: `cause` if the incident struck here, or else `ran` or `replayed`."""
    target: int | None
    """What a click chooses: a place in `Explorer.targets`."""


@dataclass(frozen=True)
class Board:
    """One relaunch as cards, between its headline and its sentence on paying twice."""

    sentence: str
    paid_twice: str
    cards: tuple[Card, ...]
    is_folded: bool
    """Whether a card stands for a stage."""
    paid_twice_ids: tuple[str, ...]
    """The first of the agents that are paid for twice, where neither the cards nor the sentence name them."""
    more_paid_twice: int


@dataclass(frozen=True)
class Case:
    """All that the page says of one relaunch. It is replaced as a whole, so that no part can be stale."""

    board: Board
    tiles: tuple[Tile, ...]
    warnings: tuple[Notice, ...]


@dataclass(frozen=True)
class ExplorerView:
    """The case that the user asked about, and those that a click can bring up."""

    asked: Case
    explorer: Explorer | None
    clients: list[str]
    other_clients: list[str]
    cases: dict[Case, list[str]]
    """Each distinct case, with the choices that lead to it: `asked-3`, `fail-0-3`. The client comes last."""


def explorer_view(asked: Relaunch) -> ExplorerView:
    """Play every incident on offer, and return their cases."""
    clients = [rules.label for rules in client.GENERATIONS]
    others = [words.other_client(other) for other in asked.other_clients]
    explorer = explore(asked)
    if explorer is None:
        return ExplorerView(
            asked=_case(asked, ()), explorer=None, clients=clients, other_clients=others, cases={}
        )

    targets = explorer.targets
    cases = defaultdict(list)
    for choice in explorer.choices:
        name = choice.action
        if choice.target is not None:
            name += f"-{targets.index(choice.target)}"
        for generation, relaunch in enumerate(choice.relaunches):
            is_asked = choice.target is None and generation == explorer.generation
            case = _case(asked if is_asked else relaunch, targets)
            cases[case].append(f"{name}-{generation}")
    return ExplorerView(
        asked=_case(asked, targets), explorer=explorer, clients=clients, other_clients=others, cases=cases
    )


def _case(relaunch: Relaunch, targets: Sequence[str]) -> Case:
    return Case(board=board(relaunch, targets), tiles=words.tiles(relaunch), warnings=relaunch.warnings)


def board(relaunch: Relaunch, targets: Sequence[str] = ()) -> Board:
    """Return a relaunch's board. A card can be clicked if it holds one of the `targets`."""
    is_folded = len(relaunch.agents) > MOST_AGENTS
    by_title: dict[str, list[AgentOutcome]] = defaultdict(list)
    for agent in words.in_steady_order(relaunch):
        title = agent.stage if is_folded else agent.id
        by_title[title].append(agent)
    cards = [
        Card(title=title, fates=_fates(agents), kind=_kind(agents), target=_target(agents, targets))
        for title, agents in _with_cheapest_folded(by_title).items()
    ]
    paid_twice = words.ids_paid_twice(relaunch)
    unnamed = paid_twice if is_folded and len(paid_twice) > words.MOST_NAMED else []
    return Board(
        sentence=words.headline(relaunch),
        paid_twice=words.paid_twice(relaunch),
        cards=tuple(cards),
        is_folded=is_folded,
        paid_twice_ids=tuple(unnamed[:_MOST_NAMED]),
        more_paid_twice=len(unnamed[_MOST_NAMED:]),
    )


def _with_cheapest_folded(by_title: dict[str, list[AgentOutcome]]) -> dict[str, list[AgentOutcome]]:
    """Return the cards' agents, with the cheapest cards as one where there are too many to read."""
    if len(by_title) <= _MOST_CARDS:
        return by_title
    dearest_first = sorted(by_title, key=lambda title: -sum(agent.usd for agent in by_title[title]))
    rest = dearest_first[_MOST_CARDS - 1 :]
    folded = dict(by_title)
    rest_agents = []
    for title in rest:
        rest_agents += folded.pop(title)
    folded[f"{len(rest):,} more stages"] = rest_agents
    return folded


def _kind(agents: list[AgentOutcome]) -> str:
    """Return the CSS class of these agents' card."""
    if any(agent.first == "failed" or agent.why is Reason.EDITED for agent in agents):
        return "cause"
    if all(agent.is_replayed for agent in agents):
        return "replayed"
    return "ran"


def _target(agents: list[AgentOutcome], targets: Sequence[str]) -> int | None:
    """Return the place in `targets` of the first of these agents that is on offer."""
    for agent in agents:
        if agent.id in targets:
            return targets.index(agent.id)
    return None


def _fates(agents: list[AgentOutcome]) -> tuple[Share, ...]:
    """Return a line for each way in which a card's agents fare."""
    groups: dict[object, list[AgentOutcome]] = defaultdict(list)
    for agent in agents:
        groups[words.outcome_word(agent), agent.why, agent.cause].append(agent)
    fates = []
    for alike in groups.values():
        verb = words.outcome_word(alike[0], plural=len(alike) > 1)
        what = f"{verb}, {words.cost_of(alike)}"
        if len(agents) > 1:
            what = f"{len(alike):,} {what}"
        is_paid_twice = any(agent.paid_twice_usd for agent in alike)
        fates.append(
            Share(outcome=alike[0].outcome, what=what, why=alike[0].reason, is_paid_twice=is_paid_twice)
        )
    return tuple(fates)
