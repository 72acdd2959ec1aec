#' The other smooth terms of a fit
#'
#' `component_term()` estimates another smooth term, exactly as if it had been the target. `plot_terms()`
#' draws them all on one page, and `anova()` tests each term of the model. All three fit the model again,
#' from the rows that the fit holds.
#'
#' A surface `te(a, b)` leaves out the main effect of a variable that has a curve of its own. Its map is
#' blank far from the data.
#'
#' @param fit,object A fit from [addcomp()].
#' @param name The term, its variable, or a column in that.
#' @param at For a surface, a data frame of its two variables; by default a grid.
#' @param level For a surface, the coverage of its pointwise intervals.
#' @param x A surface from `component_term()`, on the default grid.
#' @param same_scale Whether the curves share their vertical scale.
#' @param ... Passed to [plot.addcomp()] for each curve, or to [graphics::image()] for a surface.
#'   `anova()` takes no more.
#' @return For a curve, `component_term()` returns an object that [plot()], [component()],
#'   [component_test()], [component_slope()] and their relatives take in place of a fit. For a surface it
#'   returns a data frame of `x`, `y`, `estimate`, `se`, `lower`, `upper` and `near_data`.
#'
#'   `anova()` returns a table with the adaptive test that each curve is zero, and a Wald test of each
#'   parametric term given all the others.
#' @examples
#' fit <- addcomp(mpg ~ s(wt) + s(hp) + factor(am), mtcars)
#' component(component_term(fit, "hp"), at = c(100, 200))
#' plot_terms(fit)
#' anova(fit)
#' plot(component_term(addcomp(mag ~ s(stations) + te(long, lat), quakes), "te(long, lat)"))
#' @export
component_term <- function(fit, name, at = NULL, level = 0.95) {
  check_fit(fit)
  if (!is.null(fit[["imputations"]])) {
    return(addcomp_pool(lapply(fit$imputations, component_term, name)))
  }
  found <- smooth_terms(fit, term_label(fit, name))
  if (length(found[[1]]) == 2) surface(fit, found, at, level) else curves_of(fit, names(found))[[1]]
}

smooth_terms <- function(fit, name = NULL) {
  check_whole(fit, "has other terms")
  ask("smooth_terms", state = fit$state, name = name)
}

# Python sees log(x) as one name, so a term given as "x" is looked up here.
term_label <- function(fit, name) {
  name <- if (inherits(name, "formula")) label_of(name[[length(name)]]) else name
  labels <- intersect(unlist(smooth_terms(fit)), fit$labels)
  inside <- Filter(function(label) isTRUE(name %in% source_columns(fit, label)), labels)
  if (!isTRUE(name %in% labels) && length(inside) == 1) inside else name
}

curves_of <- function(fit, labels) {
  state <- with_terms(fit, as.list(labels))
  lapply(labels, function(label) as_curve(fit, list(state = state, term = label)))
}

# Returns the fit's state with these curves in it; by default with those that Python would save.
with_terms <- function(fit, labels = NULL) {
  request <- fit[["request"]]
  if (is.null(request)) {
    return(fit$state)
  }
  request$data <- as_table(list(lapply(request$data, function(column) {
    if (inherits(column, "place_in_frame")) fit$model[[unclass(column)]] else column
  })))
  do.call(ask, c(list("with_terms", state = fit$state, labels = labels), request), quote = TRUE)
}

# What Python was asked, without a second copy of the columns that `frame` has.
repeatable <- function(request, frame) {
  request$data <- lapply(unclass(request$data), function(column) {
    place <- Position(function(known) identical(known, column), frame)
    if (is.na(place)) column else structure(place, class = "place_in_frame")
  })
  request
}

# A curve other than the fit's own, which keeps the fit's rows and types.
as_curve <- function(fit, state) {
  described <- ask("curve", state = state)
  rows <- if (is.null(fit[["whole"]])) fit else fit$whole
  kept <- rows[intersect(c("response", "model", "labels", "variables", "recipe"), names(rows))]
  structure(c(described, kept, list(state = state, whole = if (is.null(state$pool)) rows)), class = "addcomp_curve")
}

