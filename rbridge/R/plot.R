#' Plot the curve
#'
#' Draws the result of [component()], with one colour for each level of a `by` factor.
#'
#' @param x A fit from [addcomp()].
#' @param residuals,rug Whether to add the partial residuals, and a rug of the target's values. Each
#'   shows at most 5,000 evenly spaced rows.
#' @param at,level,simultaneous,derivative,reference,group As in [component()].
#' @param col The curves' colours.
#' @param ... Passed to [plot()], such as `main`, `xlab` or `ylim`.
#' @return The data frame that was drawn, invisibly.
#' @examples
#' plot(addcomp(mpg ~ s(wt) + s(hp), mtcars), residuals = TRUE)
#' @export
plot.addcomp <- function(x, residuals = FALSE, rug = TRUE, at = NULL, level = 0.95, simultaneous = FALSE,
                         derivative = 0, reference = NULL, group = NULL, col = NULL, ...) {
  for (name in intersect(...names(), mgcv_plot_arguments)) {
    refuse("plot() draws the target's curve with its band, and has no argument ", name, ". See ?plot.addcomp.")
  }
  table <- component(
    x, at, level = level, simultaneous = simultaneous, derivative = derivative, reference = reference, group = group
  )
  if (residuals && (derivative != 0 || !is.null(reference))) {
    refuse("Partial residuals belong to the centred curve. Leave out derivative and reference.")
  }
  groups <- if (is.null(group)) curve_groups(x) else list(as.character(group))
  col <- rep_len(if (is.null(col)) curve_colours(length(groups)) else col, length(groups))
  partial <- if (residuals) as.double(residuals.addcomp(replace(x, "omits", FALSE), "partial"))
  open_axes(table, partial, x$target, effect_label(x, derivative, reference, attr(table, "unit")), ...)
  curves <- if (is.null(table$group)) list(table) else split(table, table$group)
  for (i in seq_along(groups)) {
    draw_rows(x, groups[[i]], partial, rug, col[i])
    draw_curve(curves[[i]][order(curves[[i]]$x), ], col[i])
  }
  if (length(groups) > 1) {
    graphics::legend("topleft", unlist(groups), col = col, lwd = 2, bty = "n", title = x$by)
  }
  invisible(table)
}

most_points <- 5000

# Those that change what mgcv draws. As graphical parameters they would change nothing.
mgcv_plot_arguments <- c("select", "se", "seWithMean", "unconditional", "shift", "trans", "all.terms", "too.far")

curve_colours <- function(count) {
  if (count == 1) "#0072B2" else grDevices::hcl.colors(count, "Dark 3")
}

effect_label <- function(fit, derivative, reference, unit) {
  what <- c("Effect on", "Slope of", "Second derivative of")[derivative + 1]
  paste(c(what, fit$response, unit, if (!is.null(reference)) paste("relative to", format(reference))), collapse = " ")
}

open_axes <- function(table, partial, x_label, y_label, ..., xlab = x_label, ylab = y_label,
                      ylim = range(table$lower, table$upper, partial, na.rm = TRUE)) {
  graphics::plot(table$x, table$estimate, type = "n", xlab = xlab, ylab = ylab, ylim = ylim, ...)
  graphics::abline(h = 0, col = "grey", lty = 3)
}

draw_rows <- function(fit, group, partial, rug, colour) {
  if (is.null(fit$model)) {
    return()
  }
  rows <- rows_of(fit, group)
  rows <- rows[seq(1, length(rows), length.out = min(length(rows), most_points))]
  values <- as.double(rounded(readable(fit$model[[fit$target]])[rows]))
  if (length(partial)) {
    graphics::points(values, partial[rows], pch = 16, cex = 0.8, col = grDevices::adjustcolor(colour, 0.4))
  }
  if (rug) {
    graphics::rug(values, col = colour, quiet = TRUE)
  }
}

draw_curve <- function(curve, colour) {
  shade <- grDevices::adjustcolor(colour, 0.2)
  graphics::polygon(c(curve$x, rev(curve$x)), c(curve$lower, rev(curve$upper)), col = shade, border = NA)
  graphics::lines(curve$x, curve$estimate, col = colour, lwd = 2)
}
