# R's families by their names in Python.
# The embedded R runs this file too, so it imports no package.

family_spellings <- c(
  gaussian = "gaussian", binomial = "binomial", quasibinomial = "quasibinomial", poisson = "poisson",
  quasipoisson = "quasipoisson", gamma = "gamma", negbin = "negbin", nb = "negbin", "negative binomial" = "negbin",
  cox = "cox", cox.ph = "cox", "cox ph" = "cox"
)

family_links <- c(gaussian = "identity", binomial = "logit", quasibinomial = "logit", cox = "identity")

# Returns Python's name for a family: an object, the function that makes one, or a name.
family_name <- function(family) {
  if (is.function(family) || identical(family, "Gamma")) {
    family <- if (is.function(family)) family() else stats::Gamma()
  }
  is_object <- inherits(family, "family")
  given <- if (is_object) family$family else family
  is_negbin <- is_object && startsWith(tolower(given), "negative")
  if (is_negbin && !isTRUE(family$n.theta > 0)) {
    refuse("The negative binomial's theta is always estimated. Use mgcv::nb() or \"negbin\", without theta.")
  }
  name <- if (is.character(given) && length(given) == 1) unname(family_spellings[tolower(given)]) else NA
  if (is.na(name)) {
    known <- toString(unique(family_spellings))
    shown <- if (is.character(given)) toString(given) else "given"
    refuse("The family ", shown, " is not available. Use one of ", known, ".")
  }
  link <- c(family_links[names(family_links) == name], "log")[[1]]
  if (is_object && family$link != link) {
    refuse("The ", family$link, " link is not available for the ", given, " family. Use link = \"", link, "\".")
  }
  name
}
