# Everything that `./run test` needs: compilers, Python, R, and both bridges.
name: addcomp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - c-compiler
  - pkg-config
  # reticulate has no build for R 4.6.
  - r-base=4.5
  - r-mgcv>=1.9
  - r-gam
  - r-mass
  - r-survival
  - r-fixest>=0.13
  - r-lme4
  - r-nlme
  - r-reticulate>=1.46
  - r-generics
  - r-ggplot2
  - r-marginaleffects
  - r-tibble
  - r-bit64
  - r-haven
  - r-hms
  - r-units
  - r-testthat
  - r-lintr
  - r-roxygen2
  - r-knitr
  - r-rmarkdown
  - rpy2>=3.6
  - numpy
  - scipy
