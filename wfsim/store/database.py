"""The store's file, behind two calls that never fail for the state of the disk."""

from __future__ import annotations

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

from wfsim.model.notice import Notice
from wfsim.notices import about_history
from wfsim.store import schema

T = TypeVar("T")

_TROUBLE = (sqlite3.DatabaseError, OSError, UnicodeDecodeError)
_ATTEMPTS = 3
"""Damage and another process's renewal can each spoil one."""
_OWNER_ONLY = 0o600
_OWNER_ONLY_FOLDER = 0o700
_OTHERS = 0o077


def store_path() -> Path:
    """Return the store's file: in `WFSIM_DATA_DIR`, or else in the platform's folder for user data."""
    folder = os.environ.get("WFSIM_DATA_DIR")
    if not folder:
        from platformdirs import user_data_dir

        folder = user_data_dir("wfsim", appauthor=False)
    # `Path.expanduser` would raise for an unknown `~user`.
    return Path(os.path.expanduser(folder)).absolute() / "history.sqlite3"  # noqa: PTH111


class Database:
    """The store, for use in a `with` block. The file is not created until there is a write.

    A damaged file is set aside, and replaced by one with its readable rows. A file that cannot be read has no rows,
    and one that cannot be written keeps those that it has. `notices` then says what happened.
    """

    def __init__(self, wait_s: float = 10.0) -> None:
        """`wait_s` is how long to wait for another process's lock."""
        self.path = store_path()
        self.notices: list[Notice] = []
        self.is_saved = True
        """False once a read or a write has failed. Nothing is written after that."""
        self._is_readable = True
        self._wait_s = wait_s
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        """Of the file that was opened. A renewal puts another in its place."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def read(self, query: str, parameters: Sequence[Any] = ()) -> list[sqlite3.Row]:
        """Return the rows of a query."""
        if not self._is_readable or _inode_of(self.path) is None:
            return []
        rows = self._attempt(lambda connection: connection.execute(query, parameters).fetchall())
        self._is_readable = rows is not None  # A stuck lock must not be waited for at every query.
        return rows or []

    def write(self, change: Callable[[sqlite3.Connection], object]) -> None:
        """Make a change, wholly or not at all. It may be called again if the first try fails."""

        def in_transaction(connection: sqlite3.Connection) -> None:
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                # A later release may have migrated the file since it was opened.
                schema.version_of(connection)
                change(connection)

        if self.is_saved:
            self._attempt(in_transaction)

    def check(self) -> None:
        """Read the whole file, so that damage is found even where no query has looked yet."""

        def raise_if_damaged(connection: sqlite3.Connection) -> None:
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise schema.DamageError("the file is damaged")

        if _inode_of(self.path) is not None:
            self._attempt(raise_if_damaged)

    def shrink(self) -> None:
        """Give the space of deleted rows back."""
        self._attempt(lambda connection: connection.execute("VACUUM"))

    def _attempt(self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        """Do some work on the file. If it cannot be done, add a notice and return None."""
        try:
            for _ in range(_ATTEMPTS - 1):
                try:
                    return work(self._opened())
                except _TROUBLE as error:
                    if not (_is_damage(error) or self._is_replaced()):
                        raise
                self._renew()
            return work(self._opened())
        except _TROUBLE as error:
            if self.is_saved:
                self.notices.append(_not_saved(self.path, error))
            self.is_saved = False
            return None

    def _opened(self) -> sqlite3.Connection:
        # SQLite finds a journal by its name, so a replaced file would take its successor's for its own.
        if self._is_replaced():
            self._close()
        if self._connection is None:
            if _inode_of(self.path) is None:
                self._inode = None
                self._renew()
            self._inode = _inode_of(self.path)
            self._connection = _connect(self.path, self._wait_s)
            if not schema.version_of(self._connection):
                raise schema.DamageError("the file is empty")
            schema.migrate(self._connection)
        return self._connection

    def _close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _is_replaced(self) -> bool:
        return self._inode is not None and _inode_of(self.path) != self._inode

    def _renew(self) -> None:
        """Put a sound store in the place of a missing or a damaged one, unless another process has done so.

        It appears in one step, with all its tables. So no store is ever empty, unless it has been emptied.
        """
        from tempfile import TemporaryDirectory

        self._close()
        with closing(_connect(self.path.with_suffix(".lock"), self._wait_s)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            if _inode_of(self.path) != self._inode:
                return
            with TemporaryDirectory(dir=self.path.parent) as scratch:
                successor = Path(scratch, "successor")
                with closing(_connect(successor)) as target:
                    if self._inode is None:
                        schema.migrate(target)
                        Path(f"{self.path}-journal").unlink(missing_ok=True)  # It is a deleted store's.
                    else:
                        self.notices.append(_set_aside(self.path, Path(scratch), target))
                successor.replace(self.path)


def _connect(path: Path, wait_s: float = 0.0) -> sqlite3.Connection:
    """Return a connection to a file, which is the user's alone. SQLite gives its journal the same mode.

    It keeps SQLite's rollback journal. A write-ahead log works neither on a network drive nor on a read-only one.
    """
    path.parent.mkdir(mode=_OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
    # Never open a file that exists: closing it would drop the locks of this process's other connections.
    with suppress(FileExistsError):
        path.touch(mode=_OWNER_ONLY, exist_ok=False)
    mode = path.stat().st_mode
    if path.is_file() and mode & _OTHERS:
        with suppress(OSError):  # Some file systems have no modes.
            path.chmod(mode & ~_OTHERS)

    if wait_s:
        _check_locks(path)
    connection = sqlite3.connect(path, timeout=wait_s, isolation_level=None)
    connection.row_factory = sqlite3.Row
    connection.text_factory = lambda text: text.decode(errors="replace")
    connection.execute("PRAGMA secure_delete = ON")
    return connection


def _check_locks(path: Path) -> None:
    """Raise OSError if a file's folder has no locks, as on some network drives.

    SQLite reports that as a lock that another process holds, and waits. So it is tried on a file that nobody else has.
    """
    if not _is_busy(path):
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(dir=path.parent) as scratch:
        if _is_busy(Path(scratch, "unshared")):
            raise OSError("its file system has no locks")


def _is_busy(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path, timeout=0)) as connection:
            connection.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        return _code_of(error) == sqlite3.SQLITE_BUSY
    return False


def _is_damage(error: Exception) -> bool:
    # SQLite's message quotes a scrambled table's name, which Python then cannot decode.
    if isinstance(error, schema.DamageError | UnicodeDecodeError):
        return True
    return _code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _code_of(error: Exception) -> int:
    """Return SQLite's primary code for an error, or 0 if it is not SQLite's."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _inode_of(path: Path) -> int | None:
    """Return what tells a file from one that takes its name, or None if there is no file."""
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _not_saved(path: Path, error: Exception) -> Notice:
    if isinstance(error, schema.NewerStoreError):
        return about_history.store_newer(path=str(path))
    if _code_of(error) == sqlite3.SQLITE_BUSY:
        return about_history.store_busy(path=str(path))
    cause = getattr(error, "strerror", None) or str(error)
    return about_history.store_unwritable(path=str(path), reason=cause)


