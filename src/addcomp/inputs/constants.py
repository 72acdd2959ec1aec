"""The tuning constants of the input stage."""

from addcomp.limits import MAX_TERMS

CHUNK_ROWS = 1 << 18
"""Rows in a chunk: 2 MB a column, and some tens of milliseconds of work between checks for Ctrl-C."""

MAX_THREADS = 8
"""Chunks worked on at once by default. Each holds its rows and one statistic in memory."""

FAN_IN = 8
"""Statistics that one Dask task adds up: few enough to hold at once, and a thousand need only four rounds."""

READ_BUFFER = 1 << 20
"""Bytes read from a Parquet column at a time: the usual size of a page."""

BAR_DELAY = 2.0
"""Seconds that a pass runs before its progress bar appears, so that quick fits print nothing."""

OLDEST_POLARS = (1, 37)
"""Earlier versions end a failing lazy query early, without an error."""

MAX_PRODUCTS = 50 * MAX_TERMS
"""Products that one operator of a formula may form. Many repeat, so it exceeds the limit on terms."""

MANY_NUMBERS = 20
"""Distinct numbers from which text is a measurement: scales such as 0, 1, ..., 9, "10+" have fewer."""

FEW_WORDS = 3
"""Distinct other values that a measurement may hold, as "<0.5" and "refused". Lists of codes hold more."""

MISSING_MARKS = frozenset(["", ".", "..", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"])
"""What SAS, Stata, R, spreadsheets and databases write for a missing number, in lower case."""

SHOWN_CHOICES = 12
"""Columns or levels that an error lists: about one line."""
