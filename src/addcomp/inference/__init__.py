"""Stage 6: bands, tests and diagnostics."""
