"""Every smooth term from one fit."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import addcomp
from addcomp import AddcompError

FORMULA = "z ~ s(v, by=g) + s(w) + s(x)"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA, {}),
        (FORMULA, {"method": "select", "theta": 1.0}),
        (FORMULA, {"noise": addcomp.Clustered("h"), "knots": {"x": np.linspace(0, 1, 9)}}),
        ("Surv(exp(z), h < 20) ~ s(v, k=4) + s(w) + s(x)", {"family": "cox"}),
    ],
)
def test_a_term_is_the_fit_with_that_target(data, formula, options):
    fit = addcomp.fit(formula, data, target="w", **options)
    for name in ("x", "v"):
        term, alone = fit.term(name), addcomp.fit(formula, data, target=name, **options)
        assert_frame_equal(term.curve(), alone.curve(), rtol=1e-6)
        assert term.edf == pytest.approx(alone.edf)
    assert fit.term("s(w)") is fit
    assert fit.terms[1:] == ("s(w)", "s(x)")


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
@pytest.mark.parametrize("change", ["value", "missing", "response", "weights", "order"])
def test_arrays_that_were_changed_in_place_are_noticed(tmp_path, family, change):
    X, (z, weights) = (
        np.random.default_rng(0).uniform(size=(300, 3)),
        np.random.default_rng(1).uniform(1, 2, (2, 300)),
    )
    fit = addcomp.fit_arrays(X, z, weights=weights, family=family)
    asked = addcomp.fit_arrays(X, z, weights=weights, family=family)
    before = addcomp.fit_arrays(X, z, 2, weights=weights, family=family).curve()
    asked.term("x1")
    if change == "order":
        X[:], z[:], weights[:] = X[::-1].copy(), z[::-1].copy(), weights[::-1].copy()
    else:
        {"response": z, "weights": weights}.get(change, X[:, 2])[7] += np.nan if change == "missing" else 1e-6
    with pytest.raises(AddcompError, match="changed since the fit"):
        fit.term("x2")
    fit.save(tmp_path / "fit")
    assert_frame_equal(addcomp.load(tmp_path / "fit").curve(), fit.curve())
    assert_frame_equal(asked.term("x2").curve(), before, rtol=1e-6)


def test_a_streamed_fit_reads_its_file_again_unless_that_has_changed(data, tmp_path):
    data.to_parquet(path := tmp_path / "rows.parquet", row_group_size=200)
    fit = addcomp.fit(FORMULA, path)
    assert_frame_equal(fit.term("w").curve(), addcomp.fit(FORMULA, path, target="w").curve())
    data.assign(x=data.x[::-1].to_numpy()).to_parquet(path, row_group_size=200)
    with pytest.raises(AddcompError, match="changed since the fit"):
        fit.term("x")


def test_a_pickle_or_a_lean_file_keeps_the_terms_that_were_asked_for(data, tmp_path):
    fit = addcomp.fit(FORMULA, data)
    curve = fit.term("x").curve()
    fit.save(tmp_path / "fit", terms=False)
    for copy in (addcomp.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert_frame_equal(copy.term("x").curve(), curve)
        with pytest.raises(AddcompError, match=r"saved without s\(w\)"):
            copy.term("w")


def test_a_term_that_others_determine_is_refused_but_does_not_stop_saving_or_the_page(data, tmp_path):
    fit = addcomp.fit("z ~ s(x) + s(w) + s(one)", data.assign(one=1.0))
    with pytest.raises(addcomp.NotIdentifiableError):
        fit.term("one")
    fit.save(tmp_path / "fit")
    assert len(addcomp.load(tmp_path / "fit").plot_terms().axes) == 2


def test_a_surface_is_its_part_of_the_predictions(data):
    fit = addcomp.fit("z ~ s(x) + te(w, v)", data.assign(z=data.z + data.w * data.v))
    surface = fit.term("te(w, v)")
    table = surface.surface(data)
    assert_allclose(np.ptp(fit.predict(data.assign(x=0.5)) - table.estimate), 0, atol=1e-10)
    truth = np.sin(data.w) + data.w * data.v
    assert (truth - truth.mean()).between(table.lower, table.upper).mean() > 0.85
    assert table.se.median() < 0.2
    assert table.near_data.mean() > 0.95


def test_the_page_has_each_curve_and_each_map(data):
    figure = addcomp.fit("z ~ s(x) + s(log(h + 1)) + te(w, day)", data.assign(x=data.v)).plot_terms(
        color="C2"
    )
    figure.canvas.draw()
    curve, other, surface, _ = figure.axes
    assert [ax.get_xlabel()[0] for ax in (curve, other, surface)] == ["x", "h", "w"]
    assert surface.get_ylabel() == "day (Europe/Paris)"
    assert curve.get_ylim() == other.get_ylim()
