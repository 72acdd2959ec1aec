"""Cross-validated prediction error beside mgcv's default (REML) on public data sets, picked by a rule.

python benchmarks/cross_validation.py [--cache DIRECTORY] [--sheets DIRECTORY]

`public_data` states the rule. The cache keeps mgcv's results between runs. The sheets show every curve.
"""

import argparse
import warnings
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from public_data import formula, regressions
from tables import show

import addcomp

SETS, FOLDS, SHEET = 106, 5, (5, 5)

IDENTITY = 0.9999
"""Above this R squared for both, the response is a sum of its covariates, and all error is rounding."""


def held_out(table, predict):
    """Return each row's prediction from the folds that do not hold it."""
    fold, predictions = np.random.default_rng(0).permutation(len(table)) % FOLDS, np.empty(len(table))
    for held in (fold == i for i in range(FOLDS)):
        predictions[held] = predict(table[~held], table[held])
    return predictions


def from_mgcv(name, table, cache):
    """Return mgcv's curve at the rows, and its held-out predictions."""
    path = cache / f"{name.replace('/', '.')}.npy"
    if not path.exists():
        from mgcv_fits import curve_and_predictions

        predictions = held_out(table, lambda seen, new: curve_and_predictions(formula(table), seen, new)[1])
        np.save(path, [curve_and_predictions(formula(table), table, table)[0], predictions])
    return np.load(path)


def errors(name, table, cache):
    ours = held_out(table, lambda seen, new: addcomp.fit(formula(table), seen).predict(new))
    ours, theirs = (np.mean((each - table["z"]) ** 2) for each in (ours, from_mgcv(name, table, cache)[1]))
    total = table["z"].var(ddof=0)
    return {"error / mgcv's": ours / theirs, "R squared": 1 - ours / total, "mgcv's": 1 - theirs / total}


def draw_sheet(sets, cache, path):
    figure, axes = plt.subplots(*SHEET, figsize=(18, 13), layout="constrained")
    for ax, (name, table) in zip(axes.flat, sets, strict=False):
        fit, order = addcomp.fit(formula(table), table), np.argsort(table["x0"].to_numpy())
        fit.plot(ax)
        ax.plot(table["x0"][order], from_mgcv(name, table, cache)[0][order], "--", color="tab:orange")
        ax.set(title=f"{name}: {fit.finding().description}", xlabel="", ylabel="")
    figure.savefig(path, dpi=80)


def report(table):
    table = table[table[["R squared", "mgcv's"]].min(axis=1) < IDENTITY]
    ratio = table["error / mgcv's"]
    figures = {"geometric mean": np.exp(np.log(ratio).mean()), "median": ratio.median()}
    for margin in (0.02, 0.25):
        figures[f"share over {margin:.0%} worse"] = (ratio > 1 + margin).mean()
        figures[f"share where mgcv is over {margin:.0%} worse"] = (1 / ratio > 1 + margin).mean()
    show(f"Squared error over mgcv's, {len(table)} data sets", pd.Series(figures).to_frame("value"))
    show("The worst", table.nlargest(12, "error / mgcv's").rename_axis("data"), 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--sheets", type=Path, help="draw the curves into this directory instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", addcomp.AddcompWarning)
    cache, sets = arguments.cache or Path(mkdtemp()), list(islice(regressions(), SETS))
    if arguments.sheets:
        for first in range(0, SETS, SHEET[0] * SHEET[1]):
            draw_sheet(sets[first:], cache, arguments.sheets / f"curves-{first}.png")
    else:
        report(pd.DataFrame({name: errors(name, table, cache) for name, table in sets}).T)
