"""What every family offers: the ways in, the scales, streams, files and noise models."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from family_data import table
from scipy.special import expit

import addcomp

DATA = table(1500).assign(answer=lambda d: np.where(d.binary == 1, "yes", "no"))
AT = [0.1, 0.35, 0.9]
MODELS = {
    "binomial": "answer ~ s(x) + s(v) + g",
    "poisson": "count ~ s(x) + s(v) + g + offset(log(exposure))",
    "negbin": "spread ~ s(x) + s(v) + g + offset(log(exposure))",
    "gamma": "amount ~ s(x) + s(v) + g + offset(log(exposure))",
    "cox": "Surv(stop, event) ~ s(x) + s(v) + g + strata(centre)",
}
every_family = pytest.mark.parametrize("family", MODELS)


def fitted(family, data=DATA, **options):
    return addcomp.fit(MODELS[family], data, family=family, **options)


@every_family
@pytest.mark.parametrize("method", ["average", "select"])
def test_the_curve_is_near_the_truth_and_centred_by_the_user_s_weights(family, method):
    fit, truth = fitted(family, weights="w", method=method), np.sin(5 * DATA.x)
    curve = fit.component(DATA.x)
    assert np.average(curve, weights=DATA.w) == pytest.approx(0, abs=1e-4)
    assert np.mean((curve - truth + np.average(truth, weights=DATA.w)) ** 2) < 0.04


@every_family
def test_row_order_changes_nothing(family):
    np.testing.assert_allclose(fitted(family, DATA[::-1]).curve(AT), fitted(family).curve(AT), rtol=1e-6)


def test_the_forms_of_a_binomial_response_agree():
    first, *others = (
        addcomp.fit(f"{y} ~ s(x)", DATA, family="binomial") for y in ("binary", "answer", "binary > 0")
    )
    for other in (*others, addcomp.fit_arrays(DATA[["x"]], DATA.answer, family="binomial")):
        np.testing.assert_allclose(other.curve(AT), first.curve(AT))
    backwards = DATA.assign(answer=pd.Categorical(DATA.answer, ["yes", "no"]))
    np.testing.assert_allclose(
        addcomp.fit("answer ~ s(x)", backwards, family="binomial").fitted, 1 - first.fitted
    )
    counts = addcomp.fit("cbind(yes, no) ~ s(x)", DATA, family="binomial")
    np.testing.assert_allclose(
        addcomp.fit("share ~ s(x)", DATA, family="binomial", weights="trials").curve(AT), counts.curve(AT)
    )
    np.testing.assert_allclose(
        addcomp.fit_arrays(DATA.x, DATA[["yes", "no"]], family="binomial").curve(AT), counts.curve(AT)
    )


def test_arrays_take_survival_times():
    arrays = addcomp.fit_arrays(
        DATA[["x", "v"]].to_numpy(), DATA[["stop", "event"]].to_numpy(float), family="cox"
    )
    formula = addcomp.fit("Surv(stop, event) ~ s(x) + s(v)", DATA, family="cox")
    np.testing.assert_allclose(arrays.curve(AT), formula.curve(AT))


@every_family
def test_ratios_are_the_exponential_of_the_curve_on_a_log_axis(family):
    fit = fitted(family)
    link, ratio = (fit.curve(AT, reference=0.35, scale=scale) for scale in ("link", "ratio"))
    np.testing.assert_allclose(
        ratio[["estimate", "lower", "upper"]], np.exp(link[["estimate", "lower", "upper"]])
    )
    ax = fit.plot(reference=0.35, scale="ratio", residuals="binned")
    assert ax.get_yscale() == "log"
    assert "ratio" in ax.get_ylabel().lower()
    assert fit.plot_residuals().axes[0].get_ylabel() == "Deviance residual"
    plt.close("all")


def test_least_squares_has_no_ratios_and_names_the_family_to_try():
    binary, count, amount = (addcomp.fit(f"{y} ~ s(x)", DATA) for y in ("binary", "count", "amount"))
    assert "family='binomial'" in str(binary.summary())
    assert "family='poisson'" in str(count.summary())
    assert "family=" not in str(amount.summary())
    with pytest.raises(addcomp.AddcompError, match="needs a family"):
        binary.curve(scale="ratio")


@pytest.mark.parametrize(("family", "inverse"), [("binomial", expit), ("poisson", np.exp)])
def test_predictions_come_on_both_scales(family, inverse):
    fit = fitted(family)
    np.testing.assert_allclose(fit.predict(DATA), inverse(fit.predict(DATA, scale="link")))
    np.testing.assert_allclose(fit.predict(DATA), fit.fitted)
    assert fit.deviance_residuals @ fit.deviance_residuals == pytest.approx(fit.deviance)


@every_family
def test_a_saved_fit_gives_the_same_answers(family, tmp_path):
    fit = fitted(family)
    fit.save(tmp_path / "fit")
    loaded = addcomp.load(tmp_path / "fit")
    assert (loaded.family, loaded.theta, str(loaded.summary())) == (family, fit.theta, str(fit.summary()))
    np.testing.assert_array_equal(loaded.predict(DATA), fit.predict(DATA))
    if family == "cox":
        pd.testing.assert_frame_equal(loaded.survival(DATA[:3]), fit.survival(DATA[:3]))


@pytest.mark.parametrize(
    ("family", "kind"),
    [("binomial", "parquet"), ("poisson", "polars"), ("negbin", "parquet"), ("gamma", "dask")],
)
def test_a_streamed_fit_equals_the_fit_in_memory(family, kind, tmp_path):
    for part in range(3):
        DATA[part::3].to_parquet(tmp_path / f"{part}.parquet", index=False)
    data = {"parquet": str, "polars": pl.scan_parquet, "dask": dd.read_parquet}[kind](tmp_path)
    streamed, whole = fitted(family, data), fitted(family)
    np.testing.assert_allclose(streamed.curve(AT), whole.curve(AT), rtol=1e-6)
    assert streamed.deviance == pytest.approx(whole.deviance)


def test_cox_does_not_stream():
    with pytest.raises(addcomp.AddcompError, match="into memory"):
        fitted("cox", pl.from_pandas(DATA).lazy())


@every_family
def test_each_level_can_have_its_own_curve(family):
    fit = addcomp.fit(MODELS[family].replace("s(x)", "s(x, by=g)"), DATA, family=family)
    for level, rows in DATA.groupby("g"):
        assert fit.component(rows.x, group=level).mean() == pytest.approx(0, abs=1e-4)
    gap = fit.difference("b", "a", AT, scale="ratio")
    assert ((gap.lower < np.exp(0.4)) & (np.exp(0.4) < gap.upper)).all()


@every_family
@pytest.mark.parametrize(
    "noise",
    ["heteroscedastic", addcomp.Clustered("id"), addcomp.Serial(), addcomp.Survey("centre", "id")],
    ids=["robust", "clustered", "serial", "survey"],
)
def test_on_independent_rows_every_noise_model_gives_much_the_same_band(family, noise):
    ratio = fitted(family, noise=noise).curve(AT).se / fitted(family).curve(AT).se
    assert ratio.between(0.8, 1.35).all()


@every_family
def test_clusters_of_copies_tell_no_more_than_one_row_each(family):
    rows = DATA[:500].assign(id=np.arange(500))
    formula = MODELS[family].replace("s(x) + s(v)", "s(x, df=4) + v")
    copies = addcomp.fit(formula, pd.concat([rows] * 4), family=family, noise=addcomp.Clustered("id"))
    single = addcomp.fit(formula, rows, family=family, noise="heteroscedastic")
    np.testing.assert_allclose(copies.curve(AT).se, single.curve(AT).se, rtol=0.06)


@every_family
def test_clusters_of_one_row_give_the_sandwich_of_independent_rows(family):
    formula = MODELS[family].replace("s(x) + s(v)", "s(x, df=4) + v")
    clustered, robust = (
        addcomp.fit(formula, DATA, family=family, noise=noise).curve(AT).se
        for noise in (addcomp.Clustered(np.arange(len(DATA)), correction="CR1"), "heteroscedastic")
    )
    np.testing.assert_allclose(clustered, robust, rtol=1e-3)


def test_overdispersion_widens_the_band_by_default():
    allowed, nominal = (
        addcomp.fit("spread ~ s(x, df=5) + v + g", DATA, family="poisson", noise=noise)
        for noise in ("auto", "equal")
    )
    assert (allowed.curve(AT).se / nominal.curve(AT).se).between(1.1, 2.2).all()
    assert "Dispersion" in str(allowed.summary())


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_an_absorbed_factor_equals_its_indicators(family):
    formula = MODELS[family].replace("s(x) + s(v) + g", "s(x, df=4) + v")
    absorbed, plain = (
        addcomp.fit(formula + end, DATA, family=family, noise="equal") for end in (" | g", " + g")
    )
    np.testing.assert_allclose(absorbed.curve(AT), plain.curve(AT), rtol=1e-5)


def test_cox_names_what_to_use_for_an_absorbed_factor_and_for_ar1():
    with pytest.raises(addcomp.AddcompError, match=r"strata\(g\)"):
        addcomp.fit("Surv(stop, event) ~ s(x) | g", DATA, family="cox")
    with pytest.raises(addcomp.AddcompError, match="Use Serial"):
        fitted("cox", noise=addcomp.AR1())


@pytest.mark.filterwarnings("ignore::addcomp.AddcompWarning")
@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_with_30_events_the_test_keeps_its_level_and_some_power(family):
    def rejects(seed, slope):
        random = np.random.default_rng(seed)
        X = random.uniform(size=(500, 2))
        rate = 0.06 * np.exp(slope * (X[:, 0] - 0.5) + X[:, 1] - 0.5)
        time = random.exponential(1 / rate)
        clumped, censored = random.negative_binomial(rate / 2, 1 / 3), np.c_[np.minimum(time, 1), time < 1]
        fit = addcomp.fit_arrays(
            X, {"binomial": time < 1, "poisson": clumped, "cox": censored}[family], family=family
        )
        return fit.test().pvalue < 0.05

    assert np.mean([rejects(seed, 0) for seed in range(80)]) <= 0.1
    assert np.mean([rejects(seed, 4) for seed in range(10)]) >= 0.5