#' @export
print.addcomp_curve <- function(x, ...) {
  pooled <- if (!is.null(x[["imputations"]])) sprintf(", pooled over %d fits", length(x$imputations))
  cat("Component of ", x$target, " in ", x$response, pooled, "\n", sep = "")
  cat(sprintf("%.1f effective degrees of freedom\n", x$edf))
  invisible(x)
}

surface <- function(fit, found, at, level) {
  variables <- unlist(found)
  if (!is.null(at)) {
    given <- function(label) if (label %in% names(at)) at[[label]] else from_columns(fit, label, at)
    at <- list2DF(sapply(variables, function(label) as_fitted(given(label), fit, label), simplify = FALSE))
    names(at) <- variables
  }
  state <- list(state = fit$state, term = names(found))
  table <- ask("member", state = state, member = "surface", at = at, level = level)
  structure(table, variables = unname(variables), class = c("addcomp_surface", "data.frame"))
}

#' @rdname component_term
#' @export
plot.addcomp_surface <- function(x, ...) {
  sides <- lapply(x[c("x", "y")], unique)
  if (prod(lengths(sides)) != nrow(x) || any(x$x != sides$x) || any(vapply(sides, is.unsorted, NA))) {
    refuse("A map needs a grid. Leave out at, or make it with expand.grid().")
  }
  z <- matrix(replace(x$estimate, !x$near_data, NA), length(sides$x))
  labels <- attr(x, "variables")
  draw <- function(..., xlab = labels[1], ylab = labels[2], zlim = c(-1, 1) * max(abs(z), na.rm = TRUE),
                   col = grDevices::hcl.colors(41, "Blue-Red 3")) {
    graphics::image(sides$x, sides$y, z, xlab = xlab, ylab = ylab, zlim = zlim, col = col, ...)
  }
  draw(...)
  graphics::contour(as.double(sides$x), as.double(sides$y), z, add = TRUE, col = "grey30")
  invisible(x)
}

#' @rdname component_term
#' @export
plot_terms <- function(fit, same_scale = TRUE, ...) {
  terms <- smooth_terms(fit)
  curves <- curves_of(fit, names(terms)[lengths(terms) == 1])
  old <- graphics::par(mfrow = rev(grDevices::n2mfrow(length(terms))), mar = c(4.1, 4.1, 1.1, 1.1))
  on.exit(graphics::par(old))
  settings <- list(...)
  if (same_scale && is.null(settings$ylim)) {
    shaping <- settings[names(settings) %in% names(formals(drawing))]
    settings$ylim <- range(unlist(lapply(curves, function(curve) do.call(drawing, c(list(curve), shaping))$ylim)))
  }
  tables <- lapply(curves, function(curve) do.call(plot, c(list(curve), settings)))
  maps <- lapply(names(terms)[lengths(terms) == 2], function(label) plot(component_term(fit, label)))
  invisible(stats::setNames(c(tables, maps), names(terms)[order(lengths(terms))]))
}

#' @rdname component_term
#' @importFrom stats anova
#' @export
anova.addcomp <- function(object, ...) {
  if (...length()) {
    refuse("anova() tests the terms of one fit. Fits that chose their own sizes are not nested, so it compares none.")
  }
  terms <- smooth_terms(object)
  rows <- list()
  for (curve in curves_of(object, names(terms)[lengths(terms) == 1])) {
    for (group in curve_groups(curve)) {
      test <- member(curve, "test", group = group)
      label <- paste0("s(", curve$target, ")", if (!is.null(group)) paste0(":", curve$by, group))
      rows[[label]] <- c(component_finding(curve, group)$edf, test$df, test$statistic, test$pvalue)
    }
  }
  rows <- c(rows, lapply(ask("parametric_tests", state = object$state), function(test) c(test[1], test)))
  table <- stats::setNames(as.data.frame(do.call(rbind, rows)), c("edf", "Df", "F", "Pr(>F)"))
  untested <- sprintf("The surface %s has no test.", names(terms)[lengths(terms) == 2])
  heading <- c("Tests of each term, given all the others\n", paste("Response:", object$response), untested)
  structure(table, heading = heading, class = c("anova", "data.frame"))
}
