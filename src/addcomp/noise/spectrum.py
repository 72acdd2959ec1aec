"""White noise plus an AR(1) process, fitted to the spectrum of residuals by Whittle's likelihood.

A fit along time removes the slowest waves and leaves the others as they were. So the spectrum above some
frequency is that of the noise, while the residuals' autocorrelations are all too small.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len, rfft
from scipy.special import expit

from addcomp.arrays import Floats, Indices
from addcomp.tolerances import TINY

BAND_RATIO = 1.25
"""Ratio of the ends of a band of frequencies, over which an AR(1) spectrum is nearly flat."""

SHARES = expit(np.linspace(-8, 8, 49))
"""The shares of the variance that the process may have."""

MEMORIES = 32
"""Values of ``1 / (1 - rho)``, evenly spaced in their logarithm from 1 to a quarter of the series."""


class Process(NamedTuple):
    """The variances of the `white` and the `serial` part, the latter's `rho`, and how sure they are.

    `evidence` is the root of the deviance against white noise alone. `degrees` are those of freedom of
    the spectrum at the slowest frequency that matters.
    """

    white: float
    serial: float
    rho: float
    evidence: float
    degrees: float


@dataclass(frozen=True)
class Spectrum:
    """The mean `power` of weighted residuals in bands, each at an `angle` and with `counts` complex terms.

    A last band, with no angle, holds the scatter among rows at the same step. `white` is the power of white
    noise of variance 1; `same` and `next` sum the products of the weights at the same and at adjacent steps.
    """

    power: Floats
    counts: Floats
    angle: Floats
    edge: float
    white: float
    same: float
    next: float
    length: int

    @classmethod
    def of(cls, steps: Indices, weights: Floats, residuals: Floats, removed: float) -> "Spectrum":
        """Transform the totals at each of the `steps`. The first `removed` half cycles are left out."""
        scores = weights * residuals
        totals, mass = np.bincount(steps, scores), np.bincount(steps, weights)
        size = next_fast_len(2 * len(totals), real=True)
        periodogram, angle = np.abs(rfft(totals, size)) ** 2, 2 * np.pi / size * np.arange(size // 2 + 1)
        first, last = min(removed * size / 2 / len(totals), size / 8) + 2, size // 2
        edges = np.unique(
            np.geomspace(first, last, 2 + int(np.log(last / first) / np.log(BAND_RATIO))).astype(np.intp)
        )
        widths, filled, squares = np.diff(edges), mass > 0, scores @ residuals
        spare = len(steps) - int(filled.sum())
        within = max(float(squares - (totals[filled] ** 2 / mass[filled]).sum()), 0.0) / max(spare, 1)
        return cls(
            np.append(np.add.reduceat(periodogram[:last], edges[:-1]) / widths, within),
            np.append(widths * filled.sum() / size, spare / 2),
            np.sqrt(angle[edges[:-1]] * angle[edges[1:] - 1]),
            float(angle[edges[0]]),
            float(scores @ scores / (squares + TINY) * len(steps)),
            float(mass @ mass),
            float(mass[1:] @ mass[:-1]),
            len(totals),
        )

    @property
    def _gaps(self) -> Floats:
        return np.geomspace(1, 4 / self.length, MEMORIES)

    def deviances(self) -> tuple[float, float]:
        """Return the deviance of white noise of variance 1, and the least of any with an AR(1) part."""
        white = 2 * self.counts[:-1] @ (np.log(self.white) + self.power[:-1] / self.white - 1)
        return float(white), float(self._deviance(1 - self._gaps)[0].min())

    def fitted(self, slowest: float | None) -> Process:
        """Average ``log(1 - rho)`` over its posterior, and fit the variances given that rho.

        `slowest` counts the half cycles of the slowest wave that matters, by default the first band's.
        """
        gap = self._gaps
        deviance, variance = self._deviance(1 - gap)
        posterior = np.exp((deviance.min() - deviance) / 2) * np.sqrt(gap)[:, None]  # Jeffreys' prior
        posterior /= posterior.sum()
        rho = 1 - float(np.exp(posterior.sum(1) @ np.log(gap)))
        angle = self.angle[:1] if slowest is None else np.array([np.pi * slowest / self.length])
        level = np.log(self._shape(1 - gap, angle)[..., 0] * variance + TINY)
        doubt = (posterior * (level - (posterior * level).sum()) ** 2).sum()
        evidence = np.sqrt(max(deviance[:, 0].min() - deviance.min(), 0))
        deviance, variance = (each[0] for each in self._deviance(np.array([rho])))
        weight = np.exp((deviance.min() - deviance) / 2)
        white, serial = np.array([1 - SHARES, SHARES]) @ (weight * variance) / weight.sum()
        return Process(float(white), float(serial), rho, float(evidence), float(2 / (doubt + TINY)))

    def _shape(self, rho: Floats, angle: Floats) -> Floats:
        """Return the expected power for a variance of 1, shape (rho, shares, angles).

        Gaps and uneven weights spread some of the process evenly over all frequencies, but only of the
        part that is `left` above the first band's edge.
        """
        rho = rho[:, None, None]
        density = (1 - rho**2) / (1 - 2 * rho * np.cos(angle) + rho**2)
        left, share = (
            1 - np.arctan((1 + rho) / (1 - rho) * np.tan(self.edge / 2)) * 2 / np.pi,
            SHARES[:, None],
        )
        return np.asarray(
            (1 - share) * self.white + share * (self.next * density + (self.same - self.next) * left)
        )

    def _deviance(self, rho: Floats) -> tuple[Floats, Floats]:
        """Return ``2 sum(counts * log(expected))`` at the best variance, and that variance: (rho, shares)."""
        shape = self._shape(rho, self.angle)
        shape = np.concatenate([shape, np.broadcast_to((1 - SHARES)[:, None], (*shape.shape[:2], 1))], axis=2)
        variance = self.power / shape @ self.counts / self.counts.sum() + TINY
        return 2 * (np.log(shape) @ self.counts + self.counts.sum() * np.log(variance)), variance
