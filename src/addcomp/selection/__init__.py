"""``method="select"``: the paper's estimator, as the general framework on the projected coefficients."""
