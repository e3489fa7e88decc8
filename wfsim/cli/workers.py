"""The processes and the progress bar of a command that runs many trials."""

from __future__ import annotations

import gc
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from wfsim.claude.folders import cpu_count

if TYPE_CHECKING:
    from rich.progress import Progress

_MOST_WORKERS = 8
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_WORTH_SPAWNING_S = 1.0
"""A fork is ready at once, but a spawned worker must first import wfsim."""
_QUIET_S = 0.7

ValueT = TypeVar("ValueT")


class TrialOptions(TypedDict):
    """The keyword arguments that tell the API how to run its trials."""

    trials: int | None
    seed: int
    executor: Executor | None
    progress: Callable[[int, int], None] | None


@contextmanager
def workers(trials: int | None, seed: int) -> Iterator[TrialOptions]:
    """Provide workers and a progress bar. However the command ends, no worker outlives it."""
    gc.freeze()  # what the imports built need never be scanned, or copied after a fork
    count = min(cpu_count(), _MOST_WORKERS)
    with ExitStack() as cleanup:
        how = TrialOptions(trials=trials, seed=seed, executor=None, progress=None)
        if count > 1:
            how["executor"] = _Workers(count, cleanup)
        if sys.stderr.isatty():
            how["progress"] = _ProgressBar(cleanup)
        yield how


class _Workers(Executor):
    """Worker processes that start once there is enough work to repay it. Until then, this process does the jobs."""

    def __init__(self, workers: int, cleanup: ExitStack) -> None:
        self._workers = workers
        self._cleanup = cleanup
        self._is_worth_starting = _START_METHOD == "fork"

    def map(self, fn: Callable[..., ValueT], *iterables: Iterable[Any], **_: Any) -> Iterator[ValueT]:
        jobs = deque(zip(*iterables, strict=True))
        while jobs and not (self._is_worth_starting and self._processes):
            began_s = time.monotonic()
            result = fn(*jobs.popleft())
            if (time.monotonic() - began_s) * len(jobs) > _WORTH_SPAWNING_S:
                self._is_worth_starting = True
            yield result
        if jobs and self._processes:
            yield from self._processes.map(fn, *zip(*jobs, strict=True))

    @cached_property
    def _processes(self) -> Executor | None:
        """The workers, or None where the system allows none, as in a sandbox that has no semaphores."""
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        try:
            pool = ProcessPoolExecutor(self._workers, get_context(_START_METHOD), _serve)
        except (OSError, NotImplementedError):
            return None
        self._cleanup.callback(pool.shutdown, cancel_futures=True)
        return pool


def _serve() -> None:
    """Leave Ctrl-C to the parent, and end with it if it is killed."""
    from multiprocessing import parent_process
    from threading import Thread

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=end_with_parent, daemon=True).start()


class _ProgressBar:
    """A progress bar that appears only once the work has turned out to be long."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._since = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        if time.monotonic() - self._since > _QUIET_S:
            self._shown.update(self._shown.task_ids[0], completed=done, total=total, refresh=True)

    @cached_property
    def _shown(self) -> Progress:
        from rich.console import Console
        from rich.progress import Progress

        progress = Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
        progress.add_task("Simulating")
        return self._cleanup.enter_context(progress)
