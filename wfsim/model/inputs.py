"""The numbers that a forecast rests on, each with where it came from.

Several sources may speak of one number. A prompt hints at the length of a list, earlier runs have seen it, and the
user sets it. The strongest of them decides.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from wfsim.model.quantity import Quantity, Unit

DEFAULT_DECAY = 0.5
"""In a loop that runs until it finds nothing new: each round's yield beside that of the round before."""
_FAR_SHORTER = 3
"""A job that only history makes this many times shorter than it was taken to be is open-ended."""


class Source(StrEnum):
    """Where a number came from, the weakest first."""

    GUESS = "guess"
    """What is usual in public runs."""
    INFERRED = "inferred"
    """A guess at an arg that was not given."""
    PROMPT = "prompt"
    """Words in a prompt, which may have been misread."""
    SCRIPT = "script"
    """A script's code or schema. As a rule that only bounds a length, so real runs know better."""
    EXPECTED = "expected"
    """A model's estimate, such as a script's `meta.expect`. It bounds nothing."""
    SCENARIO = "scenario"
    """A scenario's file, which holds its author's guesses."""
    HISTORY = "history"
    PILOT = "pilot"
    THIS_RUN = "this run"
    FILES = "files"
    """A count of real files."""
    YOURS = "yours"
    """`--set` or `--args`."""
    FIT = "fit"
    """The size that `wfsim fit` was asked to find."""

    def outranks(self, other: Source) -> bool:
        """Return whether this source is the stronger."""
        ranking = list(Source)
        return ranking.index(self) > ranking.index(other)


@dataclass(frozen=True)
class Assumption:
    """A line of a report that says what a forecast rests on: an input, a setting, a role, or a real run."""

    key: str
    """As `--set` takes it, where it can be set."""
    value: str
    source: str
    """That of an input, or `default`, `role`, or the file or variable that it came from."""


@dataclass(frozen=True)
class Hint:
    """What a number was taken from that may be far out, and so never refuses a launch: words, or an estimate."""

    words: str | None
    """Those of a prompt. None for a number that is expected."""
    otherwise: Quantity
    """What would be assumed without it."""


@dataclass(frozen=True)
class Input:
    """A length, a count, a chance or another number of a workflow, and the evidence for it."""

    key: str
    """As `--set` takes it."""
    quantity: Quantity
    source: Source
    basis: str = ""
    """What real runs showed, such as `12 from 3 agents`."""
    hint: Hint | None = None
    is_named: bool = True
    """False for a number that a scenario writes in place, and that only its path reaches: `verify.keep`."""

    # What bounds a list.
    most: int | None = None
    """The most entries that the script can get or use."""
    is_open_ended: bool = False
    """It counts things that exist, such as "every file that ...", and nothing says how many there are.

    Its quantity is then only a placeholder. Findings and a planner's tasks are not open-ended, since real runs
    show how many an agent returns, and nor is a list that something bounds.
    """
    is_cut: bool = False
    """It was given as longer than wfsim can simulate, so the forecast is that of a part."""
    globs: tuple[str, ...] = ()
    """For a list of files: those that the prompt names, as globs from the working folder."""
    is_subset: bool = False
    """The prompt asks for only some of the files that `globs` match, such as those that import something."""

    # Where a list comes from and where it goes, which is how a real run shows its length.
    stage: str | None = None
    """The stage whose agents return it."""
    name: str = ""
    """Its field in their answers."""
    is_per_item: bool = False
    """The quantity is for each item of an agent that has several."""
    consumers: tuple[str, ...] = ()
    """The stages of a script whose agents get its entries as their items."""
    follower: str | None = None
    """A stage whose number of agents tells its length: it starts `agents_per_item` for each entry."""
    agents_per_item: float = 1.0

    @property
    def is_length(self) -> bool:
        """Whether it is the length of a list, or a count."""
        return self.quantity.unit in (Unit.COUNT, Unit.NUMBER)

    @property
    def is_per_agent(self) -> bool:
        """Whether it is a mean for each of several agents or entries, and not the size of the whole job."""
        return self.quantity.unit is not Unit.COUNT

    @property
    def rests_on_hint(self) -> bool:
        """Whether prose or an estimate decides it, in whole or as the start that history has moved it from."""
        return self.hint is not None and self.source in (Source.PROMPT, Source.EXPECTED, Source.HISTORY)

    @property
    def unexpected(self) -> Quantity:
        """Its quantity as it would be had nothing been expected of it."""
        return self.hint.otherwise if self.hint and self.source is Source.EXPECTED else self.quantity

    @property
    def assumption(self) -> Assumption:
        """It as a report states it."""
        value = f"{self.quantity} ({self.basis})" if self.basis else str(self.quantity)
        if self.quantity.files:
            return Assumption(self.key, value, self.quantity.files.source)
        source = Source.YOURS if self.source is Source.SCENARIO else self.source
        return Assumption(self.key, value, source.value)

    def gives_way_to(self, source: Source) -> bool:
        """Return whether a source may replace its quantity. Only the user changes one that the code has fixed."""
        is_fixed_by_code = self.source is Source.SCRIPT and self.quantity.is_exact
        strength = Source.YOURS if is_fixed_by_code else self.source
        return not strength.outranks(source)

    def with_quantity(self, quantity: Quantity, source: Source, basis: str = "") -> Self:
        """Return it with another quantity. That closes an open-ended list, but no estimate or earlier run does."""
        if source is Source.EXPECTED:
            hint = Hint(None, self.hint.otherwise if self.hint else self.quantity)
            return replace(self, quantity=quantity, source=source, basis=basis, hint=hint)
        is_job = not (self.is_per_agent or self.is_per_item)
        is_far_shorter = is_job and self.quantity.high > _FAR_SHORTER * quantity.high
        is_open_ended = source is Source.HISTORY and (self.is_open_ended or is_far_shorter)
        return replace(self, quantity=quantity, source=source, basis=basis, is_open_ended=is_open_ended)
