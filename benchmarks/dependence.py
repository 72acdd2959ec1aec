"""Data whose curve is zero and whose noise is dependent, each with the `noise=` that describes it."""

from functools import partial

import numpy as np
from scipy.signal import lfilter

import addcomp

FORMULA = "z ~ s(x) + s(w) + t"


def autoregressive(random, rho, rows):
    start = rho * random.standard_normal(1)
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], random.standard_normal(rows), zi=start)[0]


def clustered(random, count, *, spread=1, by_cluster=False, slopes=0.0, rows=400):
    """The largest cluster is `spread` times the smallest, and 30% of the noise's variance is shared."""
    normal, sizes = random.standard_normal, np.geomspace(1, spread, count)
    cluster = np.searchsorted(sizes.cumsum() / sizes.sum(), np.arange(0.5, rows) / rows)
    x = normal(count)[cluster] if by_cluster else (normal(count)[cluster] + normal(rows)) / np.sqrt(2)
    error = 0.84 * normal(rows) + 0.55 * normal(count)[cluster] + slopes * normal(count)[cluster] * x
    t = normal(count)[cluster] + 0.3 * normal(rows)
    return {"x": x, "t": t, "z": error}, {"noise": addcomp.Clustered(cluster)}


def two_way(random, firms=30, years=12):
    firm, year = np.divmod(np.arange(firms * years), years)
    x, t, error = (
        random.standard_normal(firms)[firm]
        + random.standard_normal(years)[year]
        + random.standard_normal(len(firm))
        for _ in range(3)
    )
    return {"x": x, "t": t, "z": error}, {"noise": addcomp.Clustered(firm, year)}


def random_walks(random, firms=46, years=30):
    firm, year = np.divmod(np.arange(firms * years), years)
    x, t, error = random.standard_normal((3, firms, years)).cumsum(2).reshape(3, -1)
    columns = {"x": x, "t": t, "z": error, "firm": firm, "year": year}
    return columns, {"formula": FORMULA + " | firm + year", "noise": addcomp.Clustered("firm")}


def series(random, model, rho, *, trend=False, kept=1.0, rows=400):
    """The exposure is time or AR(0.95). Of the days, the share `kept` is observed."""
    days = round(rows / kept)
    day = np.sort(random.choice(days, rows, replace=False))
    x, t, error = (autoregressive(random, each, days)[day] for each in (0.95, 0.8, rho))
    return {"x": day if trend else x, "t": t, "z": error}, {"noise": model(day)}


def survey(random, units, rows=600):
    """Strata have two units each, and weights are log-normal. Without `units`, rows are sampled."""
    unit, normal = np.arange(rows) % (units or rows), random.standard_normal
    x, t, error = (normal(rows) + share * normal(rows)[unit] for share in (1.0, 1.0, 0.5))
    design = addcomp.Survey(unit // 2, unit) if units else addcomp.Survey(unit % 5)
    return {"x": x, "t": t, "z": error}, {"noise": design, "weights": random.lognormal(size=rows)}


DESIGNS = {
    "5 clusters": partial(clustered, count=5),
    "5 clusters, exposure by cluster": partial(clustered, count=5, by_cluster=True),
    "10 unbalanced, exposure by cluster": partial(clustered, count=10, spread=20, by_cluster=True),
    "20 unbalanced, own slopes": partial(clustered, count=20, spread=20, slopes=0.5),
    "30 firms by 12 years": two_way,
    "46 random walks, both effects": random_walks,
    "Serial, 0.8": partial(series, model=addcomp.Serial, rho=0.8),
    "Serial, 0.9, trend": partial(series, model=addcomp.Serial, rho=0.9, trend=True),
    "AR1, 0.95, gaps": partial(series, model=addcomp.AR1, rho=0.95, kept=0.5),
    "AR1, 0.95, trend": partial(series, model=addcomp.AR1, rho=0.95, trend=True),
    "AR1, 0.99, trend": partial(series, model=addcomp.AR1, rho=0.99, trend=True),
    "Survey, 30 units": partial(survey, units=30),
    "Survey, rows": partial(survey, units=0),
}


def dependent(name, draw):
    """Return the arguments of `addcomp.fit`. A covariate that is correlated 0.5 with x has an effect."""
    random = np.random.default_rng([list(DESIGNS).index(name), draw])
    data, options = DESIGNS[name](random)
    x = (data["x"] - data["x"].mean()) / data["x"].std()
    w = 0.5 * x + 0.87 * random.standard_normal(len(x))
    return {"formula": FORMULA, "data": data | {"w": w, "z": data["z"] + np.sin(1.5 * w)}} | options
