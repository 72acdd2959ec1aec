import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data():
    """A jump at x = 0.4, which is 2020-12-26, beside other terms of every kind."""
    random = np.random.default_rng(0)
    x, w, v, noise = random.uniform(size=600), *random.normal(size=(3, 600))
    g = random.choice(["_a", "$b$", "<c>"], 600)
    return pd.DataFrame(
        {
            "x": x,
            "day": pd.Timestamp("2020-01-01", tz="Europe/Paris") + pd.to_timedelta(900 * x, unit="D"),
            "w": w,
            "v": v,
            "g": g,
            "h": np.arange(600) % 30,
            "id": np.arange(600) // 3,
            "z": 3 * (x > 0.4) + x + np.sin(w) + (g == "_a") + 0.3 * noise,
        }
    )


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
