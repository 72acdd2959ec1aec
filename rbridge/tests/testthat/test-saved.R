saved <- readRDS(test_path("fixtures", "fits-0.1.0.rds"))

test_that("fits that version 0.1.0 stored with saveRDS give the results that they gave then", {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  for (name in setdiff(names(saved$fits), "centred")) {
    fit <- saved$fits[[name]]
    then <- saved$results[[name]]
    curve <- component(fit)[c(1, 77, 200), ]
    same <- if (name == "clock") -1 else TRUE
    expect_equal(curve[same], then$curve[same])
    expect_equal(predict(fit, saved$newdata), then$predicted)
    expect_equal(list(coef(fit), vcov(fit), tidy(fit)), list(then$coef, then$vcov, then$tidy))
    expect_equal(head(augment(fit)), then$augmented)
    expect_equal(deviance(fit), sum(weights(fit) * fit$residuals^2))
    expect_output(print(summary(fit)), fit$target, fixed = TRUE)
    expect_identical(plot(fit, residuals = TRUE), component(fit, main_effect = length(fit$groups) > 1))
  }
  expect_equal(component_finding(saved$fits$breaks)$breaks, saved$breaks)
})

test_that("what that version got wrong is put right or refused", {
  expect_equal(component(saved$fits$clock)$x[200], hms::hms(hours = 23))
  expect_error(predict(saved$fits$centred, saved$newdata), "more than its own row", class = "addcomp_error")
})
