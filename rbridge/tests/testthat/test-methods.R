fit <- addcomp(y ~ s(x) + s(a) + g, d)
grouped <- addcomp(y ~ s(x, by = g) + s(a), d)

test_that("bands, derivatives and references are consistent with the curve", {
  curve <- component(fit, c(2, 3 - 1e-5, 3, 3 + 1e-5))
  expect_named(curve, c("x", "estimate", "se", "lower", "upper"))
  expect_equal(component(fit, 3, reference = 2)$estimate, curve$estimate[3] - curve$estimate[1])
  expect_equal(component(fit, 3, derivative = 1)$estimate, diff(curve$estimate[c(2, 4)]) / 2e-5, tolerance = 1e-4)
  expect_true(all(component(fit, simultaneous = TRUE)$upper > component(fit)$upper))
  expect_identical(nrow(component(fit, numeric())), 0L)
  expect_lt(component_test(fit, "linear")$p.value, 1e-6)
})

test_that("options pass by name, with whole numbers as doubles", {
  few <- model_collection("polynomials", max_degree = 2)
  expect_lte(max(component_path(update(fit, method = "select", collection = few, workers = 1))$dimension), 2)
  flat <- update(fit, method = "select", collection = c("splines", "polynomials"), penalty = function(d, t) 1e6 * t)
  expect_equal(flat$edf, 0)
  wave <- model_collection("functions", list(function(x) cbind(sin(2 * x), x)))
  expect_equal(update(fit, method = "select", collection = wave)$edf, 2)
  expect_equal(knots(update(fit, subset = time > 99, knots = knots(fit))), knots(fit))
})

test_that("serial noise follows its ordering variable", {
  d$time <- ave(d$time, d$g, FUN = rank)
  serial <- addcomp(y ~ s(x), d, noise = noise_ar1(time, 0.5, series = "g"))
  expect_same_curve(serial, addcomp(y ~ s(x), d[order(d$time), ], noise = noise_ar1(rho = 0.5, series = g)))
  expect_identical(glance(serial)$rho, 0.5)
})

test_that("the usual generics describe the fit", {
  expect_equal(unname(fitted(fit) + residuals(fit)), d$y)
  expect_identical(nobs(fit), 400L)
  expect_output(print(fit), "Component of x in y ~ s(x) + s(a) + g", fixed = TRUE)
  expect_output(print(summary(addcomp(log(x) ~ s(sqrt(a)), d))), "log(x) ~ s(sqrt(a))", fixed = TRUE)
  expect_identical(coef(summary(fit))[, "Estimate"], coef(fit))
  expect_identical(component_inflation(fit)$term, c("s(a)", "g", "all other terms"))
  expect_equal(sum(component_finding(fit)$weights), 1)
})

test_that("tidy, glance and augment give a row for each curve, fit and observation", {
  expect_identical(tidy(grouped)$group, c("high", "low", "mid"))
  expect_identical(tidy(fit)$p.value, component_test(fit)$p.value)
  expect_equal(tidy(fit, parametric = TRUE, conf.int = TRUE)$conf.low, unname(confint(fit)[, 1]))
  expect_identical(nrow(glance(fit)), 1L)
  mid <- subset(augment(grouped, d), g == "mid")
  expect_equal(mid$.component, component(grouped, mid$x, group = factor("mid"))$estimate)
  expect_equal(augment(grouped, newdata = mid[names(d)])$.fitted, mid$.fitted)
})

test_that("plot draws and returns the component", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  drawn <- plot(grouped, residuals = TRUE, main = "By group", xlab = "Dose")
  expect_identical(drawn, component(grouped, main_effect = TRUE))
  expect_identical(plot(fit, derivative = 1, level = 0.5), component(fit, derivative = 1, level = 0.5))
  expect_s3_class(plot(addcomp(y ~ s(I(as.Date("2020-01-01") + time)), d), residuals = TRUE)$x, "Date")
})

test_that("a saved file gives the same fit without its rows", {
  loaded <- addcomp_load(addcomp_save(grouped, tempfile()))
  expect_identical(component(loaded), component(grouped))
  expect_identical(predict(loaded, d), predict(grouped, d))
  expect_identical(summary(loaded), summary(grouped))
  expect_error(residuals(loaded), "holds no rows")
  writeLines("text", path <- tempfile())
  expect_error(addcomp_load(path), "not a file from", class = "addcomp_error")
})

test_that("residuals of each type, weights and the deviance are those of mgcv", {
  d$y[3] <- NA
  fit <- suppressWarnings(addcomp(y ~ s(x, df = 3) + g, d, weights = w))
  peer <- mgcv::gam(y ~ poly(x, 3) + g, data = d, weights = w, na.action = na.exclude)
  for (type in c("response", "working", "pearson", "deviance", "scaled.pearson")) {
    expect_equal(unname(residuals(fit, type)), unname(residuals(peer, type)))
  }
  expect_equal(unname(residuals(fit, "partial")), with(augment(fit), .resid + .component))
  expect_equal(unname(weights(fit)), replace(d$w, 3, NA))
  expect_equal(unname(weights(grouped)), rep(1, 400))
  expect_equal(deviance(fit), deviance(peer))
})

test_that("no method ignores an argument", {
  for (method in c(coef, vcov, confint, fitted, residuals, weights, sigma, knots, summary, tidy, glance, augment)) {
    expect_error(method(fit, unconditional = TRUE), "no argument unconditional", class = "addcomp_error")
  }
  expect_error(residuals(fit, "studentized"), "type must be", class = "addcomp_error")
  expect_error(tidy(fit, conf.int = TRUE), "parametric = TRUE", class = "addcomp_error")
  expect_error(plot(fit, select = 2), "no argument select", class = "addcomp_error")
})
