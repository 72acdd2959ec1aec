"""Risk beside mgcv's, fitted live to the same simulated data, and a gallery of single fits.

python benchmarks/accuracy.py [--seed 1] [--gallery gallery.png]

Risk is the mean squared error of the centred curve over the rows. "best" is the lowest of three mgcv
settings, picked for each case in hindsight. Figures are geometric means of ratios: below 1, addcomp is ahead.
"""

import argparse
from multiprocessing import get_context

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from mgcv_fits import SETTINGS, component
from suites import CASES, NOISE_CASES, Case, simulate
from tables import show

import addcomp


def risks(case, seed, settings):
    rows = []
    for draw in range(case.draws):
        X, z, truth = simulate(case, 1000 * seed + draw)
        fits = {method: addcomp.fit_arrays(X, z, method=method) for method in ("average", "select")}
        curves = {name: fit.component(X[:, 0]) for name, fit in fits.items()}
        curves |= {setting: component(X, z, setting) for setting in settings}
        row = {name: np.mean((curve - truth) ** 2) for name, curve in curves.items()}
        rows.append(row | {"breaks": bool(fits["average"].finding().breaks)})
    table = pd.DataFrame(rows)
    return pd.concat([table.dropna().mean(), pd.Series({"failed": table.isna().any(axis=1).sum()})])


def tables(seed):
    with get_context("spawn").Pool() as pool:
        table = pd.DataFrame(pool.starmap(risks, [(case, seed, SETTINGS) for case in CASES], 1))
    print(f"{len(CASES)} cases; left out, as mgcv failed in them: {table['failed'].sum():.0f} data sets")
    best = table[list(SETTINGS)].min(axis=1)
    ratios = {
        "default / mgcv default": table["average"] / table["default"],
        "default / best": table["average"] / best,
    }
    logs = np.log(pd.DataFrame(ratios | {"select / best": table["select"] / best}))
    for by in ("kind", "shape"):
        means = logs.groupby([getattr(case, by) for case in CASES], sort=False).mean()
        means.loc["all"] = logs.mean()
        show(f"Risk by {by}", np.exp(means).rename_axis(by), 2)
    table = pd.DataFrame(
        {f"{case.noise}, {case.shape}": risks(case, seed, ["default"]) for case in NOISE_CASES}
    ).T
    table = pd.DataFrame(
        {"risk / mgcv default": table["average"] / table["default"], "breaks reported": table["breaks"]}
    )
    show("Awkward noise", table.rename_axis("noise, truth"), 2)


def gallery(path, seed):
    figure, axes = plt.subplots(2, 3, figsize=(10.5, 5.6), layout="constrained", sharex=True)
    for ax, shape in zip(
        axes.flat, ("gentle wave", "J curve", "damped wave", "V", "notch", "chirp"), strict=True
    ):
        X, z, truth = simulate(Case("gallery", shape, 1500), 1000 * seed)
        order, theirs, fit = np.argsort(X[:, 0]), component(X, z, "default"), addcomp.fit_arrays(X, z)
        x, band = X[order, 0], fit.curve(X[order, 0])
        ax.fill_between(x, band["lower"], band["upper"], alpha=0.2, linewidth=0)
        ax.plot(x, truth[order], "k:", label="truth")
        ax.plot(x, theirs[order], "--", color="tab:orange", label="mgcv default")
        ax.plot(x, band["estimate"], color="tab:blue", label="addcomp, 95% band")
        ratio = np.mean((band["estimate"] - truth[order]) ** 2) / np.mean((theirs - truth) ** 2)
        ax.set_title(f"{shape}: {ratio:.2f} of mgcv's error", fontsize=10)
    axes[0, 0].legend(frameon=False)
    figure.savefig(path, dpi=85)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1, help="the priors were chosen on seed 0")
    parser.add_argument("--gallery", help="draw the gallery to this file instead")
    arguments = parser.parse_args()
    gallery(arguments.gallery, arguments.seed) if arguments.gallery else tables(arguments.seed)
