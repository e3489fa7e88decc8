"""`wfsim plugin`, which only the Claude Code plugin calls."""

import json
import sys
from dataclasses import asdict
from typing import Annotated

import typer

from wfsim.cli import seldom_collecting

PROTOCOL = "wfsim-plugin 1"
"""Raise it here and in claude-plugin/scripts/finding.py when the plugin can no longer use an older wfsim."""


def plugin(
    protocol: Annotated[
        bool, typer.Option("--protocol", help="Show which plugins this wfsim serves.")
    ] = False,
) -> None:
    """Answer the Claude Code plugin. It reads a JSON request on stdin."""
    if protocol:
        print(PROTOCOL)
        return
    with seldom_collecting():
        from wfsim.plugin.replies import read_request, reply_to

        request = read_request(sys.stdin.buffer.read())
        print(json.dumps(asdict(reply_to(request))))