def _set_aside(damaged: Path, scratch: Path, successor: sqlite3.Connection) -> Notice:
    """Keep a copy of a damaged store, give its successor the rows that can be read, and say so."""
    if not damaged.stat().st_size:
        schema.migrate(successor)
        return about_history.store_emptied(path=str(damaged))

    copy = shutil.copyfile(damaged, scratch / "copy")
    with closing(_connect(copy)) as source:
        # SQLite then reads what it can of a file that is cut short.
        source.execute("PRAGMA writable_schema = ON")
        schema.migrate(successor, _stated_version(source))
        _copy_rows(source, successor)
    schema.migrate(successor)
    # A run may have lost its stages, so each is read again if Claude Code still has its files.
    runs = successor.execute("UPDATE runs SET stamp = ''").rowcount

    names = (Path(f"{damaged}.damaged-{number}") for number in count(1))
    aside = copy.rename(next(name for name in names if not name.exists()))
    with suppress(FileNotFoundError):  # SQLite would play it back into the successor.
        Path(f"{damaged}-journal").rename(f"{aside}-journal")
    return about_history.store_damaged(set_aside=str(aside), runs=runs)


def _stated_version(damaged: sqlite3.Connection) -> int:
    """Return a damaged store's version or, if that is lost, the latest. Raises NewerStoreError."""
    try:
        [application_id] = damaged.execute("PRAGMA application_id").fetchone()
        [version] = damaged.execute("PRAGMA user_version").fetchone()
    except sqlite3.DatabaseError:
        return schema.latest_version()
    if application_id != schema.APPLICATION_ID or version < 1:
        return schema.latest_version()
    if version > schema.latest_version():
        raise schema.NewerStoreError
    return int(version)


def _copy_rows(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    """Copy each table's rows from both of its ends, as far as the damage."""
    with target:
        target.execute("BEGIN")
        for [table] in target.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            columns = [column["name"] for column in target.execute(f"PRAGMA table_info({table})")]
            insert = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(columns))})"
            for order in ("ASC", "DESC"):
                query = f"SELECT {', '.join(columns)} FROM {table} ORDER BY rowid {order}"
                target.executemany(insert, _readable_rows(source, query))


def _readable_rows(source: sqlite3.Connection, query: str) -> Iterator[sqlite3.Row]:
    with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
        yield from source.execute(query)
