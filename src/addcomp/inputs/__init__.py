"""Stage 1: from a formula and a table, or from arrays, to a model and its numeric rows."""
