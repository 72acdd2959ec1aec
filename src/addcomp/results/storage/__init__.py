"""A fit as one file: its schema, the migrations from older versions, and the checks on reading."""
