# What a plot shows, as data frames on the axis' coordinates. plot() and autoplot() only draw it.

most_points <- 5000

drawing <- function(fit, residuals = FALSE, rug = TRUE, at = NULL, level = 0.95, simultaneous = FALSE,
                    derivative = 0, reference = NULL, group = NULL, scale = "link", main_effect = NULL,
                    difference = NULL, shorten = TRUE) {
  check_fit(fit)
  check_drawable(fit, residuals, derivative, group, difference)
  groups <- if (is.null(c(group, difference))) curve_groups(fit) else as.list(as.character(c(group, difference)))
  settings <- list(reference = reference, scale = scale)
  if (is.null(difference)) {
    settings$derivative <- derivative
    settings$main_effect <- if (is.null(main_effect)) length(groups) > 1 else main_effect
  }
  band <- c(list(fit, at = at, level = level, simultaneous = simultaneous), settings)
  table <- if (is.null(difference)) {
    do.call(component, c(band, list(group = group)))
  } else {
    do.call(component_difference, c(band, first = groups[[1]], second = groups[[2]]))
  }
  facts <- ask("axis", state = fit$state, groups = if (length(fit$groups)) groups)
  axis <- target_axis(fit, facts, table$x, shorten && is.null(at))
  names <- if (is.null(difference) && length(fit$groups)) unlist(groups) else ""
  owner <- if (is.null(table$group)) names else table$group
  curves <- axis$on(table[c("x", "estimate", "lower", "upper")], owner, names)
  crowded <- NROW(fit$model) > most_points || nzchar(facts$ratio)
  binned <- identical(residuals, "binned") || (isTRUE(residuals) && crowded)
  by_group <- function(wanted, rows) {
    parts <- if (wanted) Map(function(group, name) axis$on(rows(group), name, names), groups, names)
    do.call(rbind, c(list(data.frame(x = numeric(), y = numeric(), group = character()))[!wanted], parts))
  }
  points <- by_group(!isFALSE(residuals), function(group) {
    partial_residuals(fit, group, settings, binned, length(groups))
  })
  marked <- rug && is.null(difference) && !is.null(rows_behind(fit)$model)
  plain <- scale != "response" || derivative != 0 || !is.null(c(reference, difference))
  list(
    table = table, curves = curves[order(curves$x), ], points = points, binned = binned, axis = axis,
    rug = by_group(marked, function(group) data.frame(x = target_values(fit, thinned(curve_rows(fit, group))))),
    ratio = scale == "ratio", baseline = if (plain) as.double(scale == "ratio"),
    ylim = range(curves$lower, curves$upper, points$y, finite = TRUE),
    ylab = effect_label(fit, facts, scale, derivative, reference, difference, attr(table, "unit"))
  )
}

check_drawable <- function(fit, residuals, derivative, group, difference) {
  if (!isTRUE(as.character(residuals) %in% c("TRUE", "FALSE", "points", "binned"))) {
    refuse("residuals must be TRUE, FALSE, \"points\" or \"binned\".")
  }
  if (!is.null(difference) && (length(difference) != 2 || !is.null(group) || derivative != 0)) {
    refuse("difference takes two levels of the by factor, and goes with neither group nor derivative.")
  }
  if (!isFALSE(residuals) && (derivative != 0 || !is.null(difference))) {
    refuse("Partial residuals belong to a curve. Leave out derivative and difference.")
  }
  if (!isFALSE(residuals) && is.null(rows_behind(fit)$model)) {
    refuse("A loaded or pooled fit holds no rows, so it has no partial residuals.")
  }
}

# The fit whose rows a curve belongs to.
rows_behind <- function(fit) {
  if (inherits(fit, "addcomp")) fit else fit[["whole"]]
}

curve_rows <- function(fit, group) {
  rows_of(replace(rows_behind(fit), "by", list(fit$by)), group)
}

thinned <- function(rows) {
  rows[seq(1, length(rows), length.out = min(length(rows), most_points))]
}

target_values <- function(fit, rows) {
  values <- rounded(readable(fit$model[[fit$target]])[rows])
  if (inherits(values, c("Date", "POSIXt", "difftime"))) in_target_type(in_days(values), fit) else as.double(values)
}

partial_residuals <- function(fit, group, settings, binned, curves) {
  whole <- replace(rows_behind(fit), "omits", FALSE)
  on_response <- settings$scale == "response"
  rows <- if (binned) curve_rows(fit, group) else thinned(curve_rows(fit, group))
  x <- target_values(fit, rows)
  left <- as.double(residuals(whole, if (on_response) "response" else "working"))[rows]
  if (binned) {
    weights <- as.double(weights(whole, if (on_response) "prior" else "working"))[rows]
    columns <- lapply(list(x = in_days(x), values = left, weights = weights), as_array)
    means <- do.call(ask, c("binned", columns, curves = curves))
    x <- if (is.object(x)) from_days(means[[1]], x) else means[[1]]
    left <- means[[2]]
  }
  curve <- do.call(component, c(list(fit, x, group = group), settings))$estimate
  data.frame(x = x, y = if (settings$scale == "ratio") curve * exp(left) else curve + left)
}

