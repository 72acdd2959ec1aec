#' Model selection for any known noise matrix
#'
#' `select_model()` estimates `s` in `Y = s + sigma P eps` by projecting `Y` on the model that minimises
#' the residual sum of squares plus a multiple of `Tr(P' pi P)`. `nested_path()` gives the squared
#' norm and that trace for the span of the first 0, 1, 2, ... columns of a basis.
#'
#' @param y The response: a vector, or a matrix with one response a column.
#' @param collection A [model_collection()], or a list of them for their union.
#' @param basis A matrix with a row for each element of `y`.
#' @param ... `P`: a vector for a diagonal matrix, a dense or sparse matrix, `list(A, B)` for
#'   `A %*% t(B)`, or an `oblique_projector()`; by default the identity. For `select_model()` also
#'   `sigma2`, `theta`, `penalty` (a function of the dimensions and traces), `assume` and `variance_space`.
#' @param onto,along Bases of the space to project on, and of the space to project along.
#' @return `select_model()`: a list of the `estimate`, `model`, `dimension`, `trace`, `criterion`,
#'   `sigma2` and the `path` of models compared. `nested_path()`: a list of `dimension`, `norm2` and
#'   `trace`, in which entry `m + 1` is for `m` columns. `oblique_projector()`: a value for `P`.
#' @examples
#' x <- seq(0, 1, length.out = 200)
#' scale <- 0.1 + x^2
#' y <- sin(6 * x) + scale * rnorm(200)
#' cosines <- cos(pi * outer(x, 0:19))
#' select_model(y, model_collection("nested", cosines), P = scale)$dimension
#' nested_path(y, cosines[, 1:3], P = scale)
#' @export
select_model <- function(y, collection, ...) {
  ask("select", Y = y, collection = collection, ...)
}

#' @rdname select_model
#' @export
nested_path <- function(y, basis, ...) {
  ask("nested_path", Y = y, basis = basis, ...)
}

#' @rdname select_model
#' @export
oblique_projector <- function(onto, along) {
  option("oblique_projector", list(onto, along))
}

#' A collection of models to select from
#'
#' @param kind For [select_model()]:
#' * `"nested"` (`basis`, `blocks`, `weights`): the leading columns of a basis;
#' * `"complete"` (`basis`, `weight`): every subset of orthogonal columns;
#' * `"partitions"` (`x`, `degree`, `cuts`, `cells`, `weight`): piecewise polynomials;
#' * `"spaces"` (`bases`, `weights`, `names`): a list of bases.
#'
#' For `addcomp(method = "select")`, each with a `weight`:
#' * `"polynomials"` (`max_degree`) and `"trigonometric"` (`max_dimension`, `periodic`);
#' * `"splines"`, `"haar"` and `"complete_haar"` (`cells`, `knots`);
#' * `"piecewise_polynomials"` (`cells`, `knots`, `degree`, `cuts`);
#' * `"functions"` (`spaces`): a list of functions that each map `x` to a basis.
#' @param ... The arguments listed with that kind.
#' @return A description of the collection.
#' @examples
#' addcomp(dist ~ s(speed), cars, method = "select", collection = model_collection("polynomials", max_degree = 4))
#' @export
model_collection <- function(kind, ...) {
  option(kind, list(...))
}
