"""A warning that goes with a result, and how grave it is. The words of each are in `wfsim.notices`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import field, replace
from enum import IntEnum
from functools import wraps
from typing import Any, NamedTuple, ParamSpec

import pydantic.dataclasses

NOTABLE_CHANCE = 0.02
SERIOUS_CHANCE = 0.1
"""From here on, what stops a run calls for a step."""

_Facts = ParamSpec("_Facts")


class Rank(IntEnum):
    """How grave a warning is, the gravest first."""

    MISTAKE = 0
    """The script's author can hardly have meant it."""
    LIKELY_STOP = 1
    WRONG_PRICE = 2
    """The dollars may be off by an amount that their range does not show."""
    POSSIBLE_STOP = 3
    OTHER = 4
    RARE_STOP = 5
    NOTE = 6
    """Good to know, and no risk. Only a full report shows it."""

    @staticmethod
    def of_stop(chance: float) -> Rank:
        """Return the rank of something that leaves work undone in this share of runs."""
        if chance >= SERIOUS_CHANCE:
            return Rank.LIKELY_STOP
        if chance >= NOTABLE_CHANCE:
            return Rank.POSSIBLE_STOP
        return Rank.RARE_STOP

    @staticmethod
    def of_delay(chance: float) -> Rank:
        """Return the rank of something that holds up this share of runs, and loses no finished work."""
        return max(Rank.of_stop(chance), Rank.POSSIBLE_STOP)


@pydantic.dataclasses.dataclass(frozen=True)
class Notice:
    """A warning: a stable code, its facts, and what they come to in words. JSON has the first three fields."""

    code: str
    message: str
    facts: dict[str, Any] = field(compare=False)
    """The figures and names that the message is made from."""
    brief: str = pydantic.Field(exclude=True, repr=False)
    """The start of the message, for a report of one screen and for the hook's line."""
    rank: Rank = pydantic.Field(exclude=True, repr=False)

    def about(self, place: str) -> Notice:
        """Return this warning as one about a part of a larger result, such as `the pilot`."""
        return replace(self, message=f"In {place}: {self.message}", brief=f"In {place}: {self.brief}")


class Wording(NamedTuple):
    """What a warning says, in the order in which it says it."""

    rank: Rank
    cause: str
    remedy: str = ""
    more: str = ""
    """What a short report leaves out: further figures, and advice that needs a flag, which the hook lacks."""


def notice(code: str) -> Callable[[Callable[_Facts, Wording]], Callable[_Facts, Notice]]:
    """Turn a function from facts to a Wording into one that returns a Notice with this code.

    The function takes its facts by keyword, and they become the Notice's `facts`. So mypy finds a missing one.
    """

    def decorate(word: Callable[_Facts, Wording]) -> Callable[_Facts, Notice]:
        @wraps(word)
        def make(*args: _Facts.args, **facts: _Facts.kwargs) -> Notice:
            wording = word(*args, **facts)
            brief = f"{wording.cause} {wording.remedy}".strip()
            message = f"{brief} {wording.more}".strip()
            return Notice(code, message, facts, brief, wording.rank)

        return make

    return decorate


def ranked(notices: Iterable[Notice]) -> list[Notice]:
    """Return warnings with the gravest first. Within a rank, one with a higher `chance` comes first."""
    return sorted(notices, key=lambda own: (own.rank, -own.facts.get("chance", 0)))
