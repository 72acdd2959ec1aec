#' Absorbed and random effects
#'
#' Factors after `|`, as in `y ~ s(x) | worker + firm`, get a fixed effect for each level. Terms such as
#' `(1 | id)`, `(1 + t | id)` and `s(id, bs = "re")` get random effects, whose variances come from REML.
#'
#' @param fit A fit from [addcomp()].
#' @param factor The name of one grouping factor; by default all of them.
#' @return A data frame.
#' * `group_effects()`: `group`, `level`, `term`, `estimate` and `random`. Absorbed effects have a mean of
#'   zero over the rows, and random ones are the best linear predictions.
#' * `group_variances()`: a row for each random effect with its `variance` and `sd`, then one for each pair of
#'   a `term` and an `other`, with their covariance as `variance` and their `correlation`.
#' * `group_contrasts()`: for each random intercept, the target's slope between its groups less that within
#'   them, with `se` and `pvalue`.
#' @examples
#' fit <- addcomp(weight ~ s(Time) + Diet + (1 + Time | Chick), ChickWeight)
#' group_variances(fit)
#' head(group_effects(fit))
#' @export
group_effects <- function(fit, factor = NULL) {
  member(fit, "effects", factor = factor)
}

#' @rdname group_effects
#' @export
group_variances <- function(fit) {
  member(fit, "variances")
}

#' @rdname group_effects
#' @export
group_contrasts <- function(fit) {
  member(fit, "within_between")
}

bars <- c("|", "||", ".absorbed")

# terms() would take all of `a + b | f` for one variable, so the factors after the bar become a term of their own.
with_absorbed_term <- function(formula) {
  right <- formula[[3]]
  if (head_of(right) == "|") {
    if (head_of(right[[2]]) == "|") {
      refuse("One | may stand outside parentheses, with the absorbed factors after it, as in y ~ s(x) | firm + year.")
    }
    formula[[3]] <- call("+", right[[2]], call(".absorbed", right[[3]]))
  }
  formula
}

is_algebra <- function(expression) {
  head_of(expression) %in% c(bars, "+", "-", "*", "/", ":", "^", "%in%", "(")
}

# The variables in a term with a bar.
grouped_inputs <- function(expression) {
  if (is_algebra(expression)) {
    do.call(c, lapply(as.list(expression)[-1], grouped_inputs))
  } else if (!is.numeric(expression)) {
    list(expression)
  }
}

# Writes such a term with each variable as `spell` gives it.
spell_grouped <- function(expression, spell) {
  if (!is_algebra(expression)) {
    return(if (is.numeric(expression)) as.character(expression) else spell(expression, FALSE))
  }
  head <- head_of(expression)
  parts <- vapply(as.list(expression)[-1], spell_grouped, "", spell)
  switch(head,
    "(" = paste0("(", parts, ")"),
    .absorbed = parts,
    paste(c(if (length(parts) == 2) parts[1], head, parts[length(parts)]), collapse = " ")
  )
}
