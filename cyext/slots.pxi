# Expanding a block of rows into slots. It is included in moments.pyx, since functions that are compiled
# for several processors cannot be inlined from a .pxd file.

import numpy as np

from bisection cimport bisect, continued_powers, wrap
from dispatch cimport hot

cdef enum:
    BLOCK = 1024

cdef enum Kind:
    SMOOTH, TENSOR, LEVEL, DENSE

ctypedef struct Column:
    const char* data  # NULL stands for the constant 1, or for level 0
    Py_ssize_t step
    double centre, scale

ctypedef struct Grid:
    const double* edges
    const double* local
    const double* reciprocals  # of the widths
    const int* guesses  # for equal bins of the range, a cell at most `span` - 1 too low
    int bins, span, cells, stride, size
    bint periodic

ctypedef struct Term:
    Kind kind
    int slot, offset, width, stride
    Column columns[4]
    Column codes
    Grid grids[2]

ctypedef struct Slot:
    double values[4 * BLOCK]
    double position[BLOCK]
    int start[BLOCK]
    int cell[BLOCK]


cdef inline void read(const Column* column, Py_ssize_t first, int count, double* out, int gap) noexcept nogil:
    cdef int i
    cdef const char* data = column.data
    cdef Py_ssize_t step = column.step
    cdef double centre = column.centre, scale = column.scale
    if data == NULL:
        for i in range(count):
            out[gap * i] = scale
    else:
        for i in range(count):
            out[gap * i] = ((<const double*>(data + (first + i) * step))[0] - centre) * scale


cdef inline int level(const Column* codes, Py_ssize_t row) noexcept nogil:
    return 0 if codes.data == NULL else (<const int*>(codes.data + row * codes.step))[0]


cdef hot expand_smooth(
    const Grid* grid, const Column* column, Py_ssize_t first, int count, Slot* slot
) noexcept nogil:
    cdef int i, r, stride = grid.stride
    cdef const double* edges = grid.edges
    cdef const double* reciprocals = grid.reciprocals
    cdef const double* table = grid.local
    cdef const double* local
    cdef const int* guesses = grid.guesses
    cdef double x[BLOCK]
    cdef double square[BLOCK]
    cdef double cube[BLOCK]
    cdef int cell[BLOCK]
    cdef double values[4]
    cdef double u, low = edges[0], high = edges[grid.cells]
    cdef double last = grid.bins - 1, density = grid.bins / (high - low)
    read(column, first, count, x, 1)
    if grid.periodic:
        for i in range(count):
            x[i] = wrap(x[i], low, high)
    for i in range(count):
        u = (x[i] - low) * density
        u = u if u > 0.0 else 0.0
        cell[i] = <int>(u if u < last else last)
    for i in range(count):
        cell[i] = guesses[cell[i]]
    bisect(edges, grid.span, x, count, cell)
    for i in range(count):
        x[i] = (x[i] - edges[cell[i]]) * reciprocals[cell[i]]
    for i in range(count):
        continued_powers(x[i], square + i, cube + i)
        slot.position[i] = x[i]
        slot.cell[i] = cell[i]
        slot.start[i] = cell[i] * stride
    for i in range(count):
        local = table + 16 * cell[i]
        for r in range(4):
            values[r] = local[r] + x[i] * local[4 + r] + square[i] * local[8 + r] + cube[i] * local[12 + r]
        for r in range(4):
            slot.values[4 * i + r] = values[r]
    return 0


cdef tuple guide(const double[::1] edges):
    """Return a `Grid`'s reciprocals, guesses and span."""
    cdef int cells = edges.shape[0] - 1, bins = 4 * cells, span = 1, low = 0, high = 0, j
    cdef double[::1] reciprocals = np.empty(cells)
    cdef int[::1] guesses = np.empty(bins, dtype=np.intc)
    cdef double density = bins / (edges[cells] - edges[0])
    for j in range(cells):
        reciprocals[j] = 1.0 / (edges[j + 1] - edges[j])
    for j in range(bins):
        while low + 1 < cells and (edges[low + 1] - edges[0]) * density < j - 0.001:
            low += 1
        while high + 1 < cells and (edges[high + 1] - edges[0]) * density < j + 1.001:
            high += 1
        guesses[j], span = low, max(span, high - low + 1)
    for j in range(bins):
        guesses[j] = min(guesses[j], cells - span)
    return reciprocals, guesses, span


cdef void expand_tensor(const Term* term, Py_ssize_t first, int count, Slot* slots) noexcept nogil:
    cdef int i, a, b, corner, size = term.grids[1].size
    cdef double left[4]
    cdef double right[4]
    expand_smooth(&term.grids[0], &term.columns[0], first, count, slots)
    expand_smooth(&term.grids[1], &term.columns[1], first, count, slots + 1)
    for i in range(count):
        corner = slots[0].start[i] * size + slots[1].start[i] + term.offset
        corner += level(&term.codes, first + i) * term.grids[0].size * size
        for a in range(4):
            left[a], right[a] = slots[0].values[4 * i + a], slots[1].values[4 * i + a]
        for a in range(4):
            slots[a].start[i] = corner + a * size
            for b in range(4):
                slots[a].values[4 * i + b] = left[a] * right[b]


cdef void expand(const Term* term, Py_ssize_t first, int count, Slot* slot) noexcept nogil:
    cdef int i, code, offset = term.offset
    if term.kind == TENSOR:
        expand_tensor(term, first, count, slot)
    elif term.kind == SMOOTH:
        expand_smooth(&term.grids[0], &term.columns[0], first, count, slot)
        for i in range(count):
            slot.start[i] += offset
        if term.codes.data != NULL:
            for i in range(count):
                code = level(&term.codes, first + i)
                slot.start[i] += code * term.grids[0].size
                slot.cell[i] += code * term.grids[0].cells
    else:
        for i in range(4):
            read(&term.columns[i], first, count, slot.values + i, 4)
        for i in range(count):
            slot.start[i] = offset + level(&term.codes, first + i)
