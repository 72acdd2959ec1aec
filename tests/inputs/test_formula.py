"""Formulas mean what they mean in R and mgcv, or are refused with our spelling."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from addcomp import AddcompError, limits
from addcomp.inputs.prepare import prepare

RNG = np.random.default_rng(0)
N = 120
DATA = pd.DataFrame(
    {name: RNG.uniform(0.5, 3, N) for name in "yxwv"}
    | {"g": RNG.choice(list("abc"), N), "h": RNG.choice(list("pq"), N), "m": RNG.integers(8, 12, N)}
)
X, W = DATA.x.to_numpy(), DATA.w.to_numpy()


def terms(right, data=DATA, target=None):
    return prepare(f"y ~ {right}", data, target=target).schema.terms


def model_matrix(prepared):
    rows, columns = prepared.data, {}
    for term in prepared.schema.terms.parametric:
        value = np.ones(len(rows)) if term.value is None else rows.numeric[term.value]
        codes = 0 if term.factor is None else rows.codes[term.factor]
        columns |= {name: value * (codes == level) for level, name in zip(term.kept, term.names, strict=True)}
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("I(x^2)", X**2),
        ("I(-x^2 + 1)", 1 - X**2),
        ("I(2 * x^-1)", 2 / X),
        ("I(x^2^w)", X ** (2**W)),
        ("I(x**2 / w)", X**2 / W),
        ("np.log(x)", np.log(X)),
        ("log(x, 2)", np.log2(X)),
        ("pmax(x - 1, 0)", np.maximum(X - 1, 0)),
        ("sin(2 * pi * x)", np.sin(2 * np.pi * X)),
        ("I(x > 1 & w < 2 | x > 2.5)", (X > 1) & (W < 2) | (X > 2.5)),
        ("I(!x > 1 & TRUE)", X <= 1),
        ("ifelse(g == 'a', x, 0L)", np.where(DATA.g == "a", X, 0)),
        ("I(x * (m != 9))", X * (DATA.m != 9)),
    ],
)
def test_expressions_follow_the_rules_of_r(expression, expected):
    prepared = prepare(f"y ~ s({expression})", DATA, target=None)
    np.testing.assert_allclose(prepared.data.numeric[0], expected, rtol=1e-14)
    assert prepared.schema.terms.numeric_labels == (expression,)


def test_a_column_named_pi_wins_over_the_constant():
    rows = prepare("y ~ s(I(pi * x))", DATA.assign(pi=W), target=None).data
    np.testing.assert_array_equal(rows.numeric[0], W * X)


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        (name, name)
        for name in ["Solar.R", "class", "lambda", "in", "None", "âge", "a\u0302ge", "s", ".x", "T"]
    ]
    + [
        (name, f"`{name}`")
        for name in ["my x", "cost$", "a<b", "I(x^2)", "a~b, (c", "it's", "2020", "TRUE", "."]
    ]
    + [("log(`a b`)", r"`log(\`a b\`)`")],
)
def test_any_name_works_and_shows_as_typed(name, typed):
    prepared = prepare(f"y ~ s(w) + s({typed}) + log({typed}):g", DATA.assign(**{name: X}), target=name)
    assert prepared.schema.terms.target.label == f"s({name})"
    assert prepared.schema.terms.parametric[0].names[0] == f"log({name}):ga"
    np.testing.assert_array_equal(prepared.data.numeric[1], X)


@pytest.mark.parametrize(
    ("term", "k", "df", "period"),
    [
        ("s(w, k=20, bs='cr')", 20, None, None),
        ("s(w, k = -1)", None, None, None),
        ("s(w, df=8)", None, 8, None),
        ("s(w, k=8, fx=TRUE)", None, 7, None),
        ("s(w, fx=T)", None, 9, None),
        ('s(w, bs="cc", k=8, fx=True, period=24)', None, 6, (0, 24)),
        ("s(w, bs='cc', period=c(0.5, 12.5))", None, None, (0.5, 12.5)),
        ("s(w, period=(-pi, pi))", None, None, (-np.pi, np.pi)),
        ("te(w, v, k=c(4, 6), bs=c('cr', 'tp'))", 6, None, None),
        ("s(w, v, k=100)", 10, None, None),
    ],
)
def test_the_options_of_a_smooth_have_their_meaning_in_mgcv(term, k, df, period):
    (smooth,) = terms(f"s(x) + {term}").smooths
    assert (smooth.label, smooth.k, smooth.df, smooth.period) == (term, k, df, period)


@pytest.mark.parametrize("target", ["x", "log(x)", "log( x )", "s(log(x), k=5)", "s(log(`x`),k=5)"])
def test_the_target_is_found_by_term_variable_or_column(target):
    assert terms("s(w) + s(log(x), k=5)", target=target).target.label == "s(log(x), k=5)"


def test_the_default_target_is_the_first_curve():
    assert terms("v + te(w, v) + s(x) + s(m)").target.label == "s(x)"


@pytest.mark.parametrize(("target", "message"), [("x", "whole term"), ("logx", r"mean 'log\(x\)'")])
def test_an_ambiguous_or_unknown_target_is_refused(target, message):
    with pytest.raises(AddcompError, match=message):
        terms("s(log(x)) + s(I(x * w))", target=target)


@pytest.mark.parametrize("right", ["s(x, by=g)", "s(x, by=factor(g)) + g", "g + s(x, by=g) + s(w, by=g)"])
def test_a_by_factor_has_one_position_and_one_main_effect(right):
    model = terms(right)
    assert model.levels == (("a", "b", "c"),)
    assert [(term.factor, term.names) for term in model.parametric] == [(model.target.by, ("gb", "gc"))]


def test_offsets_are_summed_and_taken_from_the_response():
    prepared = prepare("log(y) ~ s(x) + offset(log(w)) + offset(v)", DATA, target=None)
    np.testing.assert_allclose(prepared.offset, np.log(W) + DATA.v)
    np.testing.assert_allclose(prepared.data.response, np.log(DATA.y) - prepared.offset)


def test_a_dot_stands_for_the_columns_without_another_role():
    model = prepare("y ~ s(x) + factor(m) + . - h", DATA, target=None, weights="v").schema.terms
    assert [term.label for term in model.parametric] == ["factor(m)", "w", "g"]


@pytest.mark.r
def test_parametric_columns_equal_those_of_model_matrix(tmp_path):
    rights = [
        *["g * h", "h:g", "g + g:h", "g/w", "w * g", "w:g + v", "w:v + log(w)", "g * h * w", "h %in% g + g"],
        *["(g + factor(m) + w)^2 - g:w", "I(w > 1) * h", "w + w:g:h", "g:h + g:factor(m)"],
    ]
    DATA.to_csv(tmp_path / "data.csv", index=False)
    script = "d <- read.csv('data.csv')\n" + "\n".join(
        f"write.csv(model.matrix(~ {right}, d)[, -1], '{i}.csv', row.names = FALSE)"
        for i, right in enumerate(rights)
    )
    subprocess.run(["Rscript", "-"], input=script, text=True, cwd=tmp_path, check=True)
    for i, right in enumerate(rights):
        ours = model_matrix(prepare(f"y ~ s(x) + {right}", DATA, target=None))
        pd.testing.assert_frame_equal(ours, pd.read_csv(tmp_path / f"{i}.csv"), check_dtype=False, obj=right)


def test_a_crossing_holds_only_the_combinations_that_occur():
    model = terms("s(x) + g:h", DATA[(DATA.g != "b") | (DATA.h != "p")])
    assert model.parametric[0].names == ("ga:hp", "gc:hp", "ga:hq", "gb:hq", "gc:hq")


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("w + g", r"s\(x\)"),
        ("s(x) + poly(w, 2)", "df=3"),
        ("s(x) + scale(w)", "units"),
        ("s(x) + cumsum(w)", "Compute the column first"),
        ("s(x) + I(w.mean())", "Compute the column first"),
        ("s(x) + I(w[0])", "compute the column first"),
        ("s(x) + I(w %% 2)", "compute the column first"),
        ("s(x) + I(w # v)", "Cannot read"),
        ("s(x) + w^2", r"I\(x\^2\)"),
        ("s(x) + 2*w", "Cannot read|number"),
        ("s(x) - 1", "constant"),
        ("s(x, bs='cc')", "period=24"),
        ("s(x, period=c(2, 1))", "period"),
        ("s(x, 4)", "df=4"),
        ("s(x, k=2.5)", "whole number"),
        ("s(x, k=size)", "written out"),
        ("s(x, k=5, df=3)", "not both"),
        ("s(x, sp=1)", "Remove sp="),
        ("s(x, by=w)", r"by=factor\(w\)"),
        ("s(x):g", "by=g"),
        ("s(x) + ti(w, v)", r"te\(a, b\)"),
        ("s(x, w, v)", "two different"),
        ("s('x')", "backticks"),
        ("s(x", "parenthesis"),
        ("s(x) +", "Cannot read"),
        ("s(x) + my w", "backticks"),
        ("s(x) ~ w", "must look like"),
        ("s(X)", "Did you mean 'x'"),
        ("s(x) + " + "*".join(f"I(w + {i})" for i in range(60)), "200 terms"),
        ("s(x) + (" + "+".join(f"I(w + {i})" for i in range(30)) + ")^999999", "200 terms"),
        ("+".join(f"s(I(x + {i}))" for i in range(limits.MAX_TERMS + 1)), "200 terms"),
    ],
    ids=lambda text: text[:30],
)
def test_what_cannot_be_meant_is_refused_with_a_remedy(right, message):
    with pytest.raises(AddcompError, match=message):
        terms(right)


def test_the_most_terms_allowed_are_read():
    assert len(terms("+".join(f"s(I(x + {i}))" for i in range(limits.MAX_TERMS))).smooths) == 199


def test_a_formula_cannot_run_code(tmp_path):
    with pytest.raises(AddcompError):
        terms(f"s(x) + I(open('{tmp_path / 'made'}', 'w'))")
    assert not list(tmp_path.iterdir())


WORDS = (
    "x w g m 0 1 2 . + + - : * / ^ ( ) ) , s( te( I( log( factor( offset( by= k= period= c( 'a' == & ! ` pi"
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=6), st.sampled_from(["{}", "I({})", "s(w, {})"]))
def test_any_text_gives_finite_rows_or_our_error(words, frame):
    try:
        rows = prepare("y ~ s(x) + " + frame.format(" ".join(words)), DATA, target=None).data
    except AddcompError:
        return
    assert all(
        column.shape == (N,) and np.isfinite(column).all() for column in (rows.response, *rows.numeric)
    )
