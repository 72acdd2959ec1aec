# One model fitted by mgcv and by gam. The model is a plain list made by addcomp.r.comparison, whose
# columns have generated names, and each formula is built from it as a call.

fit_peers <- function(model, at, control) {
  data <- list2DF(lapply(model$columns, as.vector))
  data[unlist(model$factors)] <- lapply(data[unlist(model$factors)], factor)
  newdata <- list2DF(lapply(data, function(column) rep(column[1], length(at))))
  newdata$target <- as.vector(at)
  peers <- list(
    "mgcv::gam" = function() penalised(model, data, quote(mgcv::gam), list(method = "REML")),
    "mgcv::bam" = function() penalised(model, data, quote(mgcv::bam), list(discrete = has_penalty(model))),
    "gam::gam" = function() backfitted(model, data, control)
  )
  lapply(c("mgcv", "gam"), loadNamespace)
  previous <- gam::gam.smoothers()$slist
  gam::gam.smoothers(slist = c(previous, "fixed"))
  on.exit(gam::gam.smoothers(slist = previous))
  lapply(peers, run, newdata)
}

run <- function(peer, newdata) {
  notes <- character()
  note <- function(condition) notes <<- union(notes, conditionMessage(condition))
  result <- tryCatch(
    withCallingHandlers(
      {
        start <- Sys.time()
        fit <- peer()
        seconds <- as.double(Sys.time() - start, units = "secs")
        sweeps <- if (length(fit$bf.iter)) as.double(sum(fit$bf.iter))
        c(list(seconds = seconds, sweeps = sweeps), target_curve(fit, newdata))
      },
      warning = function(warning) {
        note(warning)
        invokeRestart("muffleWarning")
      }
    ),
    error = function(error) {
      note(error)
      NULL
    }
  )
  c(result, list(note = paste(notes, collapse = "; ")))
}

target_curve <- function(fit, newdata) {
  own <- function(terms) as.array(terms[, grepl("target", colnames(terms))])
  if (inherits(fit, "Gam")) {
    return(list(estimate = own(stats::predict(fit, newdata, type = "terms"))))
  }
  terms <- stats::predict(fit, newdata, type = "terms", se.fit = TRUE, discrete = FALSE)
  list(estimate = own(terms$fit), se = own(terms$se.fit))
}

has_penalty <- function(model) {
  !all(vapply(model$smooths, `[[`, NA, "fixed"))
}

formula_of <- function(model, smooths, functions = list()) {
  offset <- if (!is.null(model$columns$shift)) quote(offset(shift))
  terms <- c(smooths, lapply(model$parametric, as.name), offset)
  left <- if (model$family == "cox") quote(cbind(time, stratum)) else quote(response)
  formula <- call("~", left, Reduce(function(a, b) call("+", a, b), terms))
  stats::as.formula(formula, list2env(functions, parent = asNamespace("stats")))
}

penalised <- function(model, data, fitter, settings) {
  formula <- formula_of(model, lapply(model$smooths, mgcv_term))
  knots <- do.call(c, lapply(model$smooths, function(term) lapply(term$knots, as.vector)))
  if (model$family == "cox") {
    if (!is.null(data$start) || any(data$weights != 1)) {
      stop("mgcv's cox.ph has no start times or weights")
    }
    data$weights <- data$response
  }
  settings <- c(list(knots = knots, family = family_of(model)), settings)
  eval(as.call(c(fitter, formula, data = quote(data), weights = quote(weights), settings)))
}

family_of <- function(model) {
  switch(model$family,
    negbin = mgcv::nb(),
    cox = mgcv::cox.ph(),
    gamma = stats::Gamma("log"),
    match.fun(model$family)()
  )
}

mgcv_term <- function(term) {
  variables <- lapply(term$variables, as.name)
  sizes <- unlist(term$k)
  if (length(sizes) == 1 && sizes < 3 + term$fixed && !term$cyclic && is.null(term$by)) {
    return(call("poly", variables[[1]], sizes - 1))
  }
  basis <- if (term$cyclic) c("cc", "cp") else c(if (length(sizes) == 1) "tp" else "cr", "bs")
  by <- if (!is.null(term$by)) list(by = as.name(term$by))
  head <- if (length(sizes) == 1) quote(s) else quote(te)
  as.call(c(head, variables, list(k = sizes, bs = basis[1 + term$fixed], fx = term$fixed), by))
}

backfitted <- function(model, data, control) {
  knots <- do.call(c, lapply(model$smooths, `[[`, "knots"))
  functions <- list(s = gam::s, lo = gam::lo, fixed = fixed, knots = knots)
  formula <- formula_of(model, lapply(model$smooths, gam_term), functions)
  if (model$family %in% c("negbin", "cox")) {
    stop("gam has no negative binomial or Cox model")
  }
  settings <- list(control = do.call(gam::gam.control, control), family = family_of(model))
  eval(as.call(c(quote(gam::gam), formula, data = quote(data), weights = quote(weights), settings)))
}

gam_term <- function(term) {
  variables <- lapply(term$variables, as.name)
  if (term$cyclic || !is.null(term$by) || (term$fixed && length(variables) > 1)) {
    stop("gam has no cyclic terms, by= terms or fixed surfaces")
  }
  if (length(variables) > 1) {
    as.call(c(quote(lo), variables))
  } else if (term$k[[1]] < 4) {
    call("poly", variables[[1]], term$k[[1]] - 1)
  } else if (term$fixed) {
    call("fixed", variables[[1]], call("$", quote(knots), variables[[1]]))
  } else {
    call("s", variables[[1]], df = min(4, term$k[[1]] - 1))
  }
}

# A smoother for gam's backfitting loop: least squares on the cubic splines with these knots.
fixed <- function(x, knots) {
  splines <- function(x) splines::splineDesign(as.vector(knots), as.vector(x), outer.ok = TRUE)
  factored <- weighted <- NULL # The weights stay the same from sweep to sweep.
  smoother <- function(x, y, w, xeval = NULL) {
    if (!identical(w, weighted)) {
      weighted <<- w
      factored <<- qr(sqrt(w) * splines(x))
    }
    if (is.null(xeval)) {
      return(list(residuals = qr.resid(factored, sqrt(w) * y) / sqrt(w), nl.df = factored$rank - 2, var = 0))
    }
    coefficients <- qr.coef(factored, sqrt(w) * y)
    drop(splines(xeval) %*% replace(coefficients, is.na(coefficients), 0))
  }
  label <- deparse1(sys.call())
  structure(x, class = "smooth", call = bquote(.(smoother)(data[[.(label)]], z, w)))
}
