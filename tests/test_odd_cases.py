"""A slice of benchmarks/fuzz.py: odd data gives finite results or one of our own errors."""

import runpy
from pathlib import Path


def test_odd_data_sets_and_formulas_are_fitted_or_refused(tmp_path):
    run = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "fuzz.py")["run"]
    outcomes = [run(number, tmp_path) for number in [*range(80), 3738]]  # The last has an arc of a cycle.
    assert outcomes.count("fitted") > 40
