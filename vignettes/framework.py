"""Model selection in Y = s + sigma P eps, from one response to a simulation study.

Run it with ``python vignettes/framework.py``. It saves two plots in the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np

import addcomp

rng = np.random.default_rng(1)
n = 512
x, *others = rng.uniform(size=(7, n))
x.sort()

# 1. An additive model with six nuisance terms becomes the framework through an oblique projection.
# E holds 63 Haar vectors of x, and F the constant and the cubics in each other covariate.
halves = [np.arange(n) * 2 ** (j + 1) // n - 2 * k for j in range(6) for k in range(2**j)]
E = np.column_stack([1.0 * (half == 0) - (half == 1) for half in halves])
F = np.hstack([np.vander(w, 4) for w in others])
P = addcomp.oblique_projector(E, F)

curve = np.sin(4 * np.pi * np.minimum(x, 0.5))
nuisance = sum(4 * w * (1 - w) for w in others)
Y = P @ (curve + nuisance + rng.standard_normal(n))

# 2. Select among the nested Haar models, and among all their subsets. The variance is estimated.
collections = {"nested": addcomp.Nested(E), "complete": addcomp.Complete(E)}
results = {name: addcomp.select(Y, collection, P=P) for name, collection in collections.items()}

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
left.plot(x, Y, color="lightgrey", label="Y")
left.plot(x, curve - curve.mean(), color="black", label="s")
for name, result in results.items():
    print(f"{name}: {result.model}, estimated variance {result.sigma2:.2f}")
    left.plot(x, result.estimate, label=name)
left.set(title="After the oblique projection", xlabel="x")
left.legend()
results["nested"].plot(middle).set(title="The nested path")

# 3. P may be any known matrix. Here the noise grows along x, and the curve has a jump.
scale = 0.1 + 0.8 * x**2
broken = 2 * x - 1.5 * (x > 0.3)
noisy = broken + scale * rng.standard_normal(n)
pieces = addcomp.select(noisy, addcomp.Partitions(x, degree=1), P=scale)
print(f"unequal variances: {pieces.model}")
right.plot(x, noisy, ".", color="lightgrey")
right.plot(x, broken, color="black")
right.plot(x, pieces.estimate)
right.set(title="Partitions under unequal variances", xlabel="x")
figure.savefig("framework-estimates.png", dpi=80)

# 4. The study: a Selector pays for the design once, and then takes 500 responses at a time.
thetas = np.linspace(0, 5, 11)
s = P @ curve
errors = {"Gaussian": rng.standard_normal((n, 500)), "Student": rng.standard_t(5, (n, 500)) * np.sqrt(0.6)}
figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for ax, (name, collection) in zip(axes, collections.items(), strict=True):
    selector = addcomp.Selector(n, collection, P=P)
    oracle = selector.oracle(s, sigma2=1)
    print(f"{name} oracle: {oracle.model}, risk {oracle.risk:.4f}")
    for (noise, draws), line in zip(errors.items(), ("-", "--"), strict=True):
        responses = s[:, None] + P @ draws
        for variance, sigma2, colour in [("known", 1, "C0"), ("estimated", None, "C1")]:
            estimates = (selector.select(responses, sigma2=sigma2, theta=theta).estimate for theta in thetas)
            ratios = [np.mean((estimate.T - s) ** 2) / oracle.risk for estimate in estimates]
            ax.plot(thetas, ratios, line, color=colour, label=f"{noise} noise, {variance} variance")
    ax.set(title=f"The {name} collection", xlabel="theta", ylabel="oracle ratio")
axes[0].legend()
figure.savefig("framework-study.png", dpi=80)
