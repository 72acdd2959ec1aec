# Expanding a block of rows into slots. It is included in moments.pyx, since functions that are compiled
# for several processors cannot be inlined from a .pxd file.

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from bisection cimport bisect, continued_powers, wrap
from dispatch cimport hot

cdef enum:
    BLOCK = 1024
    BINS_A_CELL = 16  # at most; nearly every bin then lies in one cell or two
    FINEST_SHIFT = 36  # of a double's 52 bits, which leaves 65,536 bins to each doubling

cdef enum Kind:
    SMOOTH, TENSOR, LEVEL, DENSE

ctypedef struct Column:
    const char* data  # NULL stands for the constant 1, or for level 0
    Py_ssize_t step
    double centre, scale

ctypedef struct Bins:
    double centre, linear  # they are about even up to that distance from the centre
    int shift, below  # the bits that are dropped, and the bins below the centre

ctypedef struct Grid:
    const double* edges
    const double* local
    const double* reciprocals  # of the widths
    const int* guesses  # for each of the bins, a cell at most `span` - 1 too low
    Bins bins
    int span, cells, stride, size
    bint periodic

ctypedef struct Slot:
    double values[4 * BLOCK]
    double position[BLOCK]
    int start[BLOCK]  # of a closed term, the number of its value
    int cell[BLOCK]
    char apart[320]  # or the same row of every slot would fall in one set of the cache

ctypedef struct Term:
    Kind kind
    int slot, offset, width, stride
    Column columns[4]
    Column codes
    Grid grids[2]
    int distinct  # the number of values that the term takes, if they are few; else 0
    const unsigned short* ties  # for a smooth, the number of each row's value
    Slot* known  # the term at each of its values
    bint closed


cdef inline int slots_of(const Term* term) noexcept nogil:
    return 4 if term.kind == TENSOR else 1


cdef inline int filled(const Term* term) noexcept nogil:
    """Count the columns of a slot that may hold anything but 0."""
    return 1 if term.kind == LEVEL else term.width if term.kind == DENSE else 4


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


cdef inline int bin_of(const Bins* bins, double x) noexcept nogil:
    """Count bins outwards from the centre. The bits of a positive double rise about as its logarithm."""
    cdef double away = fabs(x - bins.centre) + bins.linear, near = bins.linear
    cdef int64_t far, origin
    memcpy(&far, &away, 8)
    memcpy(&origin, &near, 8)
    cdef int steps = <int>((far - origin) >> bins.shift)
    return bins.below + steps if x >= bins.centre else bins.below - 1 - steps


cdef hot find_cells(
    const Grid* grid, const Column* column, Py_ssize_t first, int count, double* x, int* cell
) noexcept nogil:
    """Read a block of the `column` into `x`, wrapped by any period, and give each value its `cell`."""
    cdef int i
    cdef const int* guesses = grid.guesses
    cdef Bins bins = grid.bins
    cdef double u, low = grid.edges[0], high = grid.edges[grid.cells]
    read(column, first, count, x, 1)
    if grid.periodic:
        for i in range(count):
            x[i] = wrap(x[i], low, high)
    for i in range(count):
        u = x[i] if x[i] > low else low
        cell[i] = bin_of(&bins, u if u < high else high)
    for i in range(count):
        cell[i] = guesses[cell[i]]
    bisect(grid.edges, grid.span, x, count, cell)
    return 0


cdef hot add_curve(
    const Grid* grid, const Column* column, const double* cubics, Py_ssize_t first, int count, double* out
) noexcept nogil:
    """Add one function, given as four powers for each cell. It needs no slot, which halves the time."""
    cdef const double* edges = grid.edges
    cdef const double* reciprocals = grid.reciprocals
    cdef const double* own
    cdef double x[BLOCK]
    cdef int cell[BLOCK]
    cdef double u, square, cube
    cdef int i
    find_cells(grid, column, first, count, x, cell)
    for i in range(count):
        u, own = (x[i] - edges[cell[i]]) * reciprocals[cell[i]], cubics + 4 * cell[i]
        square = u * u
        cube = square * u
        if not square <= u:
            continued_powers(u, &square, &cube)
        out[i] += own[0] + u * own[1] + square * own[2] + cube * own[3]
    return 0


cdef void find_cubics(const Grid* grid, const double* coefficients, double* cubics) noexcept nogil:
    """Add the powers in each cell of the function with these `coefficients`."""
    cdef int cell, first, k, r
    for cell in range(grid.cells):
        first = cell * grid.stride
        for k in range(4):
            for r in range(min(4, grid.size - first)):
                cubics[4 * cell + k] += grid.local[16 * cell + 4 * k + r] * coefficients[first + r]


