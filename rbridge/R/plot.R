#' Plot the curve
#'
#' Draws the result of [component()], with one colour for each level of a `by` factor, or that of
#' [component_difference()]. `ggplot2::autoplot()` gives the same picture as a ggplot.
#'
#' A transformed target is labelled with the values of its column, on an axis that keeps the transformed
#' coordinates. A far value or a wide gap would squash the rest, so without `at` or `xlim` the gap is
#' shortened and hatched. The stretch with the most rows keeps its coordinates, so you can add to it.
#'
#' @param x,object A fit from [addcomp()], or a result of [component_term()] or [addcomp_pool()].
#' @param residuals Whether to add the partial residuals: `"points"`, `"binned"` for their means in bins, or
#'   `TRUE` for bins if there are over 5,000 rows or the fit has a family.
#' @param rug Whether to mark the target's values. Points and the rug show at most 5,000 rows.
#' @param at,level,simultaneous,derivative,reference,group,scale As in [component()].
#' @param main_effect As in [component()]. By default, whenever several groups are drawn.
#' @param difference Two levels of the `by` factor, to draw the first less the second.
#' @param col,lty,lwd The curves' colours, line types and widths.
#' @param ... For `plot()`, passed to [plot.default()], such as `main`, `xlab` or `ylim`. For `autoplot()`,
#'   the arguments above that say what is drawn.
#' @return `plot()` returns the data frame that was drawn, invisibly.
#' @examples
#' plot(addcomp(mpg ~ s(log(wt)) + s(hp), mtcars), residuals = TRUE, scale = "response")
#' chicks <- addcomp(weight ~ s(Time, by = Diet), ChickWeight, noise = noise_clustered(Chick))
#' plot(chicks)
#' plot(chicks, difference = c(3, 1))
#' @export
plot.addcomp <- function(x, residuals = FALSE, rug = TRUE, at = NULL, level = 0.95, simultaneous = FALSE,
                         derivative = 0, reference = NULL, group = NULL, col = NULL, ..., scale = "link",
                         main_effect = NULL, difference = NULL, lty = 1, lwd = 2) {
  for (name in intersect(...names(), mgcv_plot_arguments)) {
    refuse("plot() draws the target's curve with its band, and has no argument ", name, ". See ?plot.addcomp.")
  }
  drawn <- drawing(
    x, residuals, rug, at, level, simultaneous, derivative, reference, group, scale, main_effect, difference,
    shorten = !any(c("xlim", "log") %in% ...names())
  )
  groups <- levels(drawn$curves$group)
  styles <- lapply(list(col = if (is.null(col)) curve_colours(length(groups)) else col, lty = lty, lwd = lwd),
    rep_len, length(groups)
  )
  open_axes(drawn, ...)
  for (i in seq_along(groups)) {
    own <- function(table) table[table$group == groups[i], ]
    for (stretch in split(own(drawn$curves), own(drawn$curves)$stretch)) {
      draw_curve(stretch, styles$col[i], styles$lty[i], styles$lwd[i])
    }
    shade <- grDevices::adjustcolor(styles$col[i], if (drawn$binned) 1 else 0.4)
    graphics::points(own(drawn$points)$x, own(drawn$points)$y, pch = 16, cex = 0.8, col = shade)
    graphics::rug(as.double(own(drawn$rug)$x), col = styles$col[i], quiet = TRUE)
  }
  if (length(groups) > 1) {
    do.call(graphics::legend, c(list("topleft", legend = groups, bty = "n", title = x$by), styles))
  }
  invisible(drawn$table)
}

#' @export
plot.addcomp_curve <- plot.addcomp

# Those that change what mgcv draws. As graphical parameters they would change nothing.
mgcv_plot_arguments <- c("select", "se", "seWithMean", "unconditional", "shift", "trans", "all.terms", "too.far")

curve_colours <- function(count) {
  if (count == 1) "#0072B2" else grDevices::hcl.colors(count, "Dark 3")
}

