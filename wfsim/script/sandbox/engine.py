"""Executes a script once, and stops it if it runs away."""

from __future__ import annotations

import json
from concurrent.futures import Future
from functools import cache
from importlib.resources import files
from threading import Thread
from time import process_time, thread_time
from typing import Any

from wfsim.model.errors import InputError
from wfsim.script.sandbox import interpreter
from wfsim.script.sandbox.execution import Ending, Execution, Setup
from wfsim.script.sandbox.program import COLUMNS, FIRST_LINE, Program, as_function

MAX_PROMPT_CHARS = 100_000_000

_CALLS_PER_TIME_LIMIT = 200
_PATIENCE_S = 0.5
"""How long past its limit a built-in that cannot be interrupted is waited for."""
_HOST_FILES = ("unknowns", "answers", "probes", "text", "carried", "client", "graph", "calls", "host")
_OUT_OF_TIME = "interrupted"
_OUT_OF_MEMORY = "out of memory"
_SIGNS_OF_NO_MEMORY = (_OUT_OF_MEMORY, "too long", "too large", "invalid string length")
_SIGNS_OF_NO_STACK = ("call stack", "stack overflow")


class RunawayError(InputError):
    """The script loops, allocates or recurses without end."""


def execute(program: Program, setup: Setup) -> Execution:
    """Return what a script does with this setup. Raises InputError, or RunawayError if it does not end.

    Each execution has a context of its own, so that nothing carries over from one to the next.
    """
    given = {key: value for key, value in vars(setup).items() if value is not None}
    setup_json = json.dumps(given).removesuffix("}") + "," + program.facts.removeprefix("{")
    try:
        record = _Recording(program, setup_json).record()
    except (interpreter.js_error(), MemoryError) as error:
        raise _escaped(program, error) from None
    execution = Execution.from_record(record, program.counted_sites)

    ending = execution.ending or Ending()
    if ending.message == "null":  # what QuickJS throws when there is no memory left for an error
        _refuse_runaway(program, _OUT_OF_MEMORY, None)
    if ending.error in ("InternalError", "RangeError"):
        _refuse_runaway(program, ending.message, ending.at)
    return execution


class _Recording(Thread):
    """One execution, in a thread that can be left behind.

    QuickJS cannot interrupt some of its built-ins, such as sorting 2³² holes.
    """

    def __init__(self, program: Program, setup_json: str) -> None:
        super().__init__(daemon=True)
        self._program = program
        self._setup_json = setup_json
        self._steps = 0
        self._is_check_due = False
        """Reading the clock takes as long as a small step, so the waiting thread says when to."""
        self._outcome: Future[dict[str, Any]] = Future()

    def record(self) -> dict[str, Any]:
        """Execute the script, and return the host's report. Gives up on a step that does not end."""
        self.start()
        steps_seen = 0
        last_step_s = process_time()
        while self.is_alive():
            self.join(_PATIENCE_S / 10)
            self._is_check_due = True
            if steps_seen != self._steps:
                steps_seen = self._steps
                last_step_s = process_time()
            elif process_time() - last_step_s > interpreter.MAX_CPU_S + _PATIENCE_S:
                raise interpreter.js_error()(_OUT_OF_TIME)
        return self._outcome.result()

    def run(self) -> None:
        try:
            self._outcome.set_result(self._executed())
        except Exception as error:
            # Its frames hold the context, which only this thread may free.
            self._outcome.set_exception(error.with_traceback(None))

    def _executed(self) -> dict[str, Any]:
        context = interpreter.new_context()
        _ballast = interpreter.ballast(context)
        started_s = thread_time()

        def evaluated(code: str) -> Any:
            return context.eval_bytecode(interpreter.compiled(code))

        host = evaluated(_host_code())(context.parse_json(self._setup_json))
        for name, child in self._program.children.items():
            host("define", name, evaluated(as_function(child, child.analysis.body)))
        main = self._program.main
        host("start", evaluated(as_function(main, main.analysis.body)))

        prompts: list[str] = []
        prompt_chars = 0
        # Promise jobs are drained before each event. A step gives True, a call's prompt, or False at the end.
        while (step := context.execute_pending_job() or _handed_over(host("step"))) is not False:
            self._steps += 1
            if step is not True:
                prompts.append(step)
                prompt_chars += len(step)
                if prompt_chars > MAX_PROMPT_CHARS:
                    raise MemoryError
            if self._is_check_due:
                self._is_check_due = False
                # QuickJS's own limit is for each step. A script that keeps calling agents earns more time.
                if thread_time() - started_s > interpreter.MAX_CPU_S * (
                    1 + host("count") / _CALLS_PER_TIME_LIMIT
                ):
                    raise interpreter.js_error()(_OUT_OF_TIME)
        record: dict[str, Any] = interpreter.from_json(_handed_over(host("report")))
        return {**record, "prompts": prompts}


def _handed_over(value: Any) -> Any:
    """Return what the host gave. Raises MemoryError for None, which is text that QuickJS had no memory to copy."""
    if value is None:
        raise MemoryError
    return value


@cache
def _host_code() -> str:
    """Return the script API as one JavaScript function of the setup. The files share its scope."""
    folder = files("wfsim.script.sandbox") / "js"
    parts = [(folder / f"{name}.js").read_text("utf-8") for name in _HOST_FILES]
    return "setup => {'use strict';" + "".join(parts) + "}"


def _escaped(program: Program, error: Exception) -> InputError:
    """Return what to raise for an error that not even the host could catch. Raises RunawayError."""
    reason, lines = interpreter.reason_and_lines(error)
    if reason in ("", "null"):
        reason = _OUT_OF_MEMORY
    script_lines = [line for line in lines if line >= FIRST_LINE]
    position = script_lines[0] * COLUMNS if script_lines else None
    _refuse_runaway(program, reason, position)
    return InputError(program.main.problem(f"the script broke the sandbox's built-ins: {reason}"))


def _refuse_runaway(program: Program, reason: str, position: int | None) -> None:
    """Raise RunawayError if QuickJS's message tells of one of the sandbox's limits."""
    if _OUT_OF_TIME in reason:
        what = f"was still computing after {interpreter.MAX_CPU_S:g} s. Look for a loop that never ends."
    elif any(sign in reason for sign in _SIGNS_OF_NO_MEMORY):
        megabytes = interpreter.MAX_MEMORY_BYTES // 2**20
        what = f"used more than {megabytes} MB of memory. Look for a list or text that grows without end."
    elif any(sign in reason for sign in _SIGNS_OF_NO_STACK):
        what = "ran out of stack. Look for a function that calls itself without end."
    else:
        return
    raise RunawayError(program.problem(f"the script was stopped: it {what}", position)) from None
