"""The fit behind version_1.addcomp and version_1.json, which running this file writes.

They stand for files in users' hands: once version 1 is released, mend the reader and leave them be.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import addcomp

SAVED = Path(__file__).with_suffix(".addcomp")
NEW_ROWS = {"day": ["2020-02-01", "2020-05-01"], "w": [2.0, 5.0], "g": ["a", "b"]}


def answers(fit):
    """Return some of every kind of number that a fit gives."""
    curve = fit.curve(NEW_ROWS["day"])
    return [
        *curve.estimate,
        *curve.se,
        *fit.predict(NEW_ROWS),
        *fit.coefficients.se,
        fit.test("linear").statistic,
    ]


if __name__ == "__main__":
    random, row = np.random.default_rng(0), np.arange(140)
    data = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=140), "w": random.uniform(1, 9, 140)})
    data["g"] = random.choice(["a", "b"], 140)
    data["z"] = np.sin(row / 30) + np.log(data.w) + (data.g == "a") + 0.3 * random.normal(size=140)
    original = addcomp.fit("z ~ s(day, k=8) + s(log(w)) + g", data)
    original.save(SAVED)
    SAVED.with_suffix(".json").write_text(json.dumps(answers(original), indent=1) + "\n")
