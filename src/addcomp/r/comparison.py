"""One model fitted by addcomp, by mgcv and by backfitting, side by side."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from addcomp import fitting
from addcomp.arrays import Floats
from addcomp.design.overview import knot_names
from addcomp.errors import AddcompError, AddcompWarning
from addcomp.extras import require
from addcomp.families import family_named
from addcomp.families.cox import stratum_of
from addcomp.families.family import Family
from addcomp.inputs.prepare import prepare
from addcomp.inputs.responses import NUMBERS
from addcomp.inputs.rows import Rows
from addcomp.inputs.terms import Smooth, Terms
from addcomp.noise import noise_model
from addcomp.r.embedded import as_python, as_r, script
from addcomp.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MGCV_SIZES = {1: 10, 2: 5}
"""mgcv's default k for each margin, by the number of variables."""

_BAND = float(ndtri(0.975))


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare`. Every curve has weighted mean 0 over the fitted rows.

    Attributes
    ----------
    fit : Fit
    curves : DataFrame
        A column for each method, indexed by a grid of the target.
    band : DataFrame
        The lower and upper limits of the 95% band of ``mgcv::gam`` on that grid.
    table : DataFrame
        For each method: its ``seconds``; the ``rms`` and the ``max`` of its distance from addcomp's
        curve over the rows; the share of rows at which addcomp's curve is ``inside`` its 95% band;
        the ``sweeps`` of backfitting, where gam counts them; and R's warnings or error as a ``note``.
    """

    fit: Fit
    curves: pd.DataFrame
    band: pd.DataFrame
    table: pd.DataFrame

    def __repr__(self) -> str:
        return self.table.to_string(na_rep="")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curves over mgcv's band."""
        require("matplotlib")
        import matplotlib.pyplot as plt

        ax = plt.subplots()[1] if ax is None else ax
        x = self.curves.index
        ax.fill_between(x, self.band["lower"], self.band["upper"], color="0.87", label="mgcv's 95% band")
        for (name, curve), style in zip(self.curves.items(), ("-", "--", ":", "-."), strict=True):
            if curve.notna().any():
                ax.plot(x, curve, style, linewidth=2.2 if name == "addcomp" else 1.3, label=name)
        ax.set_xlabel(self.fit.target, parse_math=False)
        ax.set_ylabel(f"Effect on {self.fit._model.family.link_label(self.fit.response)}", parse_math=False)
        ax.legend(frameon=False)
        return ax


def compare(
    formula: str,
    data: Any,
    target: str | None = None,
    *,
    family: str = "gaussian",
    weights: Any = None,
    backfitting: Mapping[str, float] | None = None,
    **options: Any,
) -> Comparison:
    """Fit a model with addcomp, ``mgcv::gam``, ``mgcv::bam`` and the backfitting of ``gam::gam``.

    All get the same rows and the same computed variables. A term with ``df=`` is the same unpenalised
    spline space in all four. Other smooths have each package's default, with REML in mgcv, and with
    ``k=`` if it is given. A peer that cannot fit the model has NaN, and a note that says why.

    Parameters
    ----------
    formula, data, target, family, weights, **options
        As in `addcomp.fit`, for data in memory. The `options` do not reach the peers.
    backfitting : mapping, optional
        Arguments of ``gam::gam.control``, such as ``{"bf.maxit": 500}``.
    """
    known = family_named(family)
    with warnings.catch_warnings(action="ignore", category=AddcompWarning):  # The fit repeats them.
        roles: dict[str, Any] = noise_model(options.get("noise", "auto")).roles()  # Their gaps drop rows too.
        prepared = prepare(
            formula,
            data,
            target=target,
            weights=weights,
            accepted=known.accepted if known else NUMBERS,
            **roles,
        )
    rows, terms = prepared.data, prepared.schema.terms
    if not isinstance(rows, Rows) or terms.target.by is not None:
        raise AddcompError("compare takes one curve and data in memory. Collect the rows of one group first.")
    if terms.random:
        raise AddcompError(f"compare takes no random effects. Remove {terms.random[0].label}, or absorb it.")
    start = time.perf_counter()
    fit = fitting.fit(formula, data, target, family=family, weights=weights, **options)
    seconds = time.perf_counter() - start

    variable = terms.target.variables[0]
    values, position = np.unique(rows.numeric[variable], return_inverse=True)
    counts, mass = np.bincount(position), np.bincount(position, rows.weights)
    grid = pd.Index(fit.curve()["x"], name=fit.target)
    at = np.concatenate([values, prepared.schema.to_numbers(variable, grid).clip(*_limits(terms, values))])
    ours = fit.component(prepared.schema.from_numbers(variable, at))
    model: dict[str, Any] = _model(terms, rows, fit.knots) | {"family": fit.family}
    model["columns"] |= _response(known, rows, prepared.schema.recipe.strata) if known else {}
    arguments = model, at, dict(backfitting or {})
    peers = as_python(script("peers.R")["fit_peers"](*map(as_r, arguments)))

    on_rows, on_grid, absent = slice(len(values)), slice(len(values), None), np.full(len(at), np.nan)
    curves, table = {"addcomp": ours[on_grid]}, {"addcomp": {"seconds": seconds, "note": ""}}
    for name, peer in peers.items():
        curve, half = peer.get("estimate", absent), _BAND * peer.get("se", absent)
        curve = curve - np.average(curve[on_rows], weights=mass)
        gap = np.abs(curve - ours)[on_rows]
        curves[name] = curve[on_grid]
        table[name] = {
            **{key: peer.get(key) for key in ("seconds", "sweeps", "note")},
            "rms": np.sqrt(np.average(gap**2, weights=counts)),
            "max": gap.max(),
            "inside": np.average(gap <= half[on_rows], weights=counts) if "se" in peer else None,
        }
    half = _BAND * peers["mgcv::gam"].get("se", absent)[on_grid]
    band = pd.DataFrame({"lower": curves["mgcv::gam"] - half, "upper": curves["mgcv::gam"] + half}, grid)
    numbers = ["seconds", "rms", "max", "inside", "sweeps"]
    summary = pd.DataFrame(table.values(), list(table), [*numbers, "note"])
    return Comparison(fit, pd.DataFrame(curves, grid), band, summary.astype(dict.fromkeys(numbers, float)))


def _limits(terms: Terms, values: Floats) -> tuple[float, float]:
    return terms.target.period or (values[0], values[-1])


def _model(terms: Terms, rows: Rows, knots: dict[str, Floats]) -> dict[str, Any]:
    """Describe the model to peers.R. No name or text of the user's is in it."""
    weights = np.ones(len(rows.response)) if rows.weights is None else rows.weights
    factors = {f"factor{position}": codes for position, codes in enumerate(rows.codes)}
    columns: dict[str, Any] = {"response": rows.response, "weights": weights, **factors}
    smooths = []
    for index, (term, names) in enumerate(
        zip((terms.target, *terms.smooths), knot_names(terms), strict=True)
    ):
        own = {f"x{index}_{j}" if index else "target": rows.numeric[v] for j, v in enumerate(term.variables)}
        smooths.append(_smooth(term, own, [knots[name] for name in names]))
        columns |= {name: _in_period(x, term.period) for name, x in own.items()}
    parametric = [f"factor{factor}" for factor in terms.absorbed]
    for index, linear in enumerate(terms.parametric):
        if linear.value is None and len(linear.kept) == len(terms.levels[linear.factor or 0]) - 1:
            parametric += [f"factor{linear.factor}"] * bool(linear.kept)
            continue
        value = 1.0 if linear.value is None else rows.numeric[linear.value]
        for level in linear.kept:
            parametric.append(name := f"linear{index}_{level}")
            columns[name] = value if linear.factor is None else value * (rows.codes[linear.factor] == level)
    return {"columns": columns, "factors": list(factors), "smooths": smooths, "parametric": parametric}


def _response(family: Family, rows: Rows, strata: tuple[int, ...]) -> dict[str, Any]:
    """Return the columns that stand for the response of a family."""
    columns: dict[str, Any] = {"response": family.observed(rows)} | (
        {} if rows.offset is None else {"shift": rows.offset}
    )
    if not family.rowwise:
        columns |= dict(zip(("time", "start"), rows.outcome[-2::-1], strict=False))
        columns["stratum"] = stratum_of(rows, strata) + 1.0
    return columns


def _in_period(x: Floats, period: tuple[float, float] | None) -> Floats:
    return x if period is None else period[0] + (x - period[0]) % (period[1] - period[0])


def _smooth(term: Smooth, variables: dict[str, Floats], edges: list[Floats]) -> dict[str, Any]:
    """Return a smooth's sizes and knots as mgcv counts them."""
    sizes: list[int] = []
    knots: dict[str, Floats] = {}
    for (name, x), cuts in zip(variables.items(), edges, strict=True):
        distinct = len(np.unique(x))
        if term.df is None:
            sizes.append(min(term.k or MGCV_SIZES[len(variables)], distinct))
            knots |= {name: np.array(term.period)} if term.period else {}
        elif term.period:
            sizes.append(len(cuts) - 1)
            knots[name] = cuts
        else:
            sizes.append(min(term.df + 1, len(cuts) + 2))
            outer = np.arange(1, 4) * np.diff(cuts).mean()  # They do not change the space on the data.
            knots[name] = np.concatenate([cuts[0] - outer[::-1], cuts, cuts[-1] + outer])
    return {
        "variables": list(variables),
        "k": sizes,
        "knots": knots,
        "fixed": term.df is not None,
        "cyclic": term.period is not None,
        "by": None if term.by is None else f"factor{term.by}",
    }
