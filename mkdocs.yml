site_name: addcomp
site_description: The curve of one exposure in an additive regression, adjusted for all other covariates
use_directory_urls: false # So that the site can be read from disk.

theme:
  name: readthedocs

nav:
  - Getting started: index.md
  - Formulas and data: formulas.md
  - Using a fit: fits.md
  - Reporting results: reporting.md
  - Odds, rates and hazards: families.md
  - Panels and repeated measures: panels.md
  - The method: method.md
  - Bands and tests: inference.md
  - Jumps and kinks: discontinuities.md
  - Any known noise matrix: framework.md
  - From R: r.md
  - Coming from mgcv: mgcv.md
  - Validation: validation.md
  - Large data: large-data.md
  - Benchmarks: benchmarks.md
  - API reference: api.md
  - Architecture: architecture.md

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
