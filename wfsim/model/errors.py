"""What is wrong with a user's input, where it is, and what to do about it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches

MOST_PROBLEMS = 20
"""How many of a file's mistakes are reported at once."""
LONGEST_QUOTED_LINE = 200
_MOST_LISTED_CHOICES = 24
_MOST_COMPARED_CHARS = 80


@dataclass(frozen=True)
class Problem:
    """One mistake in a user's input, with as much as is known of its place."""

    message: str
    file: str | None = None
    line: int | None = None
    key: str | None = None
    written: str | None = None
    """The line as it stands."""
    corrected: str | None = None
    """The line as it should be, where that is clear."""
    cause: str | None = None
    """The message without its remedy, where that is a flag which not every reader has."""

    def with_flag_remedy(self, remedy: str) -> Problem:
        """Return this problem with a remedy that is of use only on the command line."""
        return replace(self, message=f"{self.message} {remedy}", cause=self.message)

    def __str__(self) -> str:
        place = self.file
        if self.file and self.line:
            place = f"{self.file}:{self.line}"
        parts = [part for part in (place, self.key, self.message) if part]
        lines = [": ".join(parts)]
        if self.written:
            lines.append(f"    found:  {self.written}")
        if self.corrected:
            lines.append(f"    write:  {self.corrected}")
        return "\n".join(lines)


class InputError(Exception):
    """Bad input. Carries every problem that was found; the command line exits with 2.

    A problem may be given as its message alone. `at` then names the file or the flag that it is about.
    """

    def __init__(self, *problems: Problem | str, at: str | None = None) -> None:
        self.problems = tuple(Problem(one, at) if isinstance(one, str) else one for one in problems)
        super().__init__(*self.problems)

    def __str__(self) -> str:
        return "\n".join(str(problem) for problem in self.problems)


class BadValueError(ValueError):
    """A wrong value, raised where its place is unknown. `fix` is a replacement for its line: (old, new)."""

    def __init__(self, message: str, fix: tuple[str, str] | None = None) -> None:
        super().__init__(message)
        self.fix = fix


def nearest(word: str, choices: Iterable[str], most: int = 1, cutoff: float = 0.6) -> list[str]:
    """Return the choices that `word` could be a slip for, the likeliest first."""
    by_lower_case = {choice.casefold(): choice for choice in choices}
    compared = word.casefold()[:_MOST_COMPARED_CHARS]
    matches = get_close_matches(compared, by_lower_case, n=most, cutoff=cutoff)
    return [by_lower_case[match] for match in matches]


def unknown(what: str, word: str, choices: Iterable[str]) -> BadValueError:
    """Return the error for a name that is not among the choices, with the nearest one as its fix."""
    choices = list(choices)
    complaint = f"unknown {what} `{word}`."
    if not choices:
        return BadValueError(f"{complaint} There is none.")
    if close := nearest(word, choices):
        return BadValueError(f"{complaint} Did you mean `{close[0]}`?", fix=(word, close[0]))
    shown = choices[:_MOST_LISTED_CHOICES]
    if len(shown) < len(choices):
        shown.append("...")
    return BadValueError(f"{complaint} Use one of: {', '.join(shown)}.")
