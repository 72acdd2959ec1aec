"""A slice of benchmarks/fuzz.py: odd data gives finite results or one of our own errors."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import addcomp

ONCE_FAULTY = [
    369,  # x differs only in its last digits
    478,  # no noise, a far x, and a curve for each level
    494,  # nearly all rows in one cell
    935,  # random effects that leave no links
    1677,  # a known variance far below rounding
]
FUZZ = Path(__file__).parents[1] / "benchmarks" / "fuzz.py"


def test_odd_data_sets_and_formulas_are_fitted_or_refused(tmp_path):
    run = runpy.run_path(FUZZ)["run"]
    outcomes = [run(number, tmp_path) for number in [*range(80), *ONCE_FAULTY]]
    assert outcomes.count("fitted") > 40


def test_levels_that_fill_only_an_arc_of_a_cycle_are_fitted_or_refused(tmp_path):
    fuzz = runpy.run_path(FUZZ)
    del fuzz["ROWS"][-2:]  # which gives the case below its rows
    assert "period=7, by=g" in fuzz["odd_case"](3738)[0]
    assert fuzz["run"](3738, tmp_path).startswith(("fitted", "refused"))


@pytest.mark.parametrize("seed", range(6))
def test_a_code_for_missing_in_one_level_leaves_the_curves_of_all_levels_sound(seed):
    random = np.random.default_rng(seed)
    x, level = random.uniform(size=300), random.choice(list("uvw"), 300)
    truth = [np.sin(5 * x), x.copy(), 1.0 * (x > 0.4)][seed % 3]
    x[-1] = 999_999_999
    fit = addcomp.fit("z ~ s(x, by=g) + g", {"x": x, "g": level, "z": truth + 0.3 * random.normal(size=300)})
    assert np.std(fit.fitted - truth) < 0.2


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_exposures_unit_does_not_change_its_test(unit):
    random = np.random.default_rng(0)
    w = random.integers(25, size=900)
    x, z = 1.5 * (w % 5 == 0) + random.standard_normal((2, 900))
    fits = (addcomp.fit("z ~ s(x) + s(w)", {"x": each, "w": w, "z": z + x / 9}) for each in (x, unit * x))
    plain, scaled = (fit.test().pvalue for fit in fits)
    assert scaled == pytest.approx(plain, rel=1e-3)