cdef hot expand_smooth(
    const Grid* grid, const Column* column, Py_ssize_t first, int count, int offset, Slot* slot
) noexcept nogil:
    cdef int i, r, own, stride = grid.stride
    cdef const double* edges = grid.edges
    cdef const double* reciprocals = grid.reciprocals
    cdef const double* table = grid.local
    cdef const double* local
    cdef double x[BLOCK]
    cdef int cell[BLOCK]
    cdef double values[4]
    cdef double u, square, cube
    find_cells(grid, column, first, count, x, cell)
    for i in range(count):
        slot.cell[i] = cell[i]
        slot.start[i] = cell[i] * stride + offset
    for i in range(count):
        own = cell[i]
        slot.position[i] = u = (x[i] - edges[own]) * reciprocals[own]
        square, local = u * u, table + 16 * own
        cube = square * u
        if not square <= u:
            continued_powers(u, &square, &cube)
        for r in range(4):
            values[r] = local[r] + u * local[4 + r] + square * local[8 + r] + cube * local[12 + r]
        for r in range(4):
            slot.values[4 * i + r] = values[r]
    return 0


def guide(const double[::1] edges):
    """Return how a `Grid` finds a value's cell: the reciprocal widths, guesses, span and bins.

    The bins are even around the narrowest cell and widen away from it, as the cells of skewed data do.
    """
    cdef int cells = edges.shape[0] - 1, narrowest = 0, j, count = 0, low = 0, high = 0, span = 1
    cdef double[::1] reciprocals = np.empty(cells)
    cdef Bins bins
    for j in range(cells):
        reciprocals[j] = 1.0 / (edges[j + 1] - edges[j])
        narrowest = j if reciprocals[j] > reciprocals[narrowest] else narrowest
    bins.centre, bins.linear = edges[narrowest], cells / reciprocals[narrowest] / 4
    bins.shift = FINEST_SHIFT - 1
    while count == 0 or (count > BINS_A_CELL * cells + 2 and bins.shift < 62):
        bins.shift, bins.below = bins.shift + 1, 0
        bins.below = -bin_of(&bins, edges[0])
        count = bin_of(&bins, edges[cells]) + 1
    cdef int[::1] guesses = np.empty(count, dtype=np.intc)
    for j in range(count):
        while low + 1 < cells and bin_of(&bins, edges[low + 1]) < j:
            low += 1
        while high + 1 < cells and bin_of(&bins, edges[high + 1]) <= j:
            high += 1
        guesses[j], span = low, max(span, high - low + 1)
    for j in range(count):
        guesses[j] = min(guesses[j], cells - span)
    return reciprocals.base, guesses.base, span, bins


cdef hot expand_tensor(const Term* term, Py_ssize_t first, int count, Slot* slots) noexcept nogil:
    cdef int i, a, b, corner, size = term.grids[1].size
    cdef double left[4]
    cdef double right[4]
    expand_smooth(&term.grids[0], &term.columns[0], first, count, 0, slots)
    expand_smooth(&term.grids[1], &term.columns[1], first, count, 0, slots + 1)
    for i in range(count):
        corner = slots[0].start[i] * size + slots[1].start[i] + term.offset
        corner += level(&term.codes, first + i) * term.grids[0].size * size
        for a in range(4):
            left[a], right[a] = slots[0].values[4 * i + a], slots[1].values[4 * i + a]
        for a in range(4):
            slots[a].start[i] = corner + a * size
            for b in range(4):
                slots[a].values[4 * i + b] = left[a] * right[b]
    return 0


cdef inline void read_slot(
    const Term* term, Py_ssize_t first, int count, Slot* slot, bint whole
) noexcept nogil:
    """Read a term's columns. Unless the slot is wanted `whole`, it holds the constant ones already."""
    cdef int i
    for i in range(4):
        if whole or term.columns[i].data != NULL:
            read(&term.columns[i], first, count, slot.values + i, 4)


cdef void expand(const Term* term, Py_ssize_t first, int count, Slot* slot) noexcept nogil:
    """Fill the term's slots. They must hold the block before, unless `first` is 0."""
    cdef int i, code, offset = term.offset
    if term.kind == TENSOR:
        expand_tensor(term, first, count, slot)
    elif term.kind == SMOOTH:
        expand_smooth(&term.grids[0], &term.columns[0], first, count, offset, slot)
        if term.codes.data != NULL:
            for i in range(count):
                code = level(&term.codes, first + i)
                slot.start[i] += code * term.grids[0].size
                slot.cell[i] += code * term.grids[0].cells
    else:
        read_slot(term, first, count, slot, first == 0)
        for i in range(count if first == 0 or term.kind == LEVEL else 0):
            slot.start[i] = offset + level(&term.codes, first + i)
