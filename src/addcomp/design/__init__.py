"""Stage 2: knots, local bases, and the columns that each term occupies."""
