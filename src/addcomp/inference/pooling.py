"""Rubin's rules for the results of m imputed data sets."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, fdtrc

from addcomp.arrays import Floats
from addcomp.inference.bands import MOST_DEGREES
from addcomp.inference.tests import TestResult
from addcomp.tolerances import ROUNDING, TINY


def pooled_factor(estimates: Floats, factors: Sequence[Floats]) -> Floats:
    """Return F with ``F F' = W + (1 + 1 / m) B``, whose last m columns give the second part.

    W is the mean of the covariances that the `factors` give, and B the covariance of the `estimates`,
    shape (points, m).
    """
    m = len(factors)
    between = (estimates - estimates.mean(1, keepdims=True)) * np.sqrt((1 + 1 / m) / (m - 1))
    return np.hstack([*(factor / np.sqrt(m) for factor in factors), between])


def pooled_degrees(factor: Floats, m: int, complete: float) -> Floats:
    """Return Barnard and Rubin's degrees of freedom for each row of a `pooled_factor`.

    With l the share of the variance that lies between the fits, and c the `complete` data's degrees, their
    inverse is ``l^2 / (m - 1) + (c + 3) / (c (c + 1) (1 - l))``.
    """
    share = np.minimum((factor[:, -m:] ** 2).sum(1) / ((factor**2).sum(1) + TINY), 1 - ROUNDING)
    c = min(complete, MOST_DEGREES)
    inverse: Floats = share**2 / (m - 1) + (c + 3) / (c * (c + 1) * (1 - share))
    return np.maximum(1 / inverse, 1.0)


def pooled_test(tests: Sequence[TestResult]) -> TestResult:
    """Combine m tests by the rule D2, after turning each p-value into a chi-squared d with k degrees.

    k is the median of the tests' own degrees. With ``r = (1 + 1 / m) var(sqrt(d))``, the statistic
    ``(mean(d) / k - r (m + 1) / (m - 1)) / (1 + r)`` is F with k and ``k^(-3 / m) (m - 1) (1 + 1 / r)^2``.
    """
    m, k = len(tests), max(int(np.median([test.df for test in tests])), 1)
    statistics = chdtri(k, np.maximum([test.pvalue for test in tests], TINY))
    ratio = max((1 + 1 / m) * float(np.sqrt(statistics).var(ddof=1)), ROUNDING)
    statistic = max((statistics.mean() / k - ratio * (m + 1) / (m - 1)) / (1 + ratio), 0.0)
    degrees = min(k ** (-3 / m) * (m - 1) * (1 + 1 / ratio) ** 2, MOST_DEGREES)
    return TestResult(tests[0].hypothesis, float(statistic), k, float(fdtrc(k, degrees, statistic)))
