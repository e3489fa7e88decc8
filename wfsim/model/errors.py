"""What is wrong with a user's input, where it is, and what to do about it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Problem:
    message: str
    file: str | None = None
    line: int | None = None
    key: str | None = None
    written: str | None = None
    """The line as it stands."""
    corrected: str | None = None
    """The line as it should be, where that is clear."""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        lines = [": ".join(part for part in (place, self.key, self.message) if part)]
        if self.written:
            lines.append(f"    found:  {self.written}")
        if self.corrected:
            lines.append(f"    write:  {self.corrected}")
        return "\n".join(lines)


class InputError(Exception):
    """Bad input. Carries every problem that was found; the command line exits with 2."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__(*problems)
        self.problems = tuple(Problem(p) if isinstance(p, str) else p for p in problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class BadValueError(ValueError):
    """A wrong value, raised where its place is unknown. `fix` is a replacement for its line: (old, new)."""

    def __init__(self, message: str, fix: tuple[str, str] | None = None) -> None:
        super().__init__(message)
        self.fix = fix


def nearest(word: str, choices: Iterable[str], most: int = 1, cutoff: float = 0.6) -> list[str]:
    """The choices that `word` could be a slip for, the likeliest first."""
    by_case = {choice.casefold(): choice for choice in choices}
    return [by_case[match] for match in get_close_matches(word.casefold()[:80], by_case, most, cutoff)]


def unknown(what: str, word: str, choices: Iterable[str]) -> BadValueError:
    """The error for a name that is not among the choices, with the nearest one as its fix."""
    choices = list(choices)
    if close := nearest(word, choices):
        return BadValueError(f"unknown {what} `{word}`. Did you mean `{close[0]}`?", (word, close[0]))
    listed = ", ".join(choices[:24]) + (", ..." if len(choices) > 24 else "")
    return BadValueError(
        f"unknown {what} `{word}`. " + (f"Use one of: {listed}." if choices else "There is none.")
    )
