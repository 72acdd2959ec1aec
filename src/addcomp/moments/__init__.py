"""Stage 3: the passes over the rows. Later stages see only their sums."""
