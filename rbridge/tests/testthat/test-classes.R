plain <- addcomp(y ~ s(x) + a, d)

test_that("values that SPSS declares missing are missing, wherever they are used", {
  coded <- transform(d, x = replace(x, 1:9, 99), y = replace(y, 10, -8), w = replace(w, 11, 9), g = replace(g, 12, "?"))
  gaps <- d[-(1:12), ]
  coded$x <- haven::labelled_spss(coded$x, c(refused = 99), na_values = 99)
  coded$y <- haven::labelled_spss(coded$y, na_range = c(-9, -7))
  coded$w <- haven::labelled_spss(coded$w, na_values = 9)
  coded$g <- haven::labelled_spss(coded$g, na_values = "?")
  wanted <- addcomp(y ~ s(log(x)) + g, gaps, weights = w)
  expect_warning(fit <- addcomp(y ~ s(log(x)) + g, coded, weights = w), "Dropped 12 rows")
  expect_same_curve(fit, wanted)
  expect_identical(unname(is.na(predict(fit, coded[9:13, ]))), c(TRUE, FALSE, FALSE, TRUE, FALSE))
  expect_warning(outside <- addcomp(coded$y ~ s(log(coded$x)) + coded$g, weights = coded$w), "Dropped 12 rows")
  expect_same_curve(outside, wanted)
  expect_same_curve(addcomp(y ~ s(x) + a, transform(d, x = haven::labelled(x, c(one = 1)))), plain)
})

test_that("times of day count as durations, and cycle over a day", {
  d$clock <- hms::hms(hours = d$hour)
  wanted <- component(addcomp(y ~ s(hour, bs = "cc", period = 24), d), 6)
  day <- hms::hms(hours = c(0, 24))
  fits <- list(
    addcomp(y ~ s(clock, bs = "cc", period = 1), d), addcomp(y ~ s(clock, bs = "cc", period = day[2]), d),
    addcomp(y ~ s(clock, bs = "cc"), d, knots = list(clock = day))
  )
  for (fit in fits) {
    curve <- expect_no_warning(component(fit, as.difftime(6, units = "hours")))
    expect_equal(curve$x, hms::hms(hours = 6))
    expect_equal(curve[-1], wanted[-1], tolerance = 1e-6)
  }
  expect_error(addcomp(y ~ s(clock, bs = "cc", period = 86400), d), "counts days", class = "addcomp_error")
  expect_error(addcomp(y ~ s(clock, bs = "cc"), d, knots = list(clock = c(0, 24))), "counts days")
})

test_that("64-bit identifiers stay distinct, and 64-bit numbers stay numbers", {
  d$big <- bit64::as.integer64("1234567890123456789") + d$id
  expect_same_curve(
    addcomp(y ~ s(x), d, noise = noise_clustered(big)), addcomp(y ~ s(x), d, noise = noise_clustered(id))
  )
  fit <- addcomp(y ~ s(x) + factor(big), d)
  expect_equal(predict(fit, d[1:3, ]), fitted(addcomp(y ~ s(x) + factor(id), d))[1:3])
  d$nanoseconds <- bit64::as.integer64(d$time) * bit64::as.integer64(2^50)
  expect_same_curve(addcomp(y ~ s(nanoseconds), d), addcomp(y ~ s(time), d))
})

