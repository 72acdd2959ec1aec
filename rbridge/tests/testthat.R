library(testthat)
library(addcomp)

test_check("addcomp")
