panel <- local({
  set.seed(1)
  d <- expand.grid(year = 1:6, `the worker` = 1:60)
  d$firm <- sample(letters[1:9], nrow(d), replace = TRUE)
  d$x <- runif(nrow(d))
  d$v <- rnorm(nrow(d))
  d$y <- d$x^2 + d$v + rnorm(60)[d$`the worker`] * (1 + d$year / 3) + rnorm(nrow(d))
  d
})

test_that("factors after the bar give the fit of lm() with their columns", {
  fit <- addcomp(y ~ s(x, df = 2) + v | `the worker` + firm^I(year > 3), panel, noise = "equal")
  theirs <- lm(y ~ poly(x, 2) + v + factor(`the worker`) + firm:I(year > 3), panel)
  expect_equal(unname(fitted(fit)), unname(fitted(theirs)))
  expect_equal(vcov(fit)["v", "v"], vcov(theirs)["v", "v"])
  expect_equal(predict(fit, panel[1:3, ]), fitted(fit)[1:3])
  expect_identical(group_effects(fit, "the worker")$level, as.character(1:60))
})

test_that("a dot leaves out the factors that group the rows", {
  fit <- addcomp(y ~ s(x) + . + (1 | firm) | `the worker`, panel)
  expect_named(coef(fit), c("year", "v"))
})

test_that("random terms are read as lme4 and mgcv write them", {
  d <- transform(panel, id = factor(`the worker`))
  bars <- addcomp(y ~ s(x) + (1 + log(year) || id), d)
  smooths <- addcomp(y ~ s(id, bs = "re") + s(x) + s(id, log(year), bs = "re"), d)
  expect_equal(group_variances(bars), group_variances(smooths))
  expect_identical(group_variances(bars)$term, c("(Intercept)", "log(year)"))
  expect_identical(group_contrasts(bars)$group, "id")
  expect_identical(nrow(group_variances(addcomp(y ~ s(x) + (poly(year, 2) | id), d))), 6L)
})

test_that("a new group is predicted at the population level", {
  fit <- addcomp(y ~ s(x) + (1 | id), transform(panel, id = factor(`the worker`)))
  predicted <- predict(fit, data.frame(x = 0.5, id = c("1", "new")))
  expect_equal(unname(predicted[1] - predicted[2]), group_effects(fit)$estimate[1])
})

test_that("knots give a period before the bar", {
  fit <- addcomp(y ~ s(x, bs = "cc") | firm, panel, knots = list(x = c(0, 1)))
  expect_equal(range(knots(fit)$x), c(0, 1))
})

test_that("a second bar is refused", {
  expect_error(addcomp(y ~ s(x) | firm | year, panel), "One |", fixed = TRUE, class = "addcomp_error")
})
