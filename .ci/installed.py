"""The main job, on an installed addcomp with none of its extras."""

import numpy as np

import addcomp

x, w, noise = np.random.default_rng(0).uniform(-1, 1, size=(3, 5000))
data = {
    "x": x,
    "w": w + x,
    "g": np.where(noise**2 > 0.3, "a", "b"),
    "z": np.sin(3 * x) + (w + x) ** 2 + noise,
}
for method in ("average", "select"):
    fit = addcomp.fit("z ~ s(x) + s(w) + g", data, method=method)
    curve = fit.curve(reference=0)
    error = np.sqrt(np.mean((curve["estimate"] - np.sin(3 * curve["x"])) ** 2))
    assert error < 0.1, error
    assert fit.test("linear").pvalue < 1e-6
    assert "s(x)" in str(fit.summary())
print("addcomp works from", addcomp.__file__)
