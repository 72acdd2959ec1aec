"""Effects of groups, which take no columns of the design: absorbed factors, and random effects."""
