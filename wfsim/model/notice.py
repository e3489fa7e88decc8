"""A warning that goes with a result."""

from __future__ import annotations

import pydantic.dataclasses


@pydantic.dataclasses.dataclass(frozen=True)
class Notice:
    """A warning: a stable code, and a sentence with the cause and the remedy."""

    code: str
    message: str
    cause: str | None = pydantic.Field(default=None, exclude=True, repr=False)
    """The message without its remedy, where that is a flag which not every reader has. JSON leaves it out."""

    @staticmethod
    def with_flag_remedy(code: str, *, cause: str, remedy: str) -> Notice:
        """Return a warning whose remedy is of use only on the command line."""
        return Notice(code, f"{cause} {remedy}", cause)
