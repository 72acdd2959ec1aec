"""One table with a response for each family."""

import numpy as np
import pandas as pd
from scipy.special import expit


def table(rows=600, seed=0):
    random = np.random.default_rng(seed)
    x, v, exposure = random.uniform(size=(3, rows)) + np.array([[0], [0], [0.5]])
    g = random.choice(["a", "b", "c"], rows)
    link = np.sin(5 * x) + 0.8 * v + 0.4 * (g == "b") - 0.7
    trials, rate = random.integers(1, 9, rows), exposure * np.exp(link)
    yes = random.binomial(trials, expit(link))
    time, censoring = random.exponential(np.exp(-link)), random.exponential(3, rows)
    stop = np.ceil(10 * np.minimum(time, censoring))
    columns = {
        "binary": (random.random(rows) < expit(link)).astype(float),
        "count": random.poisson(rate),
        "spread": random.poisson(3 * rate * random.gamma(2, 0.5, rows)),
        "amount": random.gamma(3, rate / 3),
        "start": np.floor(stop * random.uniform(0, 0.6, rows)),
        "event": time < censoring,
        "w": random.integers(1, 4, rows).astype(float),
        "centre": random.choice(["p", "q", "r"], rows),
        "id": np.arange(rows) // 3,
    }
    shared = {"x": x, "v": v, "g": g, "exposure": exposure, "link": link, "stop": stop, "trials": trials}
    return pd.DataFrame(columns | shared | {"yes": yes, "no": trials - yes, "share": yes / trials})
