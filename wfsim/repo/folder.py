"""The folder that a workflow runs in: how many files a pattern matches there, and the tokens that reading them takes.

In a project, git says which files there are, so those that it ignores and those of other checkouts do not count.
Paths are matched as a shell does it: `fnmatch` matches each name, and `Globs` adds `**` and `{a,b}`.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from math import fsum, inf
from pathlib import Path

from wfsim.model.errors import BadValueError
from wfsim.model.quantity import BYTES_PER_TOKEN, FileCount
from wfsim.repo.root import is_repository_root, root_above

MOST_ENTRIES = 500_000
"""The files and folders that a pattern of the user's may look at. Of those that git lists, only matches count."""
MOST_ENTRIES_UNASKED = 50_000
"""The same for the patterns in a prompt, which a launch waits for."""

_LONGEST_PATTERN = 1000
_HEAD_BYTES = 4096
MOST_ALTERNATIVES = 200
_INNERMOST_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")

MOST_TOKENS_OF_A_FILE = 200_000
"""An agent searches a larger file, or reads a part of it."""

SNIFFED_OVER_BYTES = 16_000
"""A smaller binary file counts as text, which matters less than opening every file would cost."""
SNIFFED_BYTES = 1024


class Folder:
    """Counts each pattern once, so that every variant of a workflow rests on the same files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._counts: dict[tuple[str, ...], FileCount | None] = {}

    def count(self, pattern: str) -> FileCount:
        """Return the files of a pattern that the user gave. Raises BadValueError if there are none."""
        if files := self._count((pattern,), MOST_ENTRIES):
            return files
        raise BadValueError(self._why_none(pattern))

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

    def _count(self, patterns: tuple[str, ...], most_entries: int) -> FileCount | None:
        if patterns not in self._counts:
            self._counts[patterns] = self._search(patterns, most_entries)
        return self._counts[patterns]

    def _search(self, patterns: Sequence[str], most_entries: int) -> FileCount | None:
        """Return the files that any of these globs, or folders' names, matches, or None.

        Raises BadValueError for a bad pattern, and after looking at `most_entries` files and folders.
        """
        by_start: dict[Path, list[str]] = defaultdict(list)
        for pattern in patterns:
            if not pattern or len(pattern) > _LONGEST_PATTERN or "\0" in pattern:
                raise BadValueError("put a pattern after `glob:`, as in `glob:src/**/*.ts`.")
            start, rest = _split(pattern, self.path)
            by_start[start].append(rest)

        search = _Search(self.path.resolve(), most_entries)
        paths = {path for start, rests in by_start.items() for path in search.files(start, Globs(rests))}
        if not paths:
            return None
        return FileCount(
            pattern=", ".join(patterns),
            files=len(paths),
            tokens_each=fsum(map(tokens_in, paths)) / len(paths),
            are_all_workflows=all(map(_is_workflow, paths)),
            lacked_git=search.lacked_git,
        )

    def _why_none(self, pattern: str) -> str:
        """Return the error for a pattern that matches nothing. A short search without git tells if that is why."""
        start, rest = _split(pattern, self.path)
        with suppress(BadValueError):
            if any(_Search(self.path, MOST_ENTRIES_UNASKED, asks_git=False).files(start, Globs([rest]))):
                return (
                    f"`{pattern}` matches no file that `.gitignore` lets through in this checkout. "
                    "Give a number for files that git leaves out."
                )
        return (
            f"`{pattern}` matches no file. Patterns start from the current folder, "
            "and `**/` reaches into subfolders. Correct it, or give a number."
        )


def _is_workflow(path: str) -> bool:
    """Return whether a file starts as a workflow script does."""
    if not path.endswith(".js"):
        return False
    try:
        with Path(path).open("rb") as file:
            return starts_as_workflow(file.read(_HEAD_BYTES))
    except OSError:
        return False


def starts_as_workflow(content: bytes) -> bool:
    """Return whether some JavaScript starts as a workflow script does."""
    return b"export const meta" in content[:_HEAD_BYTES]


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


class _Search:
    """Goes down through folders until it is in a project, whose files git lists. It follows no link to a folder."""

    def __init__(self, cwd: Path, most_entries: int, asks_git: bool = True) -> None:
        self.lacked_git = False
        self._cwd = cwd
        self._most_entries = most_entries
        self._asks_git = asks_git
        self._entries = 0

    def files(self, start: Path, globs: Globs) -> Iterator[str]:
        """Yield the path of each matching file below a folder."""
        start_path = start.as_posix().removesuffix("/") + "/"
        for name in self._matching_names(start, globs):
            if os.path.isfile(start_path + name):  # noqa: PTH113 (a Path for each of many files is slow)
                yield start_path + name

    def _matching_names(self, start: Path, globs: Globs) -> Iterator[str]:
        pending = [("", _project_around(start, self._cwd))]
        while pending:
            folder, project = pending.pop()
            listed = self._from_git(start / folder, project)
            if listed is not None:
                matches = [folder + name for name in listed if globs.match(folder + name)]
                self._look_at(len(matches))
                yield from matches
                continue
            for entry in self._from_disk(start / folder):
                name = folder + entry.name
                if not entry.is_dir(follow_symlinks=False):
                    if globs.match(name):
                        yield name
                elif name.count("/") < globs.depth:
                    below = start / name
                    pending.append((f"{name}/", below if _is_project(below) else None))

    def _from_git(self, folder: Path, project: Path | None) -> list[str] | None:
        if project is None or not self._asks_git:
            return None
        from wfsim.repo.git import GitError, listed_files  # most workflows count no files

        try:
            return listed_files(folder, project)
        except (GitError, OSError):
            self.lacked_git = True
            return None

    def _from_disk(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as found:
                entries = [entry for entry in found if entry.name != ".git"]
        except OSError:
            return []
        self._look_at(len(entries))
        return entries

    def _look_at(self, entries: int) -> None:
        self._entries += entries
        if self._entries > self._most_entries:
            raise BadValueError(
                f"there are more than {self._most_entries:,} files to look through. "
                "Start the pattern with a folder, or give a number."
            )


def _is_project(folder: Path) -> bool:
    """Return whether a folder is a repository, or has ignore rules as the download of one does."""
    return is_repository_root(folder) or os.path.isfile(folder / ".gitignore")  # noqa: PTH113 (Path's raises)


def _project_around(folder: Path, cwd: Path) -> Path | None:
    """Return the repository that a folder is in. With none, ignore rules hold from `cwd` downwards."""
    from_cwd = [parent for parent in reversed(folder.parents) if parent.is_relative_to(cwd)]
    return root_above(folder) or next(filter(_is_project, [*from_cwd, folder]), None)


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


def tokens_in(path: str) -> float:
    """Return the least that reading a file takes: nothing for one that is binary or cannot be read."""
    head = b""
    try:
        size = os.stat(path).st_size  # noqa: PTH116 (a Path for each of many files is slow)
        if size > SNIFFED_OVER_BYTES:
            with Path(path).open("rb") as file:
                head = file.read(SNIFFED_BYTES)
    except OSError:
        return 0
    return tokens_of_size(size, head)


def tokens_of_size(size: int, head: bytes) -> float:
    """Return the tokens of a file that has so many bytes, and starts with these."""
    if b"\0\0" in head:  # UTF-16 text has single ones
        return 0
    return min(size / BYTES_PER_TOKEN, MOST_TOKENS_OF_A_FILE)
