test_that("the component, its errors and the coefficients are those of mgcv's unpenalised fit", {
  fit <- addcomp(y ~ s(x, df = 8) + s(a, df = 5) + g + b, d, weights = w, noise = "equal")
  d$curve <- scale(spline_on(fit, "x", d$x), colSums(spline_on(fit, "x", d$x) * d$w) / sum(d$w), FALSE)
  d$other <- spline_on(fit, "a", d$a)
  joint <- mgcv::gam(y ~ curve + other + g + b, data = d, weights = w)
  terms <- predict(joint, type = "terms", se.fit = TRUE)
  expect_within(component(fit, d$x)$estimate, terms$fit[, "curve"], 1e-8)
  expect_within(component(fit, d$x)$se, terms$se.fit[, "curve"], 1e-8)
  shared <- c("glow", "gmid", "b")
  expect_within(coef(fit)[shared], coef(joint)[shared], 1e-8)
  expect_within(vcov(fit)[shared, shared], vcov(joint)[shared, shared], 1e-8)
  expect_within(sigma(fit)^2, joint$sig2, 1e-8)
})

test_that("transforms, offsets and interactions give lm's coefficients and intervals", {
  fit <- addcomp(y ~ s(log(x), df = 6) + g * b + g:I(a > 1) + a:b + offset(sqrt(w)), d, noise = "equal")
  d$curve <- scale(spline_on(fit, "log(x)", log(d$x)), scale = FALSE)
  linear <- lm(y ~ curve + g * b + g:I(a > 1) + a:b + offset(sqrt(w)), d)
  expect_setequal(names(coef(fit)), grep("^curve", names(coef(linear)), invert = TRUE, value = TRUE))
  expect_within(confint(fit), confint(linear)[names(coef(fit)), ], 1e-6)
  expect_within(fitted(fit), fitted(linear), 1e-6)
  expect_within(predict(fit, d), fitted(linear), 1e-6)
})

test_that("a cyclic term is mgcv's periodic spline, as target or not", {
  for (target in c("hour", "x")) {
    fit <- addcomp(y ~ s(hour, bs = "cc", period = 24, df = 6) + s(x, df = 6), d, target)
    d$hour_ <- mgcv::cSplineDes(d$hour, knots(fit)$hour)[, -1]
    d$x_ <- spline_on(fit, "x", d$x)
    terms <- predict(lm(y ~ hour_ + x_, d), type = "terms")
    expect_within(component(fit, d[[target]])$estimate, terms[, paste0(target, "_")], 1e-6)
  }
})

test_that("a surface is the tensor product of its margins", {
  fit <- addcomp(y ~ s(x, df = 6) + te(a, hour, df = 4), d)
  linear <- lm(y ~ spline_on(fit, "x", x) + spline_on(fit, "a", a) * spline_on(fit, "hour", hour), d)
  expect_within(component(fit, d$x)$estimate, predict(linear, type = "terms")[, 1], 1e-6)
  expect_within(fitted(fit), fitted(linear), 1e-6)
})

test_that("a long trend and an absorbed factor agree with their columns written out", {
  large <- simulated(1500)
  large$id <- factor(sample(250, 1500, TRUE))
  fit <- addcomp(y ~ s(x, df = 6) + s(time, df = 120) + id, large)
  expect_match(summary(fit)$text, "Absorbed")
  linear <- lm(y ~ spline_on(fit, "x", x) + spline_on(fit, "time", time) + id, large)
  expect_within(component(fit, large$x)$estimate, predict(linear, type = "terms")[, 1], 1e-6)
  expect_within(predict(fit, large), fitted(linear), 1e-6)
})

test_that("curves by level, and their difference with its error, agree with an interaction", {
  fit <- addcomp(y ~ s(x, by = g, df = 5) + b, d, noise = "equal")
  linear <- lm(y ~ spline_on(fit, "x", x) * g + b, d)
  expect_within(fitted(fit), fitted(linear), 1e-6)
  predictors <- delete.response(terms(linear))
  design <- function(g) model.matrix(predictors, data.frame(x = 2:4, g, b = 0), xlev = linear$xlevels)
  contrast <- design("mid") - design("low")
  gap <- component_difference(fit, "mid", "low", at = 2:4)
  expect_within(gap$estimate, contrast %*% coef(linear), 1e-6)
  expect_within(gap$se, sqrt(diag(contrast %*% vcov(linear) %*% t(contrast))), 1e-6)
})
