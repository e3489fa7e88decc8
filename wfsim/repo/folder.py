"""The folder that a workflow runs in: how many files a pattern matches there, and the tokens that reading them takes.

Files that `.gitignore` leaves out do not count.
Paths are matched as a shell does it: `fnmatch` matches each name, and `Globs` adds `**` and `{a,b}`.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from math import fsum, inf
from pathlib import Path
from typing import TYPE_CHECKING

from wfsim.model.errors import BadValueError
from wfsim.model.quantity import BYTES_PER_TOKEN, FileCount
from wfsim.repo.root import root_above

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MOST_ENTRIES = 500_000
"""The files and folders that a pattern of the user's may look through."""
MOST_ENTRIES_UNASKED = 50_000
"""The same for the patterns in a prompt, which a launch waits for."""

_LONGEST_PATTERN = 1000
_HEAD_BYTES = 4096

MOST_ALTERNATIVES = 200

_INNERMOST_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")

MOST_TOKENS_OF_A_FILE = 200_000
"""An agent searches a larger file, or reads a part of it."""

_SNIFFED_OVER_BYTES = 16_000
"""A smaller binary file counts as text, which matters less than opening every file would cost."""


class Folder:
    """Counts each pattern once, so that every variant of a workflow rests on the same files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._counts: dict[tuple[str, ...], FileCount] = {}

    def count(self, pattern: str) -> FileCount:
        """Return the files of a pattern that the user gave. Raises BadValueError if there are none."""
        return self._count((pattern,), MOST_ENTRIES)

    def look_for(self, patterns: Sequence[str]) -> FileCount | None:
        """Return the files that match any of the patterns, or None if a short search finds none."""
        try:
            return self._count(tuple(patterns), MOST_ENTRIES_UNASKED)
        except BadValueError:
            return None

    def tokens_of(self, path: str) -> float | None:
        """Return the least that reading a file takes, or None if there is no such file."""
        whole_path = str(self.path / path)
        if os.path.isfile(whole_path):  # noqa: PTH113 (Path's raises for a long name)
            return tokens_in(whole_path)
        return None

    def _count(self, patterns: tuple[str, ...], most_entries: int) -> FileCount:
        if patterns not in self._counts:
            self._counts[patterns] = count_files(patterns, self.path, most_entries)
        return self._counts[patterns]


def count_files(patterns: Sequence[str], cwd: Path, most_entries: int) -> FileCount:
    """Return the files that any of these globs, or folders' names, matches from `cwd`. Raises BadValueError.

    It gives up after looking at `most_entries` files and folders.
    """
    by_start: dict[Path, list[str]] = defaultdict(list)
    for pattern in patterns:
        if not pattern or len(pattern) > _LONGEST_PATTERN or "\0" in pattern:
            raise BadValueError("put a pattern after `glob:`, as in `glob:src/**/*.ts`.")
        start, rest = _split(pattern, cwd)
        by_start[start].append(rest)

    named = ", ".join(patterns)
    walk = _Walk(cwd.resolve(), most_entries)
    paths = {path for start, rests in by_start.items() for path in walk.files(start, rests)}
    if paths:
        tokens_each = fsum(map(tokens_in, paths)) / len(paths)
        return FileCount(named, len(paths), tokens_each, are_all_workflows=all(map(_is_workflow, paths)))
    cause = " that `.gitignore` lets through" if walk.has_ignored else ""
    raise BadValueError(
        f"`{named}` matches no file{cause}. Patterns start from the current folder, "
        "and `**/` reaches into subfolders. Correct it, or give a number."
    )


def _is_workflow(path: str) -> bool:
    """Return whether a file starts as a workflow script does."""
    if not path.endswith(".js"):
        return False
    try:
        with Path(path).open("rb") as file:
            return b"export const meta" in file.read(_HEAD_BYTES)
    except OSError:
        return False


def _split(pattern: str, cwd: Path) -> tuple[Path, str]:
    """Return the deepest folder that the pattern names outright, and the pattern from there.

    A folder that exists is never a wildcard, even if it is called `[id]`.
    """
    whole = Path(os.path.expanduser(pattern.replace("\\", "/")))  # noqa: PTH111 (Path's raises)
    start = cwd / whole.anchor
    parts = list(whole.relative_to(whole.anchor).parts)
    while parts and os.path.isdir(start / parts[0]):  # noqa: PTH112 (Path's raises for a long name)
        start /= parts.pop(0)
    return start.resolve(), "/".join(parts) or "**"


class _Walk:
    """A search for files. It follows no link to a folder, and stays out of those that git ignores."""

    def __init__(self, cwd: Path, most_entries: int) -> None:
        self.has_ignored = False
        self._cwd = cwd
        self._most_entries = most_entries
        self._entries = 0

    def files(self, start: Path, patterns: Sequence[str]) -> Iterator[str]:
        """Yield the path of each file below a folder that matches one of the patterns."""
        globs = Globs(patterns)
        start_path = start.as_posix().removesuffix("/") + "/"
        pending = [("", IgnoreRules.above(start, self._cwd))]
        while pending:
            folder, inherited = pending.pop()
            rules = inherited.entering(start / folder)
            for entry in self._listed(start_path + folder):
                name = folder + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if name.count("/") < globs.depth and not self._ignores(rules, f"{start_path}{name}/"):
                        pending.append((f"{name}/", rules))
                elif globs.match(name) and not self._ignores(rules, start_path + name):
                    is_file = os.path.isfile(entry.path)  # noqa: PTH113 (the entry's raises for a looping link)
                    if is_file:
                        yield entry.path

    def _listed(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as found:
                entries = [entry for entry in found if entry.name != ".git"]
        except OSError:
            return []
        self._entries += len(entries)
        if self._entries > self._most_entries:
            raise BadValueError(
                f"there are more than {self._most_entries:,} files to look through. "
                "Start the pattern with a folder, or give a number."
            )
        return entries

    def _ignores(self, rules: IgnoreRules, path: str) -> bool:
        is_ignored = rules.ignores(path)
        self.has_ignored |= is_ignored
        return is_ignored


class Globs:
    """Some patterns, any of which may match. Names that start with a dot are matched like any other."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [one.split("/") for pattern in patterns for one in _without_braces(pattern)]
        self.depth = max(inf if "**" in parts else len(parts) - 1 for parts in self._patterns)
        """How many folders down a match can lie."""

    def match(self, path: str) -> bool:
        """Whether a relative path, with `/` between its names, matches."""
        names = path.split("/")
        return any(_matches(parts, names) for parts in self._patterns)


