#' Correlated noise
#'
#' Values for the `noise` argument of [addcomp()]. A variable may be a bare name, a string or a
#' one-sided formula, and is looked up in the model's `data`.
#'
#' @param by Each row's cluster. Noise may be correlated in any way within a cluster.
#' @param and_by A second way of clustering, such as years beside firms.
#' @param correction `"auto"` holds the level with few clusters, by CR2 with Satterthwaite's degrees of
#'   freedom. `noise_clustered()` also takes the conventions `"CR1"` and `"CR2"`, and `noise_survey()`
#'   takes `"none"`, for the design's degrees of freedom.
#' @param order The variable that orders the rows; by default their order in the data. Gaps count, in
#'   steps of the usual gap.
#' @param lags The most steps between two rows in Newey and West's sandwich. By default it grows with
#'   the root of the rows, and the sandwich is corrected for its bias.
#' @param strata,clusters A survey's strata and primary sampling units. The model's `weights` are then
#'   sampling weights.
#' @param rho The correlation of neighbours, in (-1, 1). By default it is estimated.
#' @param series Labels of separate series, whose noise is independent.
#' @return A description of the noise.
#' @examples
#' addcomp(weight ~ s(Time) + Diet, ChickWeight, noise = noise_clustered(Chick))
#' lake <- data.frame(level = c(LakeHuron), year = 1875:1972)
#' addcomp(level ~ s(year), lake, noise = noise_ar1(year))$rho
#' addcomp(level ~ s(year), lake, noise = noise_serial(year))
#' @export
noise_clustered <- function(by, and_by = NULL, correction = "auto") {
  if (missing(by)) {
    refuse("Name the clusters, as in noise_clustered(school).")
  }
  variables <- list(by = substitute(by), and_by = substitute(and_by))
  noise_model("Clustered", variables, list(correction = correction), parent.frame())
}

#' @rdname noise_clustered
#' @export
noise_ar1 <- function(order = NULL, rho = NULL, series = NULL) {
  noise_model("AR1", list(order = substitute(order), series = substitute(series)), list(rho = rho), parent.frame())
}

#' @rdname noise_clustered
#' @export
noise_serial <- function(order = NULL, series = NULL, lags = NULL) {
  variables <- list(order = substitute(order), series = substitute(series))
  noise_model("Serial", variables, list(lags = lags), parent.frame())
}

#' @rdname noise_clustered
#' @export
noise_survey <- function(strata = NULL, clusters = NULL, correction = "auto") {
  variables <- list(strata = substitute(strata), clusters = substitute(clusters))
  noise_model("Survey", variables, list(correction = correction), parent.frame())
}

noise_model <- function(name, variables, settings, env) {
  variables <- stats::setNames(lapply(variables, row_variable, env), paste0("noise ", names(variables)))
  structure(list(name = name, variables = variables, settings = settings), class = "addcomp_noise")
}

noise_variables <- function(noise) {
  if (inherits(noise, "addcomp_noise")) noise$variables
}

noise_option <- function(noise, role_names) {
  if (!inherits(noise, "addcomp_noise")) {
    return(noise)
  }
  columns <- as.list(role_names[names(role_names) %in% names(noise$variables)])
  option(noise$name, c(stats::setNames(columns, sub("noise ", "", names(columns))), noise$settings))
}
