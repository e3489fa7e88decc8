"""Reads a file of JSON lines that the client may still be appending to."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import BinaryIO

from wfsim.model.errors import InputError
from wfsim.records.disk import plain_file_status, unreadable
from wfsim.records.json_files import MAX_CHARS, lines_of, parsed

_BUFFER_BYTES = 1 << 16
_TAIL_BYTES = 512


class ReplacedError(Exception):
    """What has been read of a file is no longer in it."""


class GrowingFile:
    """A file, and how much of it has been read. If it `may_grow`, a half-written last line waits for its end."""

    def __init__(self, path: str, *, may_grow: bool) -> None:
        self.path = path
        self.size_bytes = 0
        self.written_s = 0.0
        self.is_read = False
        """Whether all that it held at the last `has_grown` has been seen."""
        self._may_grow = may_grow
        self._status: os.stat_result | None = None
        """As of the last `has_grown`."""
        self._taken_bytes = 0
        self._tail = b""
        """The last bytes taken."""

    def has_grown(self) -> bool:
        """Return whether it has bytes that have not been seen. Raises InputError or ReplacedError."""
        before = self._status
        status = self._status = plain_file_status(self.path)
        self.size_bytes = status.st_size
        self.written_s = status.st_mtime
        if before and status.st_size <= before.st_size and _marks(status) != _marks(before):
            raise ReplacedError  # It has changed, and not by growing.
        if before and status.st_size != before.st_size:
            self.is_read = False
        return not self.is_read

    def new_lines(self) -> Iterator[str]:
        """Yield the lines that have been added. Raises InputError or ReplacedError."""
        try:
            with open(self.path, "rb", _BUFFER_BYTES) as file:  # noqa: PTH123
                is_plain = json.detect_encoding(file.read(4)) == "utf-8"
                if self._tail_in(file) != self._tail:
                    raise ReplacedError
                if not is_plain:
                    # The client writes plain UTF-8, so this is a copy, and will not grow.
                    self._taken_bytes = self.size_bytes
                    yield from lines_of(self.path)
                else:
                    yield from self._lines_in(file)
                if self._may_grow:
                    self._tail = self._tail_in(file)
        except OSError as error:
            raise InputError(unreadable(self.path, error)) from None
        self.is_read = True

    def _lines_in(self, file: BinaryIO) -> Iterator[str]:
        while raw := file.readline(MAX_CHARS):
            line = raw.decode(errors="replace")
            if line[-1] != "\n" and self._may_grow and len(raw) < MAX_CHARS and parsed(line) is None:
                return
            self._taken_bytes += len(raw)
            yield line

    def _tail_in(self, file: BinaryIO) -> bytes:
        """Return what the file now has in place of the last bytes taken, and stand after them."""
        start = file.seek(max(self._taken_bytes - _TAIL_BYTES, 0))
        return file.read(self._taken_bytes - start)


def _marks(status: os.stat_result) -> tuple[int, ...]:
    """Return what any change to a file changes, even that by a copy which keeps its time."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
