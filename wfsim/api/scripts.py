"""Reads a script as a session of Claude Code would run it, with the workflows and agent types that it finds."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wfsim.api.sources import find_saved, read_source
from wfsim.claude.folders import repository_root
from wfsim.model import client
from wfsim.model.workflow import Notice, Session
from wfsim.notices import about_prices, about_source
from wfsim.repo.folder import Folder
from wfsim.script.reading import read_script
from wfsim.script.script import Script


@dataclass(frozen=True)
class _Surroundings:
    """Where a script is to run."""

    cwd: Path
    session: Session
    announced_types: Collection[str]

    @property
    def agent_types(self) -> set[str]:
        """Every name that an `agentType` is known to take here."""
        defined = self.session.settings.get("agent_types", ())
        return {*client.BUILT_IN_AGENT_TYPES, *defined, *self.announced_types}

    @property
    def is_git_repository(self) -> bool:
        """Whether an agent can have a worktree here."""
        return repository_root(self.cwd) is not None

    def saved_workflow(self, name: str) -> tuple[bytes, str] | None:
        """Return the content and the file of what `workflow(name)` runs, if it is here."""
        path = find_saved(name, self.cwd)
        return (read_source(path), str(path)) if path else None

    def script_file(self, written: str) -> tuple[bytes, str] | None:
        """Return the content and the file of what `workflow({scriptPath})` runs, if it is here."""
        path = self.cwd / os.path.expanduser(written)  # noqa: PTH111
        # Reading a pipe would never end.
        if not os.path.isfile(path):  # noqa: PTH113
            return None
        return read_source(path), str(path)


def read_launched_script(
    content: bytes,
    name: str,
    values: Mapping[str, Any] | None,
    *,
    args: Any,
    cwd: Path,
    session: Session,
    origin: str | None = None,
    infer_args: bool = True,
    announced_types: Collection[str] = (),
) -> Script:
    """Return the workflow that a script describes if it is launched in `cwd`. Raises InputError.

    Without `infer_args`, args of None mean that the launch has none. `announced_types` are the agent types
    that a running session has listed.

    The client refuses an unknown agent type, or a worktree outside git, at no cost. Unless a running session
    has said which types it has, such calls are priced all the same: the script may be meant for another
    folder, and must not look free.
    """
    place = _Surroundings(cwd, session, announced_types)
    script = read_script(
        content,
        name,
        origin or name,
        args=args,
        infer_args=infer_args,
        settings=session.settings,
        sources=session.sources,
        find_workflow=place.saved_workflow,
        find_script=place.script_file,
        agent_types=place.agent_types,
        is_git_repository=place.is_git_repository,
        is_place_sure=bool(announced_types),
        folder=Folder(cwd),
    )
    notices = [*_about_refusals(script, place), *_about_unread_types(script, place)]
    return script.with_instructions(session.instructions).with_notices(*notices).with_values(values or {})


def _about_refusals(script: Script, place: _Surroundings) -> list[Notice]:
    """Return a warning for each kind of call that is priced although the client would refuse it here."""
    if script.reading.outline.program.is_place_sure:
        return []
    notices = []
    types = dict.fromkeys(stage.options.agent_type for stage in script.stages)
    missing = [name for name in types if name and name not in place.agent_types]
    if missing:
        notices.append(about_source.unknown_agent_type(agent_types=missing))
    if not place.is_git_repository and any(stage.options.isolation == "worktree" for stage in script.stages):
        notices.append(about_source.no_repository())
    return notices


def _about_unread_types(script: Script, place: _Surroundings) -> list[Notice]:
    """Return a warning if a call leaves its model to an agent type that the session has, and no file defines."""
    read_types = {*client.BUILT_IN_AGENT_TYPES, *place.session.settings.get("agent_types", ())}
    types = dict.fromkeys(stage.options.agent_type for stage in script.stages if not stage.options.model)
    unread = [name for name in types if name and name in place.announced_types and name not in read_types]
    if not unread:
        return []
    return [about_prices.agent_types_with_no_file(agent_types=unread)]
