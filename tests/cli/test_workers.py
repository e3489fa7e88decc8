"""Which process does a command's jobs."""

import concurrent.futures
import os
import sys

import pytest

from wfsim.cli import workers as module
from wfsim.cli.workers import workers


def process_of(job):
    return job, os.getpid()


def done_here(monkeypatch, start_method):
    """Return, for each of three jobs, whether this process did it."""
    monkeypatch.setattr(module, "cpu_count", lambda: 2)
    monkeypatch.setattr(module, "_START_METHOD", start_method)
    with workers(None, 0) as how:
        jobs, processes = zip(*how["executor"].map(process_of, "abc"), strict=True)
    assert jobs == ("a", "b", "c")
    return [process == os.getpid() for process in processes]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_forked_workers_take_every_job(monkeypatch):
    assert done_here(monkeypatch, "fork") == [False] * 3


@pytest.mark.parametrize(("worth_s", "expected"), [(1e9, [True] * 3), (-1, [True, False, False])])
def test_workers_are_spawned_only_once_a_job_shows_that_the_rest_are_long(monkeypatch, worth_s, expected):
    monkeypatch.setattr(module, "_WORTH_SPAWNING_S", worth_s)
    assert done_here(monkeypatch, "spawn") == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_the_jobs_are_done_where_no_worker_may_start(monkeypatch):
    def refuse(*_):
        raise PermissionError("no semaphores")

    monkeypatch.setattr(concurrent.futures, "ProcessPoolExecutor", refuse)
    assert done_here(monkeypatch, "fork") == [True] * 3
