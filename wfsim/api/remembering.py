"""Stores a session's runs as they end."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

from wfsim.store.catching_up import remember
from wfsim.store.database import Database


def remember_session(transcript: str | PathLike[str]) -> None:
    """Store every run of a session whole, given the `transcript_path` that a hook gets.

    That includes one that was stopped, and one that began or went on in another session.
    """
    with Database() as database:
        remember(database, Path(transcript).absolute().with_suffix(""))