effect_label <- function(fit, facts, scale, derivative, reference, difference, unit) {
  what <- c("Effect on", "Slope of", "Second derivative of")[derivative + 1]
  if (!is.null(difference)) {
    what <- "Difference in"
  } else if (scale == "response" && derivative == 0 && is.null(reference)) {
    what <- "Adjusted mean of"
  }
  subject <- c(what, paste0(if (scale != "response") facts$link, fit$response))
  if (scale == "ratio") {
    subject <- paste0(toupper(substr(facts$ratio, 1, 1)), substring(facts$ratio, 2))
  }
  groups <- if (!is.null(difference)) sprintf("(%s %s against %s)", fit$by, difference[1], difference[2])
  relative <- if (!is.null(reference)) paste("relative to", toString(format(reference)))
  paste(c(subject, groups, unit, relative), collapse = " ")
}

# Returns the axis' label, its `ticks` unless R's own will do, its `gaps`, and a function that puts a table `on` it.
target_axis <- function(fit, facts, x, shorten) {
  shorten <- shorten && length(facts$low) > 1
  days <- function(x) if (is.object(x) && !counts_seconds_as_days(fit, fit$target)) in_days(x) else as.double(x)
  typed <- function(days) if (is.object(x)) from_days(days, x) else days
  stretches <- if (shorten) cbind(facts$low, facts$high) else rbind(range(days(x), na.rm = TRUE))
  place <- if (shorten) shortening(facts) else identity
  raw <- if (!is.object(x)) ask_raw(fit, x = as_array(stretches))
  on <- function(table, group, names) {
    table$group <- factor(rep_len(group, nrow(table)), names)
    table$stretch <- rep(1, nrow(table))
    if (shorten) {
      slack <- 1e-9 * max(abs(stretches))
      table$stretch <- findInterval(days(table$x) + slack, stretches[, 1])
      inside <- days(table$x) - slack <= stretches[pmax(table$stretch, 1), 2]
      table$x <- place(days(table$x))
      table <- table[inside, ]
    }
    table[!is.na(table$x), ]
  }
  label <- if (is.null(raw)) fit$target else paste0(raw$name, ", on the scale of ", fit$target)
  list(
    on = on, label = paste0(label, if (shorten) ", with shaded gaps shortened"),
    gaps = data.frame(from = place(utils::head(stretches[, 2], -1)), to = place(stretches[-1, 1])),
    ticks = if (shorten || !is.null(raw)) axis_ticks(fit, stretches, place, typed, !is.null(raw))
  )
}

# Returns the map from x to the axis, which is the identity on the stretch with the most rows.
shortening <- function(facts) {
  bulk <- which.max(facts$rows * (facts$high > facts$low))
  share <- stats::approxfun(facts$ends, facts$places, rule = 2)
  ends <- c(facts$low[bulk], facts$high[bulk])
  stretch <- if (diff(ends) > 0) diff(ends) / diff(share(ends)) else diff(range(facts$ends))
  function(x) ends[1] + (share(x) - share(ends[1])) * stretch
}

ticks_wanted <- 6

# Returns the places of round values in each stretch, named by their labels.
axis_ticks <- function(fit, stretches, place, typed, is_raw) {
  unlist(lapply(seq_len(nrow(stretches)), function(i) {
    ends <- stretches[i, ]
    count <- round(ticks_wanted * diff(place(ends)) / diff(place(range(stretches))))
    ticks <- if (isTRUE(count > 1) && is_raw) {
      ask_raw(fit, within = ends, count = count)$x
    } else if (isTRUE(count > 1)) {
      in_days(pretty(if (inherits(typed(ends), "difftime")) ends else typed(ends), count))
    }
    ticks <- ticks[ticks >= ends[1] & ticks <= ends[2]]
    ticks <- if (length(ticks)) ticks else mean(ends)
    values <- if (is_raw) ask_raw(fit, x = as_array(ticks))$values else typed(ticks)
    stats::setNames(place(ticks), tick_labels(values))
  }))
}

tick_labels <- function(values) {
  if (is.object(values)) {
    labels <- format(values)
    if (all(endsWith(labels, "-01-01"))) sub("-01-01$", "", labels) else labels
  } else {
    vapply(values, format, "", digits = 7, big.mark = ",", scientific = 4)
  }
}