open_axes <- function(drawn, ..., xlab = drawn$axis$label, ylab = drawn$ylab, ylim = drawn$ylim,
                      log = if (drawn$ratio) "y" else "", xaxt = "s") {
  axis <- drawn$axis
  graphics::plot(
    drawn$curves$x, drawn$curves$estimate,
    type = "n", xlab = xlab, ylab = ylab, ylim = ylim, log = log, xaxt = if (is.null(axis$ticks)) xaxt else "n", ...
  )
  if (!is.null(axis$ticks) && xaxt != "n") {
    graphics::axis(1, axis$ticks, names(axis$ticks))
  }
  if (nrow(axis$gaps)) {
    heights <- graphics::grconvertY(0:1, "npc")
    graphics::rect(axis$gaps$from, heights[1], axis$gaps$to, heights[2], density = 15, col = "grey80", border = NA)
  }
  graphics::abline(h = drawn$baseline, col = "grey", lty = 3)
}

draw_curve <- function(curve, colour, lty, lwd) {
  shade <- grDevices::adjustcolor(colour, 0.2)
  if (length(unique(curve$x)) == 1) {
    graphics::segments(curve$x, curve$lower, y1 = curve$upper, col = shade, lwd = 8, lend = "butt")
    graphics::points(curve$x, curve$estimate, pch = 16, col = colour)
  } else {
    graphics::polygon(c(curve$x, rev(curve$x)), c(curve$lower, rev(curve$upper)), col = shade, border = NA)
    graphics::lines(curve$x, curve$estimate, col = colour, lty = lty, lwd = lwd)
  }
}

#' @rdname plot.addcomp
#' @exportS3Method ggplot2::autoplot
autoplot.addcomp <- function(object, ...) { # nolint: object_name_linter.
  drawn <- drawing(object, ...)
  several <- nlevels(drawn$curves$group) > 1
  curves <- drawn$curves
  curves$piece <- interaction(curves$group, curves$stretch)
  lone <- stats::ave(as.double(curves$x), curves$piece, FUN = function(x) length(unique(x))) == 1
  mapped <- function(...) ggplot2::aes(!!!lapply(list(...), as.name))
  limits <- mapped(y = "estimate", ymin = "lower", ymax = "upper")
  colours <- curve_colours(nlevels(curves$group))
  ggplot2::ggplot(curves[!lone, ], mapped(x = "x", colour = "group", fill = "group")) + list(
    if (nrow(drawn$axis$gaps)) {
      ggplot2::annotate(
        "rect", xmin = drawn$axis$gaps$from, xmax = drawn$axis$gaps$to, ymin = if (drawn$ratio) 0 else -Inf,
        ymax = Inf, fill = "grey80", alpha = 0.6
      )
    },
    if (length(drawn$baseline)) ggplot2::geom_hline(yintercept = drawn$baseline, colour = "grey60", linetype = 3),
    ggplot2::geom_ribbon(mapped(ymin = "lower", ymax = "upper", group = "piece"), colour = NA, alpha = 0.2),
    if (nrow(drawn$points)) ggplot2::geom_point(mapped(y = "y"), drawn$points, alpha = if (drawn$binned) 1 else 0.4),
    ggplot2::geom_line(mapped(y = "estimate", group = "piece"), linewidth = 0.8),
    if (any(lone)) ggplot2::geom_pointrange(limits, curves[lone, ]),
    if (nrow(drawn$rug)) ggplot2::geom_rug(data = drawn$rug, alpha = 0.4),
    if (!is.null(drawn$axis$ticks)) {
      guide <- ggplot2::guide_axis(check.overlap = TRUE)
      ggplot2::scale_x_continuous(breaks = drawn$axis$ticks, minor_breaks = NULL, guide = guide)
    },
    if (drawn$ratio) ggplot2::scale_y_log10(),
    ggplot2::scale_colour_manual(
      object$by, values = colours, aesthetics = c("colour", "fill"), guide = if (several) "legend" else "none"
    ),
    ggplot2::labs(x = drawn$axis$label, y = drawn$ylab)
  )
}

#' @exportS3Method ggplot2::autoplot
autoplot.addcomp_curve <- autoplot.addcomp # nolint: object_name_linter.
