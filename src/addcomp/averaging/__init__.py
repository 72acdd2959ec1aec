"""Stage 5, by default: the average of many shrinkage estimates, weighted by their evidence."""
