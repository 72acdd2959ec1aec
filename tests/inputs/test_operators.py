"""Formula operators, compared with R itself."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from addcomp import AddcompError
from addcomp.inputs.formula import Formula
from addcomp.inputs.prepare import prepare

pytestmark = pytest.mark.r


def r_lines(script):
    done = subprocess.run(["Rscript", "-"], input=script, text=True, capture_output=True, check=True)
    return done.stdout.splitlines()


def random_terms(rng, depth):
    if depth == 0:
        return rng.choice(list("abcde"))
    operator = rng.choice(["+", "+", "-", "*", "/", ":", "%in%", "- -", "+ -"])
    text = f"{random_terms(rng, depth - 1)} {operator} {random_terms(rng, rng.integers(depth))}"
    return rng.choice([text, text, f"({text})", f"({text} + a + b)^{rng.integers(2, 4)}"])


def test_terms_and_their_order_are_those_of_r():
    rng = np.random.default_rng(0)
    written = ["a - -b", "a + b + -b", "a %in% (b + c)", "(a + b) %in% c", "a * b %in% c", "(a + b)/c/d"]
    written += ["a - 1 + 1", "a - 0", "a - (b - 1)", "-a + b", "(a + b + c)^9", "a:b %in% c:d", "a - +a + b"]
    rights = written + [random_terms(rng, rng.integers(1, 4)) for _ in range(600)]
    script = "\n".join(f"cat(labels(terms(y ~ {right})), '\\n')" for right in rights)
    refused = []
    for right, line in zip(rights, r_lines(script), strict=True):
        try:
            terms = Formula.parse(f"y ~ {right}").parametric
        except AddcompError as error:
            refused.append((right, str(error)))
            continue
        assert [":".join(p.variable.label for p in term) for term in terms] == line.split(), right
    assert all(right not in written and "holds no variable" in message for right, message in refused)
    assert len(refused) < 60


def test_expressions_have_the_values_of_r():
    days = pd.to_datetime(["2020-01-01", "2020-03-01", "2020-08-01", "2021-01-01"])
    data = {
        "y": np.zeros(4),
        "x": np.array([-1.0, 2, 3, 4]),
        "g": list("abca"),
        "b": pd.Categorical([True, False, True, False]),
        "m": pd.Categorical([-1, 2, 2, 5]),
        "d": days,
        "t": (days + pd.Timedelta("90min")).tz_localize("Europe/Paris"),
    }
    setup = """x <- c(-1, 2, 3, 4); g <- c('a', 'b', 'c', 'a'); b <- factor(c(TRUE, FALSE, TRUE, FALSE))
        m <- factor(c(-1, 2, 2, 5)); d <- as.Date(c('2020-01-01', '2020-03-01', '2020-08-01', '2021-01-01'))
        t <- as.POSIXct(paste(d, '01:30'), tz = 'Europe/Paris')\n"""
    expressions = [
        *["b == TRUE", "FALSE != b", "b == 'TRUE'", "m == -1", "m %in% c(2, -1)", "g %in% c('a', 'c')"],
        *["x * g %in% 'a'", "(x * 2) %in% c(4, 6)", "x * 2 %in% c(4, 2)", "x / 2 * x %in% 3", "-x %in% 1"],
        *["!g %in% 'b' & x > 0", "x^2 %in% c(1, 9)", "1 + x %in% 2", "x - -x", "-x^2", "2^-x", "x - - -1"],
        *["as.numeric(d)", "as.numeric(t)", "as.numeric(t) / 3600", "as.numeric(x > 2)", "as.numeric(d - 1)"],
        *["d >= '2020-03-01'", "x > 2 | x < 0 & g == 'b'", "!x == 2"],
    ]
    script = setup + "\n".join(f"cat(sprintf('%.17g', as.double({e})), '\\n')" for e in expressions)
    for expression, line in zip(expressions, r_lines(script), strict=True):
        (values,) = prepare(f"y ~ s(I({expression}))", data, target=None).data.numeric
        np.testing.assert_allclose(values, np.array(line.split(), float), rtol=1e-15, err_msg=expression)
