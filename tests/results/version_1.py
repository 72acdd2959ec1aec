"""The fits in the folder version_1, which stand for files in users' hands.

addcomp 0.1.0 wrote them, and its own answers beside them, by running this file. Leave them be: when
one fails to open, mend the reader.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import addcomp

FOLDER = Path(__file__).with_suffix("")

FITS = {
    "breaks": ("jump ~ s(x) + v", {}),
    "by": ("z ~ s(x, by=g, k=5) + v:g + g:factor(h > 9)", {"noise": addcomp.Clustered("h")}),
    "cycle": ("z ~ s(h, bs='cc', period=24, k=6) + offset(v)", {"weights": "w"}),
    "dates": ("z ~ s(day, k=8) + s(log(w)) + g", {"noise": addcomp.AR1("day")}),
    "absorbed": ("z ~ s(x, k=6) + v + factor(id)", {}),
    "surface": ("z ~ s(x, k=6) + te(w, v, k=4)", {}),
    "select": ("z ~ s(x) + s(w)", {"method": "select"}),
    "haar": ("jump ~ s(x) + g", {"method": "select", "collection": "haar"}),
}


def table():
    """Return the rows that were fitted."""
    random, row = np.random.default_rng(0), np.arange(420)
    x, w, v = random.uniform(size=420), random.uniform(1, 9, 420), random.normal(size=420)
    g, h = random.choice(["a", "b"], 420), row % 24
    z = np.sin(4 * x) + np.log(w) + (g == "a") + np.cos(h * np.pi / 12) + 0.3 * random.normal(size=420)
    day = pd.date_range("2020-01-01", periods=420, tz="Europe/Paris")
    jump = 3 * (x > 0.4) + v + 0.3 * random.normal(size=420)
    columns = {"x": x, "w": w, "v": v, "g": g, "h": h, "id": row // 2, "day": day, "z": z, "jump": jump}
    return pd.DataFrame(columns)


def answers(fit, rows):
    """Return some of every kind of number that a fit gives, at the new `rows`."""
    at, bounds, groups = rows[fit.target], ["estimate", "se", "lower", "upper"], fit.groups or [None]
    tests = [fit.test(h, group=g) for g in groups for h in ["zero", "linear"][: 1 + (fit.target != "h")]]
    findings = [fit.finding(group=group) for group in groups]
    found = {
        "default curve": fit.curve()[bounds][::67],
        "simultaneous": fit.curve(at, simultaneous=True)[bounds],
        "slope": fit.curve(at, derivative=1)[bounds],
        "contrast": fit.curve(at[1:], reference=at[0])[bounds],
        "difference": fit.difference(*groups, at)[bounds] if fit.groups else [],
        "tests": [(test.statistic, test.df, test.pvalue) for test in tests],
        "findings": [n for f in findings for n in (f.edf, *f.breaks, *dict(f.weights).values())],
        "predictions": fit.predict(rows),
        "coefficients": fit.coefficients,
        "covariance": fit.covariance,
        "inflation": fit.inflation["inflation"],
        "path": fit.path["criterion"][:5] if fit.method == "select" else [],
        "knots": [edges.sum() for edges in fit.knots.values()],
        "scalars": [fit.nobs, fit.sigma2, fit.rho or 0, fit.edf],
    }
    return {name: np.ravel(values).tolist() for name, values in found.items()}


if __name__ == "__main__":
    data = table()
    new = data.iloc[[7, 100, 301]].assign(day=["2020-01-08", "2020-04-10", "2020-10-28"]).to_dict("list")
    lines = [f'"rows": {json.dumps(new)}']
    FOLDER.mkdir()
    for name, (formula, options) in FITS.items():
        original = addcomp.fit(formula, data[: 420 if name == "absorbed" else 310], **options)
        original.save(FOLDER / f"{name}.addcomp")
        lines.append(f'"{name}": {json.dumps(answers(original, new))}')
    (FOLDER / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
