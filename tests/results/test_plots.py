"""Plots draw what `curve` computes."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.collections import LineCollection, PathCollection
from numpy.testing import assert_allclose

import addcomp

FORMULA = "z ~ s(x) + s(w) + g"


def drawn(ax, kind):
    return next(collection for collection in ax.collections if isinstance(collection, kind))


@pytest.mark.parametrize("options", [{}, {"reference": 0.2, "level": 0.8}, {"derivative": 1}])
def test_the_line_and_the_band_are_those_of_curve(data, options):
    fit, ax = addcomp.fit(FORMULA, data), plt.subplots()[1]
    assert fit.plot(ax, **options) is ax
    x, y = ax.lines[-1].get_data()
    curve = fit.curve(x, **options)
    assert_allclose(y, curve.estimate)
    assert_allclose(
        np.unique(ax.collections[0].get_paths()[0].vertices[:, 1]), np.union1d(curve.lower, curve.upper)
    )


def test_a_jump_is_drawn_within_the_gap_between_two_rows(data):
    x, y = addcomp.fit(FORMULA, data).plot().lines[-1].get_data()
    before, after = np.interp([data.x[data.x < 0.4].max(), data.x[data.x > 0.4].min()], x, y)
    assert after - before == pytest.approx(3, abs=0.2)


def test_partial_residuals_follow_the_reference_and_the_rug_marks_the_rows(data):
    fit = addcomp.fit(FORMULA, data)
    ax = fit.plot(residuals=True, reference=0.2)
    partial = fit.component(data.x) - fit.component(0.2) + fit.residuals
    assert_allclose(drawn(ax, PathCollection).get_offsets(), np.column_stack([data.x, partial]))
    assert_allclose([tick[0, 0] for tick in drawn(ax, LineCollection).get_segments()], data.x)
    assert "relative to x = 0.2" in ax.get_ylabel()
    with pytest.raises(addcomp.AddcompError, match="not to its derivative"):
        fit.plot(residuals=True, derivative=1)


def test_names_are_drawn_as_typed(data):
    name = r"$\cost in $"
    fit = addcomp.fit(f"`${name}$` ~ s(`{name}`, by=g)", data.rename(columns={"x": name, "z": f"${name}$"}))
    ax = fit.plot()
    for figure in (ax.figure, fit.plot_residuals()):
        figure.canvas.draw()  # This fails if the name is read as mathematics.
    assert ax.get_xlabel() == name
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$b$", "<c>", "_a"]
    assert [text.get_text() for text in fit.plot(group="_a").get_legend().get_texts()] == ["_a"]


def test_dates_lie_on_a_date_axis_and_durations_are_in_days(data):
    ax = addcomp.fit("z ~ s(day)", data).plot(derivative=1)
    ax.figure.canvas.draw()
    assert abs(dates.num2date(ax.lines[-1].get_xdata()[0]) - data.day.min()) < pd.Timedelta(seconds=1)
    assert "2021" in [label.get_text() for label in ax.get_xticklabels()]
    assert "per day" in ax.get_ylabel()
    assert addcomp.fit("z ~ s(t)", data.assign(t=data.day - data.day[0])).plot().get_xlabel() == "t (days)"


def test_many_rows_are_thinned_but_keep_their_extremes():
    x, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    fit = addcomp.fit_arrays(x, x + noise)
    ax = fit.plot(residuals="points")
    assert len(drawn(ax, PathCollection).get_offsets()) == 10_000
    assert len(drawn(ax, LineCollection).get_segments()) <= 1501
    points = drawn(fit.plot_residuals().axes[0], PathCollection).get_offsets()
    assert len(points) <= 10_002
    assert np.ptp(points[:, 1]) == np.ptp(fit.residuals)


def test_a_loaded_fit_draws_the_same_curve_but_has_no_residuals(data, tmp_path):
    fit = addcomp.fit("z ~ s(day) + s(w)", data)
    fit.save(tmp_path / "fit")
    loaded = addcomp.load(tmp_path / "fit")
    assert_allclose(loaded.plot().lines[-1].get_data(), fit.plot().lines[-1].get_data())
    with pytest.raises(addcomp.AddcompError, match="holds no rows"):
        loaded.plot(residuals=True)


def test_many_residuals_are_binned_into_their_means():
    x, noise = np.random.default_rng(0).normal(size=(2, 27_000))
    points = drawn(addcomp.fit_arrays(x, x + noise).plot(residuals=True), PathCollection).get_offsets()
    assert_allclose(points[:, 0], np.sort(x).reshape(30, -1).mean(1), atol=0.01)
    assert_allclose(
        points[:, 1], (x + noise - np.mean(x + noise))[x.argsort()].reshape(30, -1).mean(1), atol=0.01
    )


def test_groups_are_drawn_at_their_heights_and_in_the_users_style(data):
    fit = addcomp.fit("z ~ s(x, by=g)", data)
    lines = fit.plot(at=[0.2, 0.7], color=["red", "green", "blue"], ls="--", lw=3).lines[-3:]
    gap = fit.difference("_a", "$b$", [0.2, 0.7]).estimate
    assert_allclose(lines[2].get_ydata() - lines[0].get_ydata(), gap)
    assert (lines[1].get_color(), lines[1].get_linestyle(), lines[1].get_linewidth()) == ("green", "--", 3)
    assert_allclose(fit.plot_difference("_a", "$b$", at=[0.2, 0.7]).lines[-1].get_ydata(), gap)


def test_the_axis_of_a_transformed_target_keeps_its_coordinates_and_shows_raw_values(data):
    ax = addcomp.fit("z ~ s(log(u))", data.assign(u=10 ** (4 * data.x))).plot()
    ax.figure.canvas.draw()
    labels = [float(label.get_text().replace(",", "")) for label in ax.get_xticklabels()]
    assert_allclose(np.log(labels), ax.get_xticks())
    assert {10, 100, 1000} <= set(labels)
