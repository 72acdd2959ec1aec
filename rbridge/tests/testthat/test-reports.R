set.seed(1)
rows <- data.frame(u = exp(runif(400, 0, 3)), w = runif(400), v = rnorm(400), g = sample(c("a", "b", "c"), 400, TRUE))
rows$y <- sin(2 * log(rows$u)) + 3 * rows$w^2 + (rows$g == "b") + rnorm(400, sd = 0.3)
fit <- addcomp(y ~ s(log(u)) + s(w) + g, rows)
cubic <- addcomp(y ~ s(log(u), df = 3) + s(w, df = 2) + g, rows, noise = "equal")
plain <- lm(y ~ poly(log(u), 3) + poly(w, 2) + g, rows)

test_that("with fixed spaces, predictions and the tests of parametric terms are those of lm()", {
  found <- predict(cubic, rows[3:9, ], se.fit = TRUE, interval = "confidence", level = 0.9)
  expected <- predict(plain, rows[3:9, ], se.fit = TRUE, interval = "confidence", level = 0.9)
  expect_equal(found, expected[1:3], tolerance = 1e-8)
  expect_equal(predict(cubic, se.fit = TRUE)$se.fit, predict(plain, rows, se.fit = TRUE)$se.fit, tolerance = 1e-8)
  table <- anova(cubic)
  expect_identical(rownames(table), c("s(log(u))", "s(w)", "g"))
  expect_equal(table["g", "F"], drop1(plain, test = "F")["g", "F value"], tolerance = 1e-8)
  expect_error(anova(cubic, fit), "compares none", class = "addcomp_error")
})

test_that("errors of the fitted rows line up with them", {
  gappy <- suppressWarnings(addcomp(y ~ s(w) + poly(v, 2), transform(rows, y = replace(y, 2, NA))))
  found <- predict(gappy, se.fit = TRUE)
  expect_equal(found$fit, fitted(gappy))
  expect_identical(unname(which(is.na(found$se.fit))), 2L)
})

test_that("marginaleffects gives what it gives for lm(), and the adjusted mean", {
  skip_if_not_installed("marginaleffects")
  columns <- c("estimate", "std.error")
  slopes <- lapply(list(cubic, plain), function(model) as.data.frame(marginaleffects::avg_slopes(model))[columns])
  expect_equal(slopes[[1]], slopes[[2]], tolerance = 1e-3, ignore_attr = TRUE)
  for (model in list(fit, addcomp(I(y + v > 1) ~ s(log(u)) + w, rows, family = "binomial"))) {
    means <- as.data.frame(marginaleffects::avg_predictions(model, variables = list(u = c(2, 9))))
    expected <- component(model, list(u = c(2, 9)), scale = "response")
    expect_equal(means[columns], expected[c("estimate", "se")], tolerance = 1e-4, ignore_attr = TRUE)
  }
})

test_that("a transformed target takes and shows raw values", {
  table <- component(fit, list(u = c(2, 9)), reference = list(u = 4))
  expect_identical(table$u, c(2, 9))
  expect_equal(table, component(fit, log(c(2, 9)), reference = log(4)))
  peak <- component_maximum(fit)
  expect_equal(peak$u_lower, exp(peak$lower))
  expect_true(peak$lower < pi / 4 && pi / 4 < peak$upper)
  expect_error(component(fit, list(u = 2, w = 1)), "not on w", class = "addcomp_error")
  log <- function(x) x^3
  expect_null(component(addcomp(y ~ s(log(u)), rows))[["u"]])
})

test_that("slopes, covariances, draws and the test of equal shapes reach R", {
  expect_equal(component_slope(addcomp(y ~ s(w, df = 1), rows))$estimate, coef(lm(y ~ w, rows))[["w"]])
  expect_equal(diag(component_vcov(fit, 1:2)), component(fit, 1:2)$se^2)
  draws <- withr::with_seed(1, component_draws(fit, 1:2, 4000))
  expect_equal(cov(draws), component_vcov(fit, 1:2), tolerance = 0.1)
  expect_identical(withr::with_seed(1, component_draws(fit, 1:2, 4000)), draws)
  expect_lt(component_test(addcomp(I(y + 4 * w * (g == "a")) ~ s(w, by = g), rows), "equal")$p.value, 0.001)
})

test_that("another term is the fit with that target, however the fit was kept", {
  expected <- component(update(fit, target = "w"))
  file <- withr::local_tempfile()
  for (kept in list(fit, unserialize(serialize(fit, NULL)), addcomp_load(addcomp_save(fit, file)))) {
    expect_equal(component(component_term(kept, "w")), expected)
  }
  expect_equal(component(component_term(update(fit, target = "w"), "u")), component(fit))
  expect_error(component_term(addcomp_load(addcomp_save(fit, file, FALSE)), "w"), "saved without")
  expect_true(all(vapply(fit$request$data, length, 0) == 1))
})

test_that("fits are pooled by Rubin's rules", {
  fits <- lapply(1:3, function(i) addcomp(y ~ s(log(u)) + s(w) + g, rows[seq(i, 400, 3), ]))
  each <- do.call(rbind, lapply(fits, component, list(u = 5)))
  pooled <- addcomp_pool(fits)
  expect_equal(component(pooled, list(u = 5))$se^2, mean(each$se^2) + 4 / 3 * var(each$estimate))
  expect_equal(tidy(pooled)$estimate, unname(rowMeans(sapply(fits, coef))))
  expect_output(print(component_term(pooled, "w")), "Component of w in y, pooled over 3 fits")
})

test_that("every kind of plot is drawn, by plot() and by autoplot()", {
  withr::local_pdf(NULL)
  grouped <- addcomp(y ~ s(log(u), by = g) + s(v) + te(w, u), rows)
  expect_identical(plot(grouped, difference = c("b", "a")), component_difference(grouped, "b", "a"))
  expect_named(plot_terms(grouped, residuals = "binned"), c("s(log(u), by = g)", "s(v)", "te(w, u)"))
  skip_if_not_installed("ggplot2")
  layers <- ggplot2::ggplot_build(ggplot2::autoplot(fit, scale = "response", residuals = TRUE))$data
  expect_equal(layers[[1]]$ymax, component(fit, scale = "response")$upper)
  expect_length(layers[[2]]$y, 400)
})

test_that("one far x leaves the axis to the bulk, in its own coordinates", {
  withr::local_pdf(NULL)
  far <- addcomp(y ~ s(w), transform(rows, w = replace(w, 1, 1e6)))
  plot(far, residuals = TRUE)
  expect_true(par("usr")[1] < 0.01 && par("usr")[2] > 1 && par("usr")[2] < 1.2)
  plot(far, xlim = c(0, 1e6))
  expect_gt(par("usr")[2], 1e6)
})
