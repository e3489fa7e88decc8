import numpy as np
import pytest

from wfsim.model.draws import DIMENSIONS, RUN_CONTEXT, RUN_PACE, RUN_SIZE, Draws, lattice_points, turned


@pytest.mark.parametrize("count", [16, 256, 1024])
def test_each_dimension_has_one_point_in_each_equal_stretch(count):
    points = lattice_points(np.arange(count), np.full(DIMENSIONS, 0.3))
    for row in points:
        assert sorted((row * count).astype(int)) == list(range(count))


def test_turning_keeps_lengths_and_puts_the_weighted_sum_on_the_first_row():
    normals = np.random.default_rng(0).normal(size=(2, 5))
    result = turned(normals, np.array([3.0, 4.0]))
    assert 0.6 * result[0] + 0.8 * result[1] == pytest.approx(normals[0])
    assert (result**2).sum(axis=0) == pytest.approx((normals**2).sum(axis=0))


@pytest.mark.parametrize("seed", [0, 1])
def test_factors_are_independent_standard_normals(seed):
    own = ["a.size", "b.size", "files", *(f"stage{number}.size" for number in range(20))]
    draws = Draws(seed, np.arange(8192), own)
    factors = np.array([draws.factor(name) for name in (RUN_SIZE, RUN_CONTEXT, RUN_PACE, "(opus)", *own)])
    assert factors.mean(axis=1) == pytest.approx(0, abs=0.04)
    assert np.cov(factors) == pytest.approx(np.eye(len(factors)), abs=0.05)


def test_a_trial_has_the_same_luck_in_any_batch():
    among_many = Draws(3, np.arange(100), ["a.size"]).factor("a.size")
    assert Draws(3, np.array([77]), ["a.size"]).factor("a.size")[0] == among_many[77]
