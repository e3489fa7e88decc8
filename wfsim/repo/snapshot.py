"""A repository's files as git has them: at a commit, or as they would be if all the work in hand were committed.

Nothing is checked out and nothing is written. A file that has not changed is read from git on both sides, so line
endings, filters and ignored files cannot set two snapshots, or two machines, apart.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from math import fsum
from pathlib import Path
from typing import NamedTuple

from wfsim.model.errors import InputError
from wfsim.model.quantity import FileCount
from wfsim.repo import folder
from wfsim.repo.folder import Folder, Globs
from wfsim.repo.git import GitError, git_list, listed_files, run_git, uncommitted_files
from wfsim.repo.root import is_repository_root

_LINK_MODE = "120000"
_SUBMODULE_MODE = "160000"
_BLOBS_AT_ONCE = 200
"""Large files are read in turns, so that a repository need not fit in memory."""


class File(NamedTuple):
    """One file of a snapshot."""

    size: int
    blob: str | None
    """Git's name for its content, or None if that is only on the disk."""
    is_link: bool
    place: str
    """Its path, or that of the file to which a link has led."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Files, by their paths from the root, with `/` between the names."""

    root: Path
    files: dict[str, File]

    def read(self, path: str) -> bytes:
        """Return one file's content."""
        [content] = self.contents([path])
        return content

    def contents(self, paths: Sequence[str]) -> Iterator[bytes]:
        """Yield the content of each of these files."""
        blobs = _blobs(self.root, [blob for path in paths if (blob := self.files[path].blob)])
        for path in paths:
            if self.files[path].blob:
                yield next(blobs)
                continue
            try:
                if self.files[path].is_link:
                    yield os.fsencode((self.root / path).readlink())
                else:
                    yield (self.root / self.files[path].place).read_bytes()
            except OSError as error:
                raise InputError(f"cannot read this file ({error.strerror}).", at=path) from None

    def under(self, place: str) -> list[str]:
        """Return the file at a place, or those in the folder there and its subfolders. The root is the empty path."""
        start = f"{place}/" if place else ""
        return [path for path in self.files if path.startswith(start) or path == place]


def working_snapshot(root: Path) -> Snapshot:
    """Return what `git add --all` would commit, less the user's own settings. Raises GitError and InputError.

    Outside a repository it is all that no `.gitignore` leaves out.
    """
    if is_repository_root(root):
        staged = [line.split("\t", 1) for line in git_list(root, "ls-files", "-z", "--stage")]
        files = _with_sizes(root, [(path, *entry.split()[:2]) for entry, path in staged])
        in_hand = uncommitted_files(root)
    else:
        files = {}
        in_hand = listed_files(root, root)
    for path in in_hand:
        is_personal = files.pop(path, None) is None and posixpath.basename(path) == "settings.local.json"
        on_disk = root / path
        if (on_disk.is_symlink() or on_disk.is_file()) and not is_personal:
            files[path] = File(on_disk.lstat().st_size, None, on_disk.is_symlink(), path)
    return _with_links_followed(Snapshot(root, files))


def commit_snapshot(root: Path, commit: str) -> Snapshot:
    """Return the files of a commit. Raises GitError and InputError."""
    entries = []
    for line in git_list(root, "ls-tree", "-z", "-r", commit):
        entry, path = line.split("\t", 1)
        mode, _, blob = entry.split()
        entries.append((path, mode, blob))
    return _with_links_followed(Snapshot(root, _with_sizes(root, entries)))


def branch_point(root: Path, ref: str) -> str:
    """Return the commit at which HEAD left a ref, so that the ref's later changes are not laid to HEAD.

    A shallow clone may not have that commit, and gets the ref's own. Raises InputError.
    """
    if not is_repository_root(root):
        raise InputError("this folder is in no git repository, so it has no base.", at="--base")
    try:
        commit = _line(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except GitError:
        remedy = "Name a branch, a tag or a commit that has been fetched, such as `origin/main`."
        if _line(root, "rev-parse", "--is-shallow-repository") == "true":
            remedy = "It is shallow: fetch that ref, or check out with `fetch-depth: 0`."
        raise InputError(f"this clone has no commit `{ref}`. {remedy}", at="--base") from None
    try:
        return _line(root, "merge-base", commit, "HEAD")
    except GitError:
        return commit


def _with_sizes(root: Path, entries: Iterable[Sequence[str]]) -> dict[str, File]:
    """Return the files among entries of a path, a mode and a blob. A submodule's files are not this repository's."""
    own = [(path, mode, blob) for path, mode, blob in entries if mode != _SUBMODULE_MODE]
    asked = "".join(f"{blob}\n" for _, _, blob in own).encode()
    sizes = run_git(root, "cat-file", "--batch-check=%(objectsize)", stdin=asked).splitlines()
    files = {}
    for (path, mode, blob), size in zip(own, sizes, strict=True):
        if not size.isdigit():
            message = "this clone lacks the file's content. Clone with no `--filter` and no sparse checkout."
            raise InputError(message, at=path)
        files[path] = File(int(size), blob, mode == _LINK_MODE, path)
    return files


def _with_links_followed(snapshot: Snapshot) -> Snapshot:
    """Return a snapshot with each link replaced by what it leads to, if that is in the repository.

    As on a disk, no pattern goes through a link to a folder, but Claude Code does for its own files.
    """
    plain = Snapshot(snapshot.root, {path: file for path, file in snapshot.files.items() if not file.is_link})
    links = [path for path, file in snapshot.files.items() if file.is_link]
    files = dict(plain.files)
    for link, written in zip(links, snapshot.contents(links), strict=True):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(link), os.fsdecode(written)))
        if target in plain.files:
            files[link] = plain.files[target]
        elif ".claude" in link.split("/"):
            files |= {link + path.removeprefix(target): plain.files[path] for path in plain.under(target)}
    return Snapshot(snapshot.root, dict(sorted(files.items())))


