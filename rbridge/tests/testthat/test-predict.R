test_that("every column of a matrix term is fitted, whatever its name", {
  wanted <- addcomp(y ~ s(x) + w + I(w^2) + I(w^3), d)
  d$m <- cbind(d$w, d$w^2)
  d$m1 <- d$w^3
  for (model in c(y ~ s(x) + cbind(w, w^2, w^3), y ~ s(x) + cbind(p = w, p = w^2, p = w^3), y ~ s(x) + m + m1)) {
    fit <- addcomp(model, d)
    expect_equal(unname(coef(fit)), unname(coef(wanted)))
    expect_equal(predict(fit, d[5:6, ]), fitted(wanted)[5:6])
  }
  d$m <- cbind(d$m, 1)
  expect_error(predict(fit, d), "m must have 2 column", class = "addcomp_error")
})

test_that("variables from outside the data are taken from newdata, or asked for", {
  wanted <- unname(predict(addcomp(y ~ s(x) + log(a), d), d[400:1, ]))
  for (model in c(d$y ~ s(d$x) + log(d$a), d[["y"]] ~ s(d[["x"]]) + log(d[, "a"]))) {
    expect_equal(unname(predict(addcomp(model), d[400:1, ])), wanted)
  }
  outside <- d$b
  expect_error(predict(addcomp(y ~ s(x) + outside, d), d), "no column 'outside'", class = "addcomp_error")
  other <- list(x = d$b)
  expect_error(predict(addcomp(d$y ~ s(d$x) + other$x), d), "no column 'd$x'", fixed = TRUE)
})

test_that("summaries, settings and levels inside a term keep their fitted values", {
  shift <- 2
  d$f <- factor(d$g)
  models <- c(
    y ~ s(I(x - mean(x))), y ~ s((x - min(x)) / diff(range(x))), y ~ s(ecdf(x)(x)), y ~ s(x + shift),
    y ~ s(x) + I(scale(a)^2), y ~ s(x) + I(a > median(a)), y ~ s(x) + cut(a, quantile(a), include.lowest = TRUE),
    y ~ s(x) + poly(a - mean(a), 2), y ~ s(x) + as.integer(f), y ~ s(x) + I(a - tapply(a, g, mean)[g]),
    y ~ s(x) + offset(b / sd(b)), y ~ s(x) + sapply(a, function(v) v^2)
  )
  fits <- lapply(models, addcomp, d, subset = time > 0)
  shift <- 3
  for (fit in fits) {
    expect_equal(predict(fit, droplevels(d[2:3, ])), fitted(fit)[2:3])
  }
})

test_that("no rows give no predictions", {
  expect_length(predict(addcomp(y ~ s(x) + g, d), d[0, ]), 0)
})

test_that("a term that depends on the other rows is refused for new rows", {
  centred <- function(v) v - mean(v)
  models <- c(
    y ~ s(rank(x)), y ~ s(centred(x)), y ~ s(x) + cut(a, 3), y ~ s(x) + ave(a, g), y ~ s(cumsum(x)),
    y ~ s(x) + sapply(a, function(v) v - mean(b))
  )
  for (model in models) {
    fit <- addcomp(model, d)
    expect_error(predict(fit, d[2:9, ]), "more than its own row", class = "addcomp_error")
    expect_equal(predict(fit, d), fitted(fit))
  }
})
