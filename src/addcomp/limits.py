"""Size limits. Each is set above real use, and a request beyond it is refused before any work."""

MAX_TERMS = 200
"""Terms in one model."""

MAX_COLUMNS = 5000
"""Columns of the design, absorbed and random effects aside. Their Gram matrix then takes 200 MB."""

MAX_CELLS = 2048
"""Cells of one smooth term."""

MAX_BY_LEVELS = 50
"""Curves in one ``s(x, by=factor)``."""

MAX_RANDOM_WIDTH = 8
"""Correlated random effects of one group. They have 36 variances and covariances."""

MAX_GRID = 10_000_000
"""Points in one call of ``curve``."""

ABSORB_FROM = 200
"""Levels from which a factor is absorbed: beyond this, group means are cheaper than columns."""

MAX_FREE_CELLS = 1024
"""Cells of a partition with free cuts, whose search visits every run of cells."""

MAX_GROUP_ENTRIES = 500_000_000
"""Absorbed and random effects, or clusters, times columns of the design: 4 GB of group sums."""

MAX_FILE_BYTES = 1 << 30
"""Contents of a saved fit before compression. The covariance of `MAX_COLUMNS` coefficients takes a fifth."""

MAX_MATRIX = 200_000_000
"""Entries of a curve's covariance matrix, or of its draws."""
