"""The R package, built and installed as a user would."""

import os
import sys
import venv

import numpy as np
import pandas as pd
import pytest

import addcomp

pytestmark = pytest.mark.r

FORMULA = "log(y) ~ s(x) + s(sqrt(a)) + factor(g) * b"
CASES = {
    "": {},
    ", weights = w, noise = noise_clustered(id)": {"weights": "w", "noise": addcomp.Clustered("id")},
    ", noise = noise_clustered(id, g)": {"noise": addcomp.Clustered("id", "g")},
    ", noise = noise_serial(a, g, lags = 40)": {"noise": addcomp.Serial("a", "g", 40)},
    ", weights = w, noise = noise_survey(g, id)": {"weights": "w", "noise": addcomp.Survey("g", "id")},
    ", noise = noise_ar1(a)": {"noise": addcomp.AR1("a")},
    ", target = 'a', method = 'select', theta = 1": {"target": "a", "method": "select", "theta": 1.0},
}


def test_r_cmd_check_with_its_examples_vignette_and_testthat_tests_is_clean(run, tarball):
    # The check reads the repositories' indexes to look for cycles, so it is given an empty local one.
    (index := tarball.parent / "src" / "contrib" / "PACKAGES").parent.mkdir(parents=True)
    index.touch()
    (profile := tarball.parent / "profile.R").write_text(
        f"options(repos = c(CRAN = '{tarball.parent.as_uri()}'))"
    )
    settings = {"R_PROFILE_USER": str(profile), "_R_CHECK_TESTS_NLINES_": "0"}
    output = run("R", "CMD", "check", "--no-manual", tarball, cwd=tarball.parent, env=settings)
    assert "Status: OK" in output, output
    assert "FAIL 0 | WARN 0 | SKIP 0" in (tarball.parent / "addcomp.Rcheck/tests/testthat.Rout").read_text()


def test_r_and_python_give_the_same_numbers_and_read_each_others_files(rscript, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(0.5, 2, (500, 4)), columns=["x", "a", "b", "w"])
    data = data.assign(g=rng.integers(3, size=500), id=rng.integers(30, size=500))
    data["y"] = np.exp(np.sin(4 * data.x) + data.a**2 + data.g * data.b + rng.normal(0, 0.3, 500))
    data.to_numpy(float).tofile(tmp_path / "data")
    addcomp.fit(FORMULA, data).save(tmp_path / "from-python")
    fits = ", ".join(f"addcomp({FORMULA}, d{arguments})" for arguments in CASES)
    rscript(
        f"""
        d <- as.data.frame(matrix(readBin("data", "double", 3500), 500, byrow = TRUE))
        names(d) <- c("x", "a", "b", "w", "g", "id", "y")
        fits <- list({fits}, addcomp_load("from-python"))
        numbers <- function(fit) {{
          band <- unlist(component(fit, simultaneous = TRUE))
          c(band, component_test(fit)$p.value, coef(fit), predict(fit, d))
        }}
        writeBin(unlist(lapply(fits, numbers), use.names = FALSE), "numbers")
        addcomp_save(fits[[1]], "from-r")
        """,
        tmp_path,
    )
    fits = [addcomp.fit(FORMULA, data, **options) for options in (*CASES.values(), {})]
    wanted = []
    for fit in fits:
        band = fit.curve(simultaneous=True).to_numpy().T.ravel()
        wanted += [*band, fit.test().pvalue, *fit.coefficients["estimate"], *fit.predict(data)]
    np.testing.assert_allclose(np.fromfile(tmp_path / "numbers"), wanted, rtol=0, atol=1e-12)
    np.testing.assert_allclose(addcomp.load(tmp_path / "from-r").curve(), fits[0].curve(), rtol=0, atol=1e-12)


def test_a_fit_survives_saverds_in_a_new_process(rscript, tmp_path):
    show = """
        summary(fit)
        print(component(fit, 1, simultaneous = TRUE), digits = 15)
        print(predict(fit, mtcars[1:2, ]), digits = 15)
        head(augment(fit))
    """
    first = rscript(
        f"fit <- addcomp(mpg ~ s(log(wt)) + poly(hp, 2), mtcars); saveRDS(fit, 'fit.rds'){show}", tmp_path
    )
    assert "Component s(log(wt))" in first
    assert rscript(f"fit <- readRDS('fit.rds'){show}", tmp_path) == first


def test_a_python_without_addcomp_gives_the_command_that_installs_it(rscript, tmp_path):
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    python = tmp_path / "bare" / "bin" / os.path.basename(sys.executable)
    code = "cat(tryCatch(addcomp(dist ~ s(speed), cars), addcomp_python_missing = conditionMessage))"
    assert f"'{python}' -m pip install ." in rscript(code, tmp_path, RETICULATE_PYTHON=str(python))