test_that("new values are put in the fitted units", {
  metres <- transform(d, x = units::set_units(x, "m"), a = as.difftime(a, units = "hours"))
  other <- transform(d, x = units::set_units(100 * x, "cm"), a = as.difftime(60 * a, units = "mins"))
  for (model in c(y ~ s(x) + a, y ~ s(log(as.numeric(x))) + as.numeric(a))) {
    fit <- addcomp(model, metres)
    expect_equal(predict(fit, other), fitted(fit))
  }
  fit <- addcomp(y ~ s(x) + a, metres)
  expect_equal(component(fit, other$x[1:2], reference = other$x[3]), component(plain, d$x[1:2], reference = d$x[3]))
  expect_equal(predict(fit, transform(metres, x = d$x)), fitted(fit))
  expect_error(predict(fit, transform(other, x = units::set_units(d$x, "kg"))), "x was fitted in m")
  expect_error(predict(plain, transform(d, x = other$x)), "x is in cm", class = "addcomp_error")
  lengths <- transform(d, y = units::set_units(y, "m"), b = units::set_units(100 * b, "cm"))
  fit <- addcomp(y ~ s(x) + offset(b), lengths)
  expect_equal(predict(fit, lengths), fitted(addcomp(y ~ s(x) + offset(b), d)))
})

test_that("a time is read in the zone in which R shows it", {
  withr::local_timezone("America/New_York")
  for (zone in c("", "Asia/Tokyo", "<+0530>-5:30", "UTC+3", "AAA5BBB,M3.2.0,M11.1.0")) {
    d$when <- as.POSIXct("2020-06-01", tz = zone) + 3600 * d$time
    noon <- d$when[d$time == 108]
    fit <- addcomp(y ~ s(when), d)
    expect_equal(component(fit, "2020-06-05 12:00"), component(fit, noon))
    expect_equal(component(fit, noon)$x, noon)
    if (!startsWith(zone, "AAA")) {
      loaded <- addcomp_load(addcomp_save(fit, tempfile()))
      expect_identical(format(component(loaded, "2020-06-05 12:00")$x), format(noon))
    }
  }
  fit <- addcomp(y ~ s(as.numeric(format(when, "%H"))), d)
  expect_equal(predict(fit, data.frame(when = .POSIXct(d$when, "UTC"))), fitted(fit))
})

test_that("a duration as the response states its unit", {
  d$stay <- as.difftime(d$y, units = "hours")
  fit <- addcomp(stay ~ s(x) + a, d)
  expect_equal(as.double(d$stay - fitted(fit), units = "hours"), unname(residuals(plain)))
  expect_equal(as.double(predict(fit, d), units = "hours"), unname(fitted(plain)))
  expect_output(print(fit), "in days")
  expect_output(print(summary(fit)), "days")
  expect_match(drawing(fit)$ylab, "days")
})

test_that("one stray mark in a column of numbers is named", {
  d$income <- replace(as.character(d$id), 7, ".")
  expect_error(addcomp(y ~ s(x) + income, d), "'income' .* '\\.'", class = "addcomp_error")
  expect_error(addcomp(y ~ s(x) + income * a, transform(d, income = factor(income))), "'income' .* '\\.'")
  expect_error(addcomp(y ~ s(income), d), "'income' .* '\\.'")
  expect_length(coef(addcomp(y ~ s(x) + factor(income), d)), 41)
  expect_length(coef(addcomp(y ~ s(x) + dose, transform(d, dose = factor(id / 8)))), 40)
  expect_length(coef(addcomp(y ~ s(x) + code, transform(d, code = as.character(id)))), 40)
})

test_that("long columns are lent to Python without a copy, and give the fit of their copies", {
  rows <- 2 * fewest_shared_rows
  long <- data.frame(x = seq_len(rows) %% 97L, w = sin(seq_len(rows)))
  long$y <- sqrt(long$x) + long$w + cos(seq_len(rows)^2)
  long$x[3] <- long$w[4] <- NA
  address <- function(values) reticulate::py_str(shared_column(values)$ctypes$data)
  held <- shared_column(long$y)
  expect_identical(reticulate::py_str(held$ctypes$data), address(long$y))
  expect_warning(lent <- addcomp(y ~ s(x) + s(w), long), "2 ", class = "addcomp_warning")
  local_mocked_bindings(shared_column = encode_column)
  copied <- suppressWarnings(addcomp(y ~ s(x) + s(w), long))
  expect_identical(component(lent), component(copied))
  expect_identical(residuals(lent), residuals(copied))
})
