basis <- cos(pi * outer(d$x / 5, 0:7))

test_that("nested_path follows its definition for each form of P", {
  q <- qr.Q(qr(basis))
  for (noise in list(d$w, diag(d$w), Matrix::sparseMatrix(1:400, 1:400, x = d$w), list(diag(d$w), diag(400)))) {
    path <- nested_path(d$y, basis, P = noise)
    expect_equal(path$norm2, c(0, cumsum(crossprod(q, d$y)^2)))
    expect_equal(path$trace, c(0, cumsum(colSums((d$w * q)^2))))
  }
})

test_that("select_model minimises the penalised criterion", {
  path <- nested_path(d$y, basis, P = d$w)
  size <- which.min(3 * path$trace - path$norm2) - 1
  selected <- select_model(d$y, model_collection("nested", basis), P = d$w, sigma2 = 1, theta = 2)
  expect_equal(selected$dimension, size)
  expect_equal(selected$estimate, lm.fit(basis[, 1:size], d$y)$fitted.values)
  expect_s3_class(selected$path, "data.frame")
})

test_that("unions, several responses and oblique projectors pass through", {
  union <- list(model_collection("nested", basis), model_collection("partitions", d$x, degree = 1, cells = 16))
  expect_identical(dim(select_model(cbind(d$y, d$a), union)$estimate), c(400L, 2L))
  projector <- basis %*% solve(crossprod(cbind(basis, d$a)), t(cbind(basis, d$a)))[1:8, ]
  expect_equal(nested_path(d$y, basis, P = oblique_projector(basis, d$a)), nested_path(d$y, basis, P = projector))
  expect_error(select_model(d$y, model_collection("nestd", basis)), "Did you mean 'nested'")
})
