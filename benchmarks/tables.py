"""Data frames as Markdown tables."""

from timing import print_table


def show(title, frame, digits=3):
    """Print `frame` with its index as the first column."""
    header = [", ".join(name) if isinstance(name, tuple) else name for name in frame.columns]
    rows = [[str(label), *(f"{value:.{digits}f}" for value in row)] for label, row in frame.iterrows()]
    print_table(title, [frame.index.name or "", *header], rows)
