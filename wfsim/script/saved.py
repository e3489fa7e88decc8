"""Where Claude Code keeps a user's files, and which saved workflow a name means."""

from __future__ import annotations

import os
import re
from pathlib import Path

_HEAD_BYTES = 65_536
_TOKEN = re.compile(r"""//[^\n]*|/\*.*?(?:\*/|\Z)|(['"`])(?:\\.|(?!\1).)*\1?|\w+|\S""", re.DOTALL)


def user_folder() -> Path:
    return Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"))  # noqa: PTH111


def project_folders(cwd: Path) -> list[Path]:
    """Each `.claude` from `cwd` up to the root of its repository, the nearest first. The home's is the user's."""
    folders, home = [], Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111
    start = Path(os.path.realpath(cwd))
    for folder in (start, *start.parents):
        if folder == home:
            break
        folders.append(folder / ".claude")
        if os.path.exists(folder / ".git"):  # noqa: PTH110 (Path.exists raises where a folder is closed)
            break
    return folders


def find_saved(name: str, cwd: Path) -> Path | None:
    """The script that `/name` launches: the project's nearest, else the user's.

    Claude Code goes by `meta.name`. A file's own name serves where no script has that one.
    """
    name = name.removeprefix("/")
    folders = [*project_folders(cwd), user_folder()]
    scripts = [path for folder in folders for path in sorted(folder.glob("workflows/*.js")) if path.is_file()]
    by_meta = (path for path in scripts if _meta_name(path) == name)
    by_file = (path for path in scripts if name in (path.stem, path.name))
    return next(by_meta, None) or next(by_file, None)


def _meta_name(path: Path) -> str | None:
    """`meta` is the first statement and holds only literals, so its name can be read without running it."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return None
    tokens = [found[0] for found in _TOKEN.finditer(head) if not found[0].startswith(("//", "/*"))]
    depth = 0
    for token, colon, value in zip(tokens, tokens[1:], tokens[2:], strict=False):
        depth += (token == "{") - (token == "}")
        if depth == 1 and colon == ":" and token.strip("'\"") == "name":
            return value[1:-1]
        if token == "}" and not depth:
            break
    return None
