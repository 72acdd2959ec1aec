"""The curves' columns in order of frequency. Correlated noise is mistaken for the slow ones."""

from dataclasses import replace

import numpy as np

from addcomp.arrays import Floats
from addcomp.design.columns import Block, Columns


def slow_rotation(block: Block, raw: Floats, line: Floats | None = None) -> Floats:
    """Return the orthogonal matrix that puts a curve's columns in order, the slowest first.

    The columns of an average are in that order. Those of a selection are orthonormal under the `raw`
    Gram matrix, and are turned towards cosines along the basis, or first towards its `line`.
    """
    size, count = block.matrix.shape
    if block.frequency.any():
        return np.eye(count)
    waves = np.cos(np.outer(np.arange(0.5, size) * np.pi / size, np.arange(1, count + 1)))
    if line is not None:
        waves[:, :1] = line
    return np.asarray(np.linalg.qr(block.matrix.T @ raw[block.raw, block.raw] @ waves)[0])


def shrinkable(columns: Columns, raw: Floats) -> Columns:
    """Return columns with the same span, in which each curve has waves that can be penalised."""
    curves = [
        block
        if block.frequency.any()
        else replace(
            block,
            matrix=block.matrix @ slow_rotation(block, raw) * np.sqrt(raw[block.raw, block.raw].sum() / 2),
            frequency=np.arange(len(block.frequency), dtype=np.float64),
        )
        for block in columns.curves
    ]
    return replace(columns, blocks=(*columns.others, *curves))
