"""What is known of the size of a script's job, and which parts of it have no price."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from wfsim.model.quantity import Quantity

DEFAULT_DECAY = 0.5
"""In a loop that runs until it finds nothing new: each round's yield beside that of the round before."""


@dataclass(frozen=True)
class Hint:
    """Words of a prompt from which a length was read. They may have been misread, so they never refuse a launch."""

    words: str
    otherwise: Quantity
    """The length that would be assumed without them."""


@dataclass(frozen=True)
class Size:
    """A list or a count that decides how much work a script starts, and the evidence for it."""

    key: str
    """As `--set` takes it."""
    quantity: Quantity
    source: str
    """`yours` (--set or args), `script` (its code or schema), `prompt` (its prose), `guess` (a default from real
    runs), `inferred` (an arg that was not given), or whatever evidence has replaced one of the last three."""
    is_open_ended: bool = False
    """It counts things that exist, such as "every file that ...", and nothing says how many there are.

    Its quantity is then only a placeholder. Findings and a planner's tasks are not open-ended, since real runs
    show how many an agent returns, and nor is a list that something bounds.
    """
    stage: str | None = None
    """The stage whose agents return it. None for an arg."""
    is_per_agent: bool = False
    """The quantity is a mean for each of several agents or entries, and not the size of the whole job."""
    consumers: tuple[str, ...] = ()
    """The stages whose agents get its entries as their items."""
    most: int | None = None
    """The most entries that the script can get or use."""
    is_cut: bool = False
    """It was given as longer than wfsim can simulate, so the forecast is that of a part."""
    globs: tuple[str, ...] = ()
    """For a list of files: those that the prompt names, as globs from the working folder."""
    is_subset: bool = False
    """The prompt asks for only some of the files that `globs` match, such as those that import something."""
    hint: Hint | None = None

    @property
    def rests_on_words(self) -> bool:
        """Whether prose decides the length, in whole or as the start that history has moved it from."""
        return self.hint is not None and self.source in ("prompt", "history")


class Cause(StrEnum):
    """Why a part of a script has no price."""

    UNREACHED = "unreached"
    """No execution came to it, although a real run may."""
    THROWS = "throws"
    """The script threw before it came there, which a made-up answer may have caused."""
    MISSING_WORKFLOW = "missing_workflow"
    """It calls a workflow that was not found."""
    UNTRIED = "untried"
    """The search ran out before it had found what leads to it, or whether a list in its answer starts agents."""
    NEEDS_ARGS = "needs_args"
    """No args were given, and it runs only with some that the forecast leaves out."""
    SWITCHED_OFF = "switched_off"
    """The args that were given, or the script's own constants, rule it out."""


@dataclass(frozen=True)
class Unpriced:
    """A call in a script whose agents are not in the forecast."""

    cause: Cause
    file: str
    line: int | None
    name: str | None = None
    """The start of the call's label, or the name of the missing workflow or of the untried field."""

    @property
    def may_run(self) -> bool:
        """Whether this very launch may start the agents, so that the forecast may be too low."""
        return self.cause not in (Cause.NEEDS_ARGS, Cause.SWITCHED_OFF)
