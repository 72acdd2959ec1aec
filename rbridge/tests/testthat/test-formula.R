test_that("variables are evaluated by R, in the data and then the formula's environment", {
  cube <- function(v) v^3
  outside <- d$b
  size <- 7
  fit <- addcomp(exp(y / 4) ~ s(x / 2, k = size) + s(cube(a)) + outside + factor(id %% 3), d)
  plain <- with(d, data.frame(z = exp(y / 4), u = x / 2, v = a^3, b, f = factor(id %% 3)))
  expect_same_curve(fit, addcomp(z ~ s(u, k = 7) + s(v) + b + f, plain))
  expect_named(coef(fit), c("(Intercept)", "outside", "factor(id%%3)1", "factor(id%%3)2"))
  expect_identical(fit$target, "x/2")
})

test_that("a target is named by its column, its expression or a formula", {
  for (target in list("a", "log(a)", ~ log(a))) {
    expect_identical(addcomp(y ~ s(x) + s(log(a)), d, target)$target, "log(a)")
  }
})

test_that("odd names work and are shown as typed", {
  for (name in c("dose.mg", "cost in $", "caf\u00e9", "lambda", "a`b\\c", "True", "pi", "x) + stop('run'")) {
    odd <- setNames(d[c("y", "x", "g")], c("y", name, "a group"))
    fit <- addcomp(eval(bquote(y ~ s(.(as.name(name))) + `a group`)), odd, target = name)
    expect_identical(fit$target, name)
    expect_same_curve(fit, addcomp(y ~ s(x) + g, d))
    expect_equal(predict(fit, odd), fitted(fit))
  }
})

test_that("a dot stands for the columns with no other role, and terms can be removed", {
  few <- d[c("y", "x", "b", "g", "w", "id")]
  few$g[1] <- NA
  fit <- expect_no_warning(addcomp(y ~ s(x) + . - g, few, weights = w, noise = noise_clustered(id)))
  expect_named(coef(fit), c("(Intercept)", "b"))
})

test_that("matrix terms and scale() keep their fitted state in predict", {
  fit <- addcomp(y ~ s(scale(x)) + poly(a, 2) * g + splines::ns(b, 3), d)
  expect_true("poly(a, 2)2:gmid" %in% names(coef(fit)))
  expect_equal(predict(fit, d[3:4, ]), fitted(fit)[3:4])
  expect_error(addcomp(y ~ s(poly(x, 2)), d), "one column", class = "addcomp_error")
})

test_that("tibbles, lists, ordered factors, logicals and integers fit as plain data does", {
  plain <- addcomp(y ~ s(time) + g + factor(b > 0), d)
  other <- transform(d, g = ordered(g, c("unused", "low", "mid", "high")), up = b > 0, time = as.double(time))
  expect_same_curve(addcomp(y ~ s(time) + g + up, tibble::as_tibble(other)), plain)
  expect_same_curve(addcomp("y ~ s(time) + g + up", as.list(other)), plain)
  expect_same_curve(with(other, addcomp(y ~ s(time) + g + up)), plain)
})

test_that("dates, times and durations come back as such", {
  plain <- addcomp(y ~ s(time), d)
  start <- as.POSIXct("2020-06-01", tz = "Europe/Paris")
  hours <- as.difftime(24 * d$time, units = "hours")
  for (when in list(as.Date("1960-01-01") + d$time, start + hours, hours)) {
    fit <- addcomp(y ~ s(when), d)
    curve <- component(fit, when[1:3], reference = when[4])
    expect_equal(curve$x, when[1:3])
    expect_equal(curve[-1], component(plain, d$time[1:3], reference = d$time[4])[-1], tolerance = 1e-6)
    expect_identical(attr(component(fit, derivative = 1), "unit"), "per day")
    expect_equal(predict(fit, data.frame(when = when[1])), fitted(fit)[1])
  }
})

test_that("a break in time is given as a date", {
  d$day <- as.Date("2020-01-01") + d$time
  breaks <- component_finding(addcomp(I(b + 9 * (time > 200)) ~ s(day), d))$breaks
  expect_lt(abs(difftime(breaks, as.Date("2020-01-01") + 200, units = "days")), 3)
})

test_that("subset and missing values apply to the weights and the clusters too", {
  gaps <- transform(d, id = replace(id, 2, NA), up = replace(b > 0, 3, NA), g = replace(g, 4, NA))
  model <- y ~ s(x) + up + g
  expect_warning(
    fit <- addcomp(model, gaps, weights = w, subset = time > 20 | !complete.cases(gaps), noise = noise_clustered(id)),
    "Dropped 3 rows", class = "addcomp_warning"
  )
  expect_same_curve(fit, addcomp(model, na.omit(gaps[gaps$time > 20, ]), weights = "w", noise = noise_clustered(~id)))
})

test_that("na.action decides where incomplete rows show", {
  fit <- function(...) suppressWarnings(addcomp(Ozone ~ s(Temp), airquality, ...))
  expect_identical(unname(is.na(residuals(fit()))), is.na(airquality$Ozone))
  expect_named(fitted(fit(na.action = na.omit)), names(fitted(lm(Ozone ~ Temp, airquality))))
  expect_identical(nrow(augment(fit(na.action = "na.omit"))), 116L)
  expect_error(fit(na.action = na.fail), "missing values")
  expect_match(summary(fit())$text, "37, for missing values in Ozone")
})

test_that("it does not matter whether mgcv or gam is attached, and neither is masked", {
  before <- addcomp(y ~ s(x) + te(a, b), d)
  for (package in c("mgcv", "gam")) {
    suppressMessages(library(package, character.only = TRUE))
    expect_same_curve(addcomp(y ~ s(x) + te(a, b), d), before)
    detach(paste0("package:", package), character.only = TRUE)
  }
  others <- unlist(lapply(c("base", "stats", "graphics", "utils", "mgcv", "gam"), getNamespaceExports))
  expect_length(intersect(getNamespaceExports("addcomp"), others), 0)
})