def _matches(parts: list[str], names: list[str]) -> bool:
    if not fnmatchcase(names[-1], parts[-1]):  # this settles most files
        return False
    starts = {0}  # the places among the names at which the next part may begin
    for part in parts:
        if part == "**":
            starts = set(range(min(starts), len(names) + 1))
        else:
            starts = {place + 1 for place in starts if place < len(names) and fnmatchcase(names[place], part)}
        if not starts:
            return False
    return len(names) in starts


def _without_braces(pattern: str) -> list[str]:
    """Return the plain patterns that one with braces stands for. Raises BadValueError for too many."""
    plain: list[str] = []
    pending = [pattern]
    while pending:
        if len(plain) + len(pending) > MOST_ALTERNATIVES:
            raise BadValueError(
                f"the braces in `{pattern}` stand for more than {MOST_ALTERNATIVES} patterns."
            )
        current = pending.pop()
        braces = _INNERMOST_BRACES.search(current)
        if braces is None:
            plain.append(current)
            continue
        for choice in braces[1].split(","):
            pending.append(current[: braces.start()] + choice.strip() + current[braces.end() :])
    return plain


@dataclass(frozen=True)
class IgnoreRules:
    """The rules in force in one folder."""

    layers: tuple[tuple[str, GitIgnoreSpec], ...] = ()
    """Each file's rules, with the folder that they speak for. The deepest comes first, since it wins."""

    @classmethod
    def above(cls, folder: Path, cwd: Path) -> IgnoreRules:
        """Return the rules that a folder inherits from the repository around it or, with none, from `cwd`."""
        rules = cls()
        lineage = [folder, *folder.parents]
        root = root_above(folder) or cwd
        if root in lineage:
            rules = rules._with_file(root / ".git" / "info" / "exclude", root)
            for parent in reversed(lineage[1 : lineage.index(root) + 1]):
                rules = rules.entering(parent)
        return rules

    def entering(self, folder: Path) -> IgnoreRules:
        """Return these rules with the folder's own on top."""
        return self._with_file(folder / ".gitignore", folder)

    def ignores(self, path: str) -> bool:
        """Whether an absolute path is left out. A folder's path ends in a slash."""
        for folder, spec in self.layers:
            verdict = spec.check_file(path.removeprefix(folder)).include
            if verdict is not None:
                return verdict
        return False

    def _with_file(self, path: Path, folder: Path) -> IgnoreRules:
        try:
            if not path.is_file():  # reading a pipe would never end
                return self
            lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        except OSError:
            return self
        spec = _spec_of(filter(_is_readable, lines))
        prefix = folder.as_posix().removesuffix("/") + "/"
        return IgnoreRules(((prefix, spec), *self.layers))


def _spec_of(lines: Iterable[str]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec  # most workflows count no files, and should not wait for it

    return GitIgnoreSpec.from_lines(lines)


def _is_readable(line: str) -> bool:
    """Whether a line is a pattern, a comment or empty. Git passes over any other."""
    try:
        _spec_of([line])
    except (ValueError, re.error):
        return False
    return True


def tokens_in(path: str) -> float:
    """Return the least that reading a file takes: nothing for one that is binary or cannot be read."""
    try:
        size = os.stat(path).st_size  # noqa: PTH116 (a Path for each of many files is slow)
        if size > _SNIFFED_OVER_BYTES:
            with Path(path).open("rb") as file:
                if b"\0\0" in file.read(1024):  # UTF-16 text has single ones
                    return 0
    except OSError:
        return 0
    return min(size / BYTES_PER_TOKEN, MOST_TOKENS_OF_A_FILE)
