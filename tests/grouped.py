"""Panels for the tests of absorbed and random effects."""

import numpy as np
import pandas as pd


def labour_market(workers=300, firms=40, years=6, islands=1, seed=0):
    """Return an unbalanced panel with singletons, in which no worker leaves one of the `islands`."""
    rng = np.random.default_rng(seed)
    worker, year = np.divmod(np.arange(workers * years), years)
    spell = np.maximum.accumulate(np.arange(len(year)) * ((year == 0) | (rng.uniform(size=len(year)) < 0.4)))
    firm = rng.integers(firms // islands, size=len(year))[spell] * islands + worker % islands
    ability, premium = rng.normal(size=workers)[worker], rng.normal(size=firms)[firm]
    x, v, noise = rng.normal(size=(3, len(year)))
    x += ability / 2
    data = pd.DataFrame({"worker": worker, "firm": firm, "year": year, "x": x, "v": v + premium / 2})
    data["y"] = np.sin(x) + data.v + ability + premium + rng.normal(size=workers)[worker] * year / 3 + noise
    data["w"], data["industry"] = rng.uniform(0.5, 2, len(year)), firm % 5
    data["count"] = rng.poisson(np.exp(np.sin(x) / 2 + ability / 2 + premium / 3 - 0.5))
    data["yes"] = (np.sin(x) + ability + rng.logistic(size=len(year)) > 0).astype(int)
    return data[year < rng.integers(1, 2 * years, workers)[worker]].reset_index(drop=True)


def indicators(data, *factors):
    """Return the dense indicators of some factors, where a list of columns is their crossing."""
    codes = [data.groupby(factor).ngroup().to_numpy() for factor in factors]
    return np.hstack([np.eye(each.max() + 1)[each] for each in codes])
