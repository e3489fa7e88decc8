"""Writes the commands that wfsim suggests so that they can be pasted into the user's shell."""

from __future__ import annotations

import os
import re
import shlex
import sys
from enum import Enum, auto

_PLAIN = re.compile(r"[\w.:/=+-]+%?")
_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/=+\\-]+%?")
_ACTS_IN_DOUBLE_QUOTES = re.compile(r'["“”„$`]|%.*%')
"""In cmd or in PowerShell."""
_POWERSHELL_QUOTE = re.compile("['\u2018-\u201b]")


class Shell(Enum):
    """A family of shells that quote alike."""

    SH = auto()
    CMD = auto()
    POWERSHELL = auto()


def users_shell() -> Shell:
    """Return the shell that started wfsim. On Windows, Git Bash and cmd each leave a variable."""
    if sys.platform != "win32" or "MSYSTEM" in os.environ:
        return Shell.SH
    if "PROMPT" in os.environ:
        return Shell.CMD
    return Shell.POWERSHELL


def quoted(word: str) -> str:
    """Return a word as it must be typed. On Windows, the form suits both cmd and PowerShell if one does."""
    shell = users_shell()
    if _PLAIN.fullmatch(word):
        return word
    if shell is Shell.SH:
        return shlex.quote(word)
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    if shell is Shell.POWERSHELL and _ACTS_IN_DOUBLE_QUOTES.search(word):
        return "'" + _POWERSHELL_QUOTE.sub(r"\g<0>\g<0>", word) + "'"
    if word.count("%") > 1:  # cmd reads a variable even between quotes
        return "^%".join(map(_in_double_quotes, word.split("%")))
    return _in_double_quotes(word)


def with_variable(name: str, value: int, command: str) -> str:
    """Return a line that runs a command with an environment variable set."""
    forms = {
        Shell.SH: f"{name}={value} {command}",
        Shell.CMD: f'set "{name}={value}" && {command}',
        Shell.POWERSHELL: f"$env:{name}={value}; {command}",
    }
    return forms[users_shell()]


def _in_double_quotes(text: str) -> str:
    """A Windows program halves the backslashes before a quote, and reads two quotes as one."""
    escaped = re.sub(r'(\\+)("|$)', r"\1\1\2", text).replace('"', '""')
    return f'"{escaped}"'
