import pytest

from benchmarks.live_layout import LiveRun


@pytest.fixture
def run(scratch_home):
    """The files of a live run, where `watch` looks for them."""
    return LiveRun(scratch_home / ".claude")
