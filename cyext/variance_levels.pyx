"""The noise variance along x, by binary segmentation, with a log-linear drift within each segment.

A table has a row for each run of data rows along x, with the fields of `Run`.
"""

import numpy as np

from libc.math cimport exp, fabs, log, log1p

from addcomp import tolerances

RUN_ROWS = 4
"""Sub-cells are pooled into runs of this many rows, whose scatter about their mean misfit hardly touches."""

# Chi-squares from which the variance is taken to jump, or to drift. Noise reaches each in under 1%.
cdef double CHANGE = 14.0, TREND = 11.0
# A quiet stretch is drawn towards the variance around it by the rows that hold this many events.
cdef double PRIOR_EVENTS = 1.5
cdef double NEAR_ROWS = 2 * RUN_ROWS  # on each side of a cut
cdef double TINY = tolerances.TINY, NEGLIGIBLE = tolerances.NEGLIGIBLE

ctypedef struct Run:
    double rows
    double end  # the rows up to it
    double degrees, squares  # whose mean is the variance times the degrees
    double second, fourth  # the sums of w e**2 and of its square

ctypedef struct Stretch:
    double rows, degrees, squares, mean
    double dispersion  # the variance of a squared residual over its squared mean, and at least 2


cdef Stretch stretch_of(const Run* runs, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef double rows = 0.0, degrees = 0.0, squares = 0.0, second = 0.0, fourth = 0.0
    cdef Py_ssize_t i
    for i in range(first, stop):
        rows, degrees, squares = rows + runs[i].rows, degrees + runs[i].degrees, squares + runs[i].squares
        second, fourth = second + runs[i].second, fourth + runs[i].fourth
    cdef double kurtosis = fourth * rows / (second * second + TINY)
    return Stretch(rows, degrees, squares, squares / (degrees + TINY), max(kurtosis - 1, 2.0))


cdef inline double event_rate(double dispersion) noexcept nogil:
    """Return about the share of rows that carry the noise: 1 if it is normal, and p for events of rate p."""
    return (2.0 / dispersion) ** (4.0 / 3.0)


cpdef double drawn_to(Stretch own, double level, double dispersion) noexcept nogil:
    """Return a stretch's mean, shrunk towards a higher `level` as the noise in the squares warrants."""
    cdef double prior = PRIOR_EVENTS / event_rate(dispersion)
    return max(own.mean, (own.squares + prior * level) / (own.degrees + prior))


cdef inline (double, double) chi_squares(
    double squares, double degrees, Stretch whole, double no_event
) noexcept nogil:
    """Return two chi-squares of a part's variance against that of the rest of the `whole`.

    The second is the gamma deviance over the dispersion. It overrates a quiet side if the noise comes
    in rare events, so the first is -2 log of the chance that such a side has no event at all.
    """
    cdef double rest = whole.degrees - degrees, mean = whole.mean + TINY
    if min(degrees, rest) < 1:
        return 0.0, 0.0
    cdef double own = max(squares, TINY) / mean / degrees
    cdef double other = max(whole.squares - squares, TINY) / mean / rest
    cdef double deviance = -2 * (degrees * log(own + TINY) + rest * log(other + TINY))
    return no_event * (degrees if own < 1 else rest), deviance / whole.dispersion


cdef inline double without_event(Stretch whole) noexcept nogil:
    return -2 * log1p(NEGLIGIBLE - event_rate(whole.dispersion))


cdef void fill(
    const Run* runs, Py_ssize_t first, Py_ssize_t stop, Stretch whole, double level, bint split,
    double* out,
) noexcept nogil:
    """Give the runs their variances about their `level`. After a `split`, a drift needs little evidence."""
    cdef double squares = 0.0, degrees = 0.0, best = CHANGE, no_event = without_event(whole), quiet, deviance
    cdef Py_ssize_t i, cut = 0
    for i in range(first, stop - 1):
        squares, degrees = squares + runs[i].squares, degrees + runs[i].degrees
        quiet, deviance = chi_squares(squares, degrees, whole, no_event)
        if quiet > CHANGE and deviance > best:
            best, cut = deviance, i + 1
    if cut == 0:
        drift(runs, first, stop, whole, level, 1.0 if split else TREND, out)
        return
    cdef Stretch left = stretch_of(runs, first, cut), right = stretch_of(runs, cut, stop)
    fill(runs, first, cut, left, drawn_to(left, level, whole.dispersion), True, out)
    fill(runs, cut, stop, right, drawn_to(right, level, whole.dispersion), True, out)
    # The cut is uncertain, and a noisy row among quiet ones would pass for a spike.
    level = max(out[cut - 1], out[cut])
    for i in range(first, stop):
        if fabs(middle(runs, i) - runs[cut - 1].end) < NEAR_ROWS:
            out[i] = max(out[i], level)


cdef inline double middle(const Run* runs, Py_ssize_t i) noexcept nogil:
    return runs[i].end - runs[i].rows / 2


cdef void drift(
    const Run* runs, Py_ssize_t first, Py_ssize_t stop, Stretch whole, double level, double least,
    double* out,
) noexcept nogil:
    """Spread the `level` over the runs, along a shrunk slope if its chi-square reaches `least`."""
    cdef double centre = 0.0, information = 0.0, slope = 0.0, total = 0.0, evidence = 0.0
    cdef Py_ssize_t i, measured = 0
    for i in range(first, stop):
        centre, out[i] = centre + middle(runs, i) * runs[i].degrees, level
        measured += runs[i].degrees != 0
    if measured < 2:
        return
    centre /= whole.degrees
    for i in range(first, stop):
        information += (middle(runs, i) - centre) ** 2 * runs[i].degrees
        slope += (middle(runs, i) - centre) * runs[i].squares
    slope = slope / (whole.mean + TINY) / information
    evidence = slope * slope * information / whole.dispersion
    if evidence >= least:
        for i in range(first, stop):
            out[i] = exp(min(max(slope * (1 - 1 / evidence) * (middle(runs, i) - centre), -1.0), 1.0))
            total += out[i] * runs[i].degrees
        for i in range(first, stop):
            out[i] *= level * whole.degrees / total


cdef const Run* runs_in(const double[:, ::1] table) except NULL:
    if table.shape[0] == 0 or table.shape[1] * sizeof(double) != sizeof(Run):
        raise ValueError("the table has the wrong shape")
    return <const Run*>&table[0, 0]


def stretch(const double[:, ::1] table):
    """Return all the runs' ``rows``, ``degrees``, ``squares``, ``mean`` and ``dispersion``, by name."""
    return stretch_of(runs_in(table), 0, table.shape[0])


def difference(Stretch part, Stretch whole):
    """Return the lesser chi-square of a `part`'s variance against that of the rest of the `whole`."""
    return min(chi_squares(part.squares, part.degrees, whole, without_event(whole)))


def levels(const double[:, ::1] table, double level):
    """Return the variance in each run, given the `level` of them all."""
    result = np.empty(table.shape[0])
    cdef double[::1] out = result
    cdef const Run* runs = runs_in(table)
    with nogil:
        fill(runs, 0, table.shape[0], stretch_of(runs, 0, table.shape[0]), level, False, &out[0])
    return result
