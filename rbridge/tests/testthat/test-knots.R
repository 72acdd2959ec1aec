test_that("the knots of a cyclic term give its period", {
  wanted <- addcomp(y ~ s(hour, bs = "cc", period = 24) + s(x), d)
  ends <- list(hour = c(0, 24))
  expect_same_curve(addcomp(y ~ s(hour, bs = "cc") + s(x), d, knots = ends), wanted)
  expect_same_curve(addcomp(y ~ s(hour, bs = "cp") + s(x), d, knots = as.data.frame(ends)), wanted)
  expect_same_curve(update(wanted, knots = ends), wanted)
  expect_error(update(wanted, knots = list(hour = c(0, 23))), "period", class = "addcomp_error")
})

test_that("a full set of knots gives mgcv's fit", {
  knots <- list(hour = c(0, 3, 9, 12, 20, 24))
  fit <- addcomp(y ~ s(hour, bs = "cc", k = 6, fx = TRUE), d, knots = knots)
  peer <- mgcv::gam(y ~ s(hour, bs = "cc", k = 6, fx = TRUE), data = d, knots = knots)
  expect_within(fitted(fit), fitted(peer), 1e-8)
})

test_that("a range is not taken for one cell", {
  for (range in list(c(0, 6), c(-1, 0, 6, 7))) {
    expect_same_curve(addcomp(y ~ s(x, bs = "bs"), d, knots = list(x = range)), addcomp(y ~ s(x), d))
  }
  expect_error(addcomp(y ~ s(hour), d, knots = list(hour = c(0, 24))), "bs = \"cc\"", class = "addcomp_error")
  expect_error(addcomp(y ~ s(x), d, knots = c(1, 3, 5)), "named by the variables", class = "addcomp_error")
  cubic <- addcomp(y ~ s(x, df = 3), d)
  expect_same_curve(update(cubic, knots = knots(cubic)), cubic)
})

test_that("knots may be dates, in any order", {
  d$day <- as.Date("2020-01-01") + d$time
  edges <- as.Date("2020-01-01") + c(401, 0, 200)
  expect_equal(knots(addcomp(y ~ s(day), d, knots = list(day = edges)))$day, sort(as.double(edges)))
})
