"""QuickJS, which has no files, network or environment, with limits on its time and memory."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import Any

from wfsim.script.syntax.parse import not_installed

MAX_CPU_S = 1.5
"""Only a runaway script is meant to reach this. Nothing else may depend on the clock."""
MAX_MEMORY_BYTES = 160 * 2**20
MAX_STACK_BYTES = 2**19

_BALLAST_BYTES = 40 * 2**20
_HALF_A_SURROGATE_PAIR = re.compile(r"\\ud[89a-f][0-9a-f]{2}")


def new_context() -> Any:
    """Return a context that shares nothing with any other. Only the thread that made it may use or free it."""
    context = _quickjs().Context()
    context.set_memory_limit(MAX_MEMORY_BYTES + _BALLAST_BYTES)
    context.set_max_stack_size(MAX_STACK_BYTES)
    context.set_time_limit(MAX_CPU_S)
    return context


def ballast(context: Any) -> Any:
    """Return an object that keeps QuickJS from collecting garbage early, for as long as it is held.

    QuickJS collects whenever its heap has grown by half, which takes a tenth of an execution that starts with an
    empty one. The buffer is never touched, so it takes no real memory.
    """
    return context.eval(f"new ArrayBuffer({_BALLAST_BYTES})")


@lru_cache(maxsize=16)
def compiled(code: str) -> bytes:
    """Return the bytecode of some JavaScript, which any context can evaluate."""
    return bytes(new_context().compile(code))


def js_error() -> type[Exception]:
    """Return the class of what JavaScript throws into Python."""
    error_class: type[Exception] = _quickjs().JSException
    return error_class


def reason_and_lines(error: BaseException) -> tuple[str, list[int]]:
    """Return an error's message without its stack trace, and the lines in that trace, innermost first."""
    lines = [int(line) for line in re.findall(r"<input>:(\d+)", str(error))]
    return str(error).partition("\n")[0], lines


def from_json(text: str) -> Any:
    """Return the value of JSON that JavaScript wrote.

    Half a surrogate pair, which slicing an emoji leaves, is replaced, since it could not be printed.
    """
    return json.loads(_HALF_A_SURROGATE_PAIR.sub(r"\\ufffd", text))


def _quickjs() -> Any:
    try:
        import quickjs  # type: ignore[import-untyped, unused-ignore]
    except ImportError:
        raise not_installed("quickjs-ng") from None
    return quickjs
