"""Looks at files and folders that may be closed, broken links or gone. One of those must not cost a whole bill."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

from wfsim.model.errors import InputError, Problem

AnyPath: TypeAlias = str | os.PathLike[str]


@contextmanager
def noting(unread: list[Problem]) -> Iterator[None]:
    """Add a file that cannot be read to a list, and go on."""
    try:
        yield
    except InputError as error:
        unread += error.problems


def unreadable(path: AnyPath, error: OSError) -> Problem:
    """Return the problem of a file or folder that the system would not open."""
    reason = error.strerror
    if isinstance(error, FileNotFoundError) and os.path.lexists(path):
        reason = "it is a link to nothing"
    return Problem(f"cannot read this: {reason}.", os.fspath(path))


def entries_in(folder: AnyPath, unread: list[Problem] | None = None) -> list[os.DirEntry[str]]:
    """Return what is in a folder, by name. If it is there and cannot be listed, it is added to `unread`."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError as error:
        if unread is not None and (isinstance(error, PermissionError) or os.path.lexists(folder)):
            unread.append(unreadable(folder, error))
        return []


def names_in(folder: AnyPath) -> list[str]:
    """Return the names in a folder in order, which are none if it cannot be listed."""
    return [entry.name for entry in entries_in(folder)]


def is_folder(path: AnyPath) -> bool:
    """Return whether there is a folder here. `is_dir` alone raises behind a closed folder or a looping link."""
    if not isinstance(path, os.DirEntry):
        return os.path.isdir(path)  # noqa: PTH112
    try:
        return path.is_dir()  # A folder's entry knows it without another look at the disk.
    except OSError:
        return False


def is_file(path: AnyPath) -> bool:
    """Return whether there is a plain file here, without raising."""
    return os.path.isfile(path)  # noqa: PTH113


def plain_file_status(path: AnyPath) -> os.stat_result:
    """Return the status of a file that is about to be opened. Raises InputError."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        raise InputError(unreadable(path, error)) from None
    if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
        raise InputError(Problem("cannot read this: it is not a plain file.", os.fspath(path)))
    return status


def size_and_time(path: AnyPath) -> tuple[int, int]:
    """Return a file's bytes and the time of its last change in nanoseconds, or zeros if they cannot be told."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def size_bytes(path: AnyPath) -> int:
    """Return a file's size, or 0 if that cannot be told."""
    return size_and_time(path)[0]


def modified_s(path: AnyPath) -> float:
    """Return when a file last changed, or 0 if that cannot be told."""
    return size_and_time(path)[1] / 1e9
