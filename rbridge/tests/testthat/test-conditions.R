test_that("errors are plain R conditions that name the cause", {
  error <- expect_error(addcomp(y ~ s(g), d), "'g' must hold numbers", class = "addcomp_error")
  expect_s3_class(error, c("addcomp_error", "error", "condition"), exact = TRUE)
  expect_error(addcomp(y ~ s(x) + s(I(2 * x)), d), class = "addcomp_not_identifiable")
  refused <- list(
    "nearest is 'hour'" = quote(addcomp(y ~ s(huor), d)),
    "infinite" = quote(addcomp(y ~ s(log(time - 1)), d)),
    "negative" = quote(addcomp(y ~ s(x), d, weights = -w)),
    "no column 'v'" = quote(addcomp(y ~ s(x), d, weights = "v")),
    "constant is always" = quote(addcomp(y ~ s(x) - 1, d)),
    "needs a response" = quote(addcomp(~ s(x), d)),
    "not a matrix" = quote(addcomp(y ~ s(x), as.matrix(d))),
    "no curve" = quote(addcomp(y ~ 1, d)),
    "name the size" = quote(addcomp(y ~ s(x, 4), d)),
    "period" = quote(addcomp(y ~ s(hour, bs = "cc"), d)),
    "te\\(" = quote(addcomp(y ~ s(x) + ti(a, b), d)),
    "outside 0 to 1" = quote(addcomp(y ~ s(x), d, family = binomial())),
    "noise_ar1" = quote(addcomp(y ~ s(x), d, noise = "ar1")),
    "rho" = quote(addcomp(y ~ s(x), d, noise = noise_ar1(rho = 1))),
    "No rows" = quote(addcomp(y ~ s(x), d, subset = x < 0)),
    "level must" = quote(component(addcomp(y ~ s(x), d), 2, 95)),
    "by its name" = quote(component(addcomp(y ~ s(x), d), 2, 0.9, TRUE)),
    "level 'new'" = quote(predict(addcomp(y ~ s(x) + g, d), data.frame(x = 2, g = "new"))),
    "use component" = quote(predict(addcomp(y ~ s(x), d), type = "terms")),
    "class lm" = quote(component(lm(y ~ x, d)))
  )
  for (message in names(refused)) {
    expect_error(eval(refused[[message]]), message, class = "addcomp_error")
  }
})

test_that("a warning comes each time", {
  fit <- addcomp(y ~ s(x), d)
  for (i in 1:2) expect_warning(component(fit, 100), "outside the fitted range", class = "addcomp_warning")
})
