"""`wfsim plugin`, which only the Claude Code plugin calls."""

import json
import sys
from typing import Annotated

import typer

from wfsim.cli import seldom_collecting

PROTOCOL = "wfsim-plugin 2"
"""Raise it here and in claude-plugin/scripts/finding.py when the plugin can no longer use an older wfsim."""


def plugin(
    protocol: Annotated[
        bool, typer.Option("--protocol", help="Show which plugins this wfsim serves.")
    ] = False,
) -> None:
    """Answer the Claude Code plugin: a line of JSON for each line on stdin, until that is closed."""
    if protocol:
        print(PROTOCOL)
        return
    with seldom_collecting():
        from pydantic_core import to_jsonable_python

        from wfsim.plugin.answer import cause_of
        from wfsim.plugin.replies import Replier, read_request

        replier = Replier()
        for line in sys.stdin.buffer:
            request = read_request(line)
            try:
                reply = replier.reply_to(request)
            except Exception as error:  # the next request may fare better
                reply = {"error": cause_of(error)}
            print(json.dumps(to_jsonable_python(reply)), flush=True)