class SnapshotFolder(Folder):
    """A folder of a snapshot, which counts and measures files there, and not on the disk."""

    def __init__(self, snapshot: Snapshot, place: str) -> None:
        super().__init__(snapshot.root / place)
        self._snapshot = snapshot
        self._place = place
        self._measures: dict[str, float | None] = {}

    def tokens_of(self, path: str) -> float | None:
        """Return the least that reading a file takes, or None if there is no such file."""
        whole_path = self.path_of(path)
        self._measures[path] = self._tokens([whole_path]) if whole_path in self._snapshot.files else None
        return self._measures[path]

    def agrees_with(self, other: SnapshotFolder) -> bool:
        """Return whether another folder has the same answer to all that this one has been asked."""
        return (
            self._place == other._place
            and all(other.look_for(patterns) == count for patterns, count in self._counts.items())
            and all(other.tokens_of(path) == tokens for path, tokens in self._measures.items())
        )

    def path_of(self, written: str) -> str:
        """Return the path from the root of one that starts here."""
        path = posixpath.normpath(posixpath.join(self._place, written.replace("\\", "/")))
        return "" if path == "." else path

    def _search(self, patterns: Sequence[str], most_entries: int) -> FileCount | None:
        """Return the files that any of these globs matches, or None. All are listed already, so no limit applies."""
        paths = sorted({path for pattern in patterns for path in self._matching(pattern)})
        if not paths:
            return None
        are_scripts = all(path.endswith(".js") for path in paths)
        are_workflows = are_scripts and all(map(folder.starts_as_workflow, self._snapshot.contents(paths)))
        return FileCount(", ".join(patterns), len(paths), self._tokens(paths) / len(paths), are_workflows)

    def _why_none(self, pattern: str) -> str:
        start = f"`{self._place}`" if self._place else "the repository's root"
        return (
            f"`{pattern}` matches no file of the repository. Patterns start from {start}, "
            "and `**/` reaches into subfolders. Correct it, or give a number."
        )

    def _matching(self, pattern: str) -> list[str]:
        """Return the files of a pattern. A folder that exists is never a wildcard, even if it is called `[id]`."""
        start = ""
        parts = self.path_of(pattern).split("/")
        paths = list(self._snapshot.files)
        while parts and (inside := [path for path in paths if path.startswith(f"{start}{parts[0]}/")]):
            start += f"{parts.pop(0)}/"
            paths = inside
        globs = Globs(["/".join(parts) or "**"])
        return [path for path in paths if globs.match(path.removeprefix(start))]

    def _tokens(self, paths: Sequence[str]) -> float:
        sizes = {path: self._snapshot.files[path].size for path in paths}
        large = [path for path in paths if sizes[path] > folder.SNIFFED_OVER_BYTES]
        heads = {
            path: content[: folder.SNIFFED_BYTES]
            for path, content in zip(large, self._snapshot.contents(large), strict=True)
        }
        return fsum(folder.tokens_of_size(size, heads.get(path, b"")) for path, size in sizes.items())


def _blobs(root: Path, blobs: Sequence[str]) -> Iterator[bytes]:
    """Yield the content of each blob."""
    for start in range(0, len(blobs), _BLOBS_AT_ONCE):
        asked = "".join(f"{blob}\n" for blob in blobs[start : start + _BLOBS_AT_ONCE]).encode()
        printed = BytesIO(run_git(root, "cat-file", "--batch=%(objectsize)", stdin=asked))
        while size := printed.readline():
            yield printed.read(int(size))
            printed.readline()


def _line(root: Path, *arguments: str) -> str:
    return run_git(root, *arguments).decode().strip()
