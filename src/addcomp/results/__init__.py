"""Stage 7: the fit that users hold, and its tables, plots and files."""
