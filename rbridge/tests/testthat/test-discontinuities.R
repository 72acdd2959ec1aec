nile <- data.frame(year = as.vector(time(Nile)), flow = as.vector(Nile))

test_that("a line on each side of a cutoff is lm's", {
  cutoff <- 1899
  fit <- addcomp(flow ~ s(year, jump = cutoff, kink = cutoff, df = 1), nile, noise = "equal")
  expected <- coef(summary(lm(flow ~ I(year - cutoff) * I(year >= cutoff), nile)))
  found <- rbind(component_jumps(fit), component_kinks(fit))
  expect_equal(found$estimate, unname(expected[3:4, 1]), tolerance = 1e-4)
  expect_equal(found$se, unname(expected[3:4, 2]), tolerance = 1e-4)
  expect_equal(found$rows_below, c(28, 28))
})

test_that("places are given and returned in the target's type", {
  nile$day <- as.Date("2000-01-01") + 0:99
  nile$time <- as.POSIXct("2000-01-01", tz = "America/New_York") + 3600 * (0:99)
  nile$wait <- as.difftime(0:99, units = "hours")
  plain <- component_jumps(addcomp(flow ~ s(year, jump = 1899, df = 1), nile, noise = "equal"))
  for (name in c("day", "time", "wait")) {
    nile$x <- nile[[name]]
    cutoff <- nile$x[29]
    found <- component_jumps(addcomp(flow ~ s(x, jump = cutoff, df = 1), nile, noise = "equal"))
    expect_equal(found$x, cutoff)
    expect_equal(found$x_upper, cutoff)
    expect_equal(found$estimate, plain$estimate, tolerance = 1e-4)
  }
})

test_that("a curve without cuts has empty tables", {
  expect_equal(nrow(component_kinks(addcomp(dist ~ s(speed), cars))), 0)
})
