e <- within(d, {
  link <- sin(2 * x) + a - 1.5
  yes <- rbinom(400, 5, plogis(link))
  ill <- factor(ifelse(yes > 1, "ill", "well"), c("well", "ill"))
  count <- rpois(400, w * exp(link))
  spread <- rnbinom(400, 2, mu = 4 * exp(link))
  stop <- ceiling(10 * rexp(400, exp(link)))
  dead <- runif(400) < 0.7
})
e$link <- NULL

test_that("a family can be an object, a function or a name, also as the third argument", {
  named <- addcomp(ill ~ s(x) + a, e, family = "binomial")
  expect_same_curve(addcomp(ill ~ s(x) + a, e, binomial()), named)
  expect_same_curve(addcomp(ill ~ s(x) + a, e, binomial), named)
  expect_same_curve(addcomp(ill ~ s(x) + a, e, "binomial"), named)
  expect_identical(addcomp(count ~ s(x), e, quasipoisson)$family, "quasipoisson")
  expect_identical(addcomp(w ~ s(x), e, Gamma("log"))$family, "gamma")
  expect_identical(addcomp(y ~ s(x) + s(a), e, "a")$target, "a")
  expect_gt(addcomp(spread ~ s(x) + a, e, mgcv::nb())$theta, 1)
})

test_that("other links and families are refused by name", {
  expect_error(addcomp(ill ~ s(x), e, binomial("probit")), "probit", class = "addcomp_error")
  expect_error(addcomp(w ~ s(x), e, Gamma), "inverse", class = "addcomp_error")
  expect_error(addcomp(w ~ s(x), e, gaussian("log")), "log", class = "addcomp_error")
  expect_error(addcomp(w ~ s(x), e, mgcv::tw()), "Tweedie", class = "addcomp_error")
  expect_error(addcomp(count ~ s(x), e, mgcv::nb(theta = 2)), "theta", class = "addcomp_error")
})

test_that("the methods equal those of glm", {
  fit <- addcomp(cbind(yes, 5 - yes) ~ s(x, df = 5) + g + offset(a), e, binomial)
  e$basis <- spline_on(fit, "x", e$x)
  other <- glm(cbind(yes, 5 - yes) ~ basis + g + offset(a), binomial, e, control = list(epsilon = 1e-14))
  expect_within(coef(fit)[-1], tail(coef(other), 2), 1e-6)
  for (type in c("deviance", "pearson", "working", "response")) {
    expect_within(residuals(fit, type), residuals(other, type), 1e-6)
  }
  expect_within(c(residuals(fit), deviance(fit)), c(residuals(other), deviance(other)), 1e-6)
  expect_within(c(predict(fit), predict(fit, e[1:5, ])), c(predict(other), predict(other, e[1:5, ])), 1e-6)
  expect_within(predict(fit, e, type = "response"), fitted(other), 1e-6)
  expect_within(weights(fit, "working"), weights(other, "working"), 1e-6)
  expect_within(weights(fit), weights(other), 1e-12)
})

test_that("survival times can be written as for survival or for mgcv", {
  fit <- addcomp(Surv(stop, dead) ~ s(x) + a + strata(g), e, "cox")
  expect_same_curve(addcomp(survival::Surv(stop, dead) ~ s(x) + a + survival::strata(g), e, mgcv::cox.ph()), fit)
  expect_same_curve(addcomp(stop ~ s(x) + a + strata(g), e, mgcv::cox.ph, weights = dead), fit)
  expect_same_curve(addcomp(Surv(0 * stop, stop, dead) ~ s(x) + a + strata(g), e, "cox"), fit)
  expect_error(addcomp(Surv(time, stop, dead) ~ s(x), e, "cox"), "not after its start in \\d+ rows")
  curves <- survival_curves(fit, e[2:3, ], c(0, 5, 50))
  expect_named(curves, c("time", "2", "3"))
  expect_true(curves[1, 2] == 1 && all(diff(curves[[2]]) < 0))
})

test_that("another term of a Cox fit can be had", {
  fit <- addcomp(Surv(stop, dead) ~ s(x) + s(a), e, "cox")
  expect_same_curve(component_term(fit, "a"), addcomp(Surv(stop, dead) ~ s(x) + s(a), e, "a", family = "cox"))
})

test_that("ratios are drawn on a log axis", {
  withr::local_pdf(NULL)
  fit <- addcomp(count ~ s(x) + offset(log(w)), e, poisson)
  drawn <- plot(fit, reference = 3, scale = "ratio")
  expect_true(par("ylog"))
  expect_within(log(drawn$upper), component(fit, reference = 3)$upper, 1e-12)
})
