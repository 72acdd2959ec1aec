#' Correlated noise
#'
#' Values for the `noise` argument of [addcomp()]. A variable may be a bare name, a string or a
#' one-sided formula, and is looked up in the model's `data`.
#'
#' @param by Each row's cluster. Noise may be correlated in any way within a cluster.
#' @param order The variable that orders the rows; by default their order in the data. Rows that
#'   follow each other count as one step apart.
#' @param rho The correlation of neighbours, in (-1, 1). By default it is estimated.
#' @param series Labels of separate series, whose noise is independent.
#' @return A description of the noise.
#' @examples
#' addcomp(weight ~ s(Time) + Diet, ChickWeight, noise = noise_clustered(Chick))
#' lake <- data.frame(level = c(LakeHuron), year = 1875:1972)
#' addcomp(level ~ s(year), lake, noise = noise_ar1(year))$rho
#' @export
noise_clustered <- function(by) {
  if (missing(by)) {
    refuse("Name the clusters, as in noise_clustered(school).")
  }
  noise_model("Clustered", list(by = substitute(by)), list(), parent.frame())
}

#' @rdname noise_clustered
#' @export
noise_ar1 <- function(order = NULL, rho = NULL, series = NULL) {
  noise_model("AR1", list(order = substitute(order), series = substitute(series)), list(rho = rho), parent.frame())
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
