simulated <- function(rows = 400) {
  set.seed(1)
  data <- data.frame(
    x = runif(rows, 1, 5), a = runif(rows), b = rnorm(rows), hour = runif(rows, 0, 24), w = runif(rows, 0.5, 2),
    g = sample(c("low", "mid", "high"), rows, TRUE), id = sample(40, rows, TRUE), time = sample(rows)
  )
  data$a <- data$a + data$x / 4
  data$y <- sin(2 * data$x) + data$a^2 + cos(data$hour * pi / 12) + (data$g == "mid") * data$x + rnorm(rows, sd = 0.3)
  data
}

d <- simulated()

# Cubic splines without the constant, on the knots that a fit used.
spline_on <- function(fit, name, x) {
  edges <- knots(fit)[[name]]
  splines::bs(x, knots = edges[-c(1, length(edges))], Boundary.knots = range(edges))[, , drop = FALSE]
}

expect_within <- function(found, wanted, bound) {
  testthat::expect_length(found, length(wanted))
  testthat::expect_lt(max(abs(found - wanted)), bound)
}

expect_same_curve <- function(one, other) {
  testthat::expect_equal(component(one)[-1], component(other)[-1], tolerance = 1e-8)
}
