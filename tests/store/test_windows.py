"""What a percent of a usage window is worth, and whether a job fits in what is left."""

import numpy as np
import pytest

from wfsim.forecast.results import window_share
from wfsim.model.windows import Window
from wfsim.store.database import Database
from wfsim.store.readings import WindowReading, known_windows, save_readings, worth_of_a_percent

RESET = 18_000


def readings(percents, *, usd_each, session="s", start=0, resets_at=RESET):
    """One a minute, while the session spends `usd_each` a minute."""
    return [
        WindowReading("five_hour", start + 60 * minute, session, percent, resets_at, 7 + usd_each * minute)
        for minute, percent in enumerate(percents)
    ]


def in_order(*series):
    return sorted((reading for own in series for reading in own), key=lambda reading: reading.at)


def test_alone_it_is_the_spend_over_the_rise():
    assert worth_of_a_percent(readings(range(10, 20), usd_each=0.8)) == pytest.approx(0.8)


@pytest.mark.parametrize("percents", [[], [10], [10, 10, 11]])
def test_it_is_unknown_until_the_window_has_risen_two_points(percents):
    assert worth_of_a_percent(readings(percents, usd_each=1)) is None


def test_what_another_session_is_known_to_have_spent_is_added():
    ours = readings(range(0, 30, 3), usd_each=1)
    theirs = readings(range(0, 30, 3), usd_each=2, session="other")
    assert worth_of_a_percent(in_order(ours, theirs)) == pytest.approx(1)


def test_unseen_use_in_half_of_the_stretches_does_not_lower_it():
    rises = [2, 2, 9, 6, 2, 7, 2, 12]
    assert worth_of_a_percent(readings(np.cumsum([0, *rises]).tolist(), usd_each=3)) == pytest.approx(1.5)


def test_no_stretch_spans_a_reset_a_long_pause_or_a_restarted_total():
    before = readings([10, 11], usd_each=1)
    after_reset = readings([40, 41], usd_each=50, start=200, resets_at=2 * RESET)
    after_pause = [before[-1]._replace(at=9_000, percent_used=60, session_usd=9)]
    restarted = [before[-1]._replace(at=200, percent_used=15, session_usd=0.5)]
    assert [worth_of_a_percent(before + later) for later in (after_reset, after_pause, restarted)] == [
        None
    ] * 3


def test_the_last_reading_says_what_is_used_until_the_reset(monkeypatch, tmp_path):
    save_readings(readings(range(10, 21), usd_each=0.5))
    with Database() as database:
        assert known_windows(database, now=1000) == (Window("five_hour", 0.5, used=0.2, resets_in_s=17_000),)
        assert known_windows(database, now=RESET + 1) == (Window("five_hour", 0.5),)
        assert known_windows(database, now=40 * 86_400) == ()
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "another-account"))
        assert known_windows(database, now=1000) == ()


@pytest.mark.parametrize(
    ("window", "fits_chance"),
    [
        (Window("five_hour", 1, used=0.7, resets_in_s=9_000), 0.25),
        (Window("five_hour", 1, used=0.7, resets_in_s=1_800), 0.5),
        (Window("five_hour", 1), 0.75),
    ],
    ids=["no reset", "reset halfway", "unknown use"],
)
def test_whether_a_job_fits(window, fits_chance):
    share = window_share(window, usd=np.array([20.0, 50, 80, 150]), seconds=np.full(4, 3_600.0))
    assert (share.share.p50, share.fits_chance) == (0.5, fits_chance)


@pytest.mark.parametrize(
    "window", [Window("five_hour", 1), Window("five_hour", 1, used=0.7, resets_in_s=1_800)]
)
def test_a_slow_job_can_take_several_windows_and_never_fill_one(window):
    """Over 20 hours, $360 is 90% of each five hours, and $440 is 110%."""
    share = window_share(window, usd=np.array([360.0, 440]), seconds=np.full(2, 72_000.0))
    assert share.fits_chance == 0.5


def test_a_percent_that_lags_and_then_catches_up_is_no_unseen_use():
    """Each percent takes 50 cents. The fourth reading is a percent behind its dollars."""
    points = [(10, 0), (12, 1), (14, 2), (16, 3.5), (18, 4), (20, 5), (22, 6)]
    readings = [
        WindowReading("five_hour", at, "s", percent, 9000, usd) for at, (percent, usd) in enumerate(points)
    ]
    assert worth_of_a_percent(readings) == pytest.approx(0.5)
