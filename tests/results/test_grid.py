"""Default points and plots stay with the rows, however much of the range is empty."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.collections import LineCollection
from numpy.testing import assert_allclose, assert_array_equal

import addcomp

UNIFORM = np.random.default_rng(0).uniform(size=10_000)
BULK = UNIFORM[:500]
FAR = {
    "one": np.r_[BULK, 1e6],
    "on both sides": np.r_[BULK, -999, 1e6],
    "a scatter": np.r_[BULK, 1e5 + 9e5 * UNIFORM[-12:]],
    "a code among few values": np.r_[np.round(BULK * 5) / 5, [999] * 5],
    "among many rows": np.r_[UNIFORM, 1e6],
}


def table(x, **columns):
    noise = np.random.default_rng(1).normal(size=len(x))
    return {"x": x, "z": np.sin(4 * np.clip(x, 0, 11)) + 0.3 * noise, **columns}


def share_of_axis(ax, low, high):
    ax.figure.canvas.draw()
    return np.ptp((ax.transData + ax.transAxes.inverted()).transform([(low, 0), (high, 0)])[:, 0])


@pytest.mark.parametrize("x", FAR.values(), ids=FAR)
def test_far_values_leave_the_points_and_the_plot_to_the_bulk(x, tmp_path):
    fit = addcomp.fit("z ~ s(x)", table(x))
    points = fit.curve().x
    assert (len(points), points.iloc[0], points.iloc[-1]) == (200, x.min(), x.max())
    assert (np.diff(points) > 0).all()
    assert 170 <= points.between(0, 1).sum() <= 190
    fit.save(tmp_path / "fit")
    loaded = addcomp.load(tmp_path / "fit")
    assert_array_equal(loaded.curve().x, points)
    for ax in (fit.plot(residuals=True), loaded.plot(), fit.plot_residuals().axes[0]):
        assert 0.75 < share_of_axis(ax, 0, 1) < 0.9
        assert ax.get_xlim()[1] >= x.max()


def test_streamed_data_get_the_same_points():
    data = table(FAR["one"])
    streamed, in_memory = (addcomp.fit("z ~ s(x)", d) for d in (pl.LazyFrame(data), data))
    assert_array_equal(streamed.curve().x, in_memory.curve().x)


def test_two_stretches_share_the_points_and_no_curve_is_drawn_between_them():
    fit = addcomp.fit("z ~ s(x)", table(np.r_[BULK, 10 + BULK]))
    assert_array_equal(np.histogram(fit.curve().x, [0, 1, 10, 11])[0], [96, 8, 96])
    x, y = fit.plot().lines[-1].get_data()
    between = (x > BULK.max()) & (x < 10 + BULK.min())
    assert_array_equal(np.isnan(y), between)
    assert_allclose(y[~between], fit.component(x[~between]), atol=1e-12)
    assert fit.plot(at=np.linspace(1, 10)).get_xscale() == "linear"


@pytest.mark.parametrize(
    "x",
    [BULK, np.exp(3 * BULK), np.resize([0.0, 1, 10, 100], 500), np.arange(500) % 20 + BULK / 100],
    ids=["uniform", "skewed", "doses", "twenty waves"],
)
def test_other_data_keep_even_points_and_a_linear_axis(x):
    fit = addcomp.fit("z ~ s(x)", table(x))
    assert_array_equal(fit.curve().x, np.linspace(x.min(), x.max(), 200))
    assert fit.plot().get_xscale() == "linear"


def test_a_thin_tail_of_a_large_sample_is_not_taken_for_a_gap():
    x = np.r_[np.random.default_rng(0).uniform(size=100_000), np.linspace(1, 10, 20)]
    assert_array_equal(addcomp.fit("z ~ s(x)", table(x)).curve().x, np.linspace(x.min(), 10, 200))


def test_a_far_value_keeps_its_interval_its_tick_and_the_rug():
    fit = addcomp.fit("z ~ s(x)", table(FAR["among many rows"]))
    ax = fit.plot()
    bar, rug = (lines.get_segments() for lines in ax.collections if isinstance(lines, LineCollection))
    assert_allclose(bar[0][:, 1], fit.curve([1e6]).loc[0, ["lower", "upper"]])
    assert len(rug) > 1000
    assert {"0.4", "1e+06"} <= {label.get_text() for label in ax.get_xticklabels()}


def test_a_far_date_is_labelled_as_a_date():
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.r_[np.round(300 * BULK), -18262], "D")
    ax = addcomp.fit("z ~ s(day)", table(FAR["one"], day=day)).plot()
    first, *rest = (label.get_text() for label in ax.get_xticklabels())
    assert (first, {label[:4] for label in rest}) == ("1970-01-01", {"2020"})


@pytest.mark.parametrize("rows", [500, 10_000])
@pytest.mark.parametrize("method", ["average", "select"])
def test_one_levels_far_value_takes_no_points_from_any_level_or_difference(rows, method):
    x = np.r_[1e6, UNIFORM[1:rows]]
    fit = addcomp.fit("z ~ s(x, by=g)", table(x, g=np.resize(["a", "b"], rows)), method=method)
    assert 185 <= (fit.curve(group="a").x <= 1).sum() <= 190
    assert fit.curve(group="b").x.max() < 1.01
    assert fit.difference("a", "b").x.max() < 1.01


def test_a_difference_covers_the_common_range_and_refuses_an_empty_one():
    g = np.repeat(["a", "b", "c"], 500)
    fit = addcomp.fit("z ~ s(x, by=g)", table(np.r_[BULK, 0.5 + BULK, 2 + BULK], g=g))
    assert_allclose(fit.difference("a", "b").x, np.linspace(0.5, 1, 200), atol=0.01)
    with pytest.raises(addcomp.AddcompError, match=r"x for 'a' and 'c' do not overlap.*at="):
        fit.difference("a", "c")
    with pytest.warns(addcomp.AddcompWarning, match="outside the fitted range"):
        assert np.isfinite(fit.difference("a", "c", at=[1.5]).se).all()
