"""The passes over the rows: Gram matrices, linear combinations, and sums by cell or by group.

A row of the design is a few *slots*, each of four neighbouring columns. A block of rows is expanded
into slots, used, and overwritten, so memory does not depend on the number of rows.
"""

import numpy as np

from libc.stdlib cimport free, malloc

from dispatch cimport hot

include "slots.pxi"

cdef enum:
    SPLIT = 16  # sub-cells in a cell of the residual profile
    SIDE = 4  # of a surface's cell, in sub-cells
    TOTALS = 4
    TALLIES = 12

SUBCELLS = SPLIT

cdef double FADING = 0.8  # so that about five neighbours count


cdef hot add_products(
    double* table, const Py_ssize_t* rows, const double* left, const int* start, const double* right,
    int count,
) noexcept nogil:
    """Add each row's 4-by-4 outer product, which lies in 16 contiguous entries of the table."""
    cdef int i, b
    cdef double* entry
    cdef double a0, a1, a2, a3, s0, s1, s2, s3
    cdef double factor[4]
    for i in range(count):
        entry = table + rows[i] + 4 * start[i]
        a0, a1, a2, a3 = left[4 * i], left[4 * i + 1], left[4 * i + 2], left[4 * i + 3]
        for b in range(4):
            factor[b] = right[4 * i + b]
        for b in range(4):
            s0, s1 = entry[4 * b] + a0 * factor[b], entry[4 * b + 1] + a1 * factor[b]
            s2, s3 = entry[4 * b + 2] + a2 * factor[b], entry[4 * b + 3] + a3 * factor[b]
            entry[4 * b], entry[4 * b + 1], entry[4 * b + 2], entry[4 * b + 3] = s0, s1, s2, s3
    return 0


cdef inline bint banded(const Term* term, bint lagged) noexcept nogil:
    """Tell whether the term's products with itself lie within three places of the diagonal."""
    return term.kind != TENSOR and not lagged


cdef hot scale_rows(const double* values, const double* scale, int count, double* out) noexcept nogil:
    cdef int i, r
    cdef double scaled[4]
    for i in range(count):
        for r in range(4):
            scaled[r] = scale[i] * values[4 * i + r]
        for r in range(4):
            out[4 * i + r] = scaled[r]
    return 0


cdef hot find_rows(
    const int* start, int pitch, Py_ssize_t origin, int count, Py_ssize_t* rows
) noexcept nogil:
    cdef int i
    for i in range(count):
        rows[i] = <Py_ssize_t>start[i] * pitch + origin
    return 0


cdef hot add_combination(
    const Slot* slots, int slot_count, const double* coefficients, int count, double* out
) noexcept nogil:
    cdef int a, i, r
    cdef const double* own
    cdef const double* values
    cdef double sums[4]
    for i in range(count):
        for r in range(4):
            sums[r] = 0.0
        for a in range(slot_count):
            own, values = coefficients + slots[a].start[i], slots[a].values + 4 * i
            for r in range(4):
                sums[r] += own[r] * values[r]
        out[i] += (sums[0] + sums[1]) + (sums[2] + sums[3])
    return 0


cdef hot add_scaled(
    const Slot* slot, const double* scale, const Py_ssize_t* rows, int pitch, int count, double* out
) noexcept nogil:
    cdef int i, r
    cdef double* entry
    cdef double values[4]
    for i in range(count):
        entry = out + rows[i] + pitch * slot.start[i]
        for r in range(4):
            values[r] = entry[r] + scale[i] * slot.values[4 * i + r]
        for r in range(4):
            entry[r] = values[r]
    return 0


cdef hot add_serial_row(
    const Slot* slots, int slot_count, int i, double scale, double link, double[::1] carried,
    double[:, ::1] lower,
) noexcept nogil:
    """Add row i's product with the earlier rows' sum, and half of that with itself."""
    cdef int a, r, half
    cdef Py_ssize_t j, size = carried.shape[0]
    cdef double value
    cdef double* sums = &carried[0]
    cdef double* out
    for j in range(size):
        sums[j] = sums[j] * link + 1e-200  # which keeps a fading sum from the slow subnormal numbers
    for half in range(2):
        for a in range(slot_count):
            for r in range(4):
                sums[slots[a].start[i] + r] += scale / 2 * slots[a].values[4 * i + r]
        for a in range(slot_count if half == 0 else 0):
            for r in range(4):
                value, out = scale * slots[a].values[4 * i + r], &lower[slots[a].start[i] + r, 0]
                if value != 0:
                    for j in range(size):
                        out[j] += value * sums[j]
    return 0


cdef inline int subcell(const Slot* slot, int i) noexcept nogil:
    # The small shift keeps rounding from deciding the sub-cell of a value on a grid.
    cdef double part = SPLIT * slot.position[i] + 1e-4
    part = part if part > 0.0 else 0.0
    return SPLIT * slot.cell[i] + <int>(part if part < SPLIT - 1.0 else SPLIT - 1.0)


cdef inline int part_of_side(double position) noexcept nogil:
    """Return 0, 1, 4 or 5, so that each quarter of a surface's cell is a run of its sub-cells."""
    cdef int part = <int>min(max(SIDE * position + 1e-4, 0.0), SIDE - 1.0)
    return part + (part & 2)


cdef hot find_subcells(const Term* term, const Slot* slot, int count, int* index) noexcept nogil:
    cdef int i
    if term.kind == SMOOTH:
        for i in range(count):
            index[i] = subcell(slot, i)
    else:
        for i in range(count):
            index[i] = SPLIT * (slot[0].cell[i] * term.grids[1].cells + slot[1].cell[i])
            index[i] += 2 * part_of_side(slot[0].position[i]) + part_of_side(slot[1].position[i])
    return 0


cdef hot add_rows(const int* index, const double* rows, int width, int count, double* out) noexcept nogil:
    """Add each of the `rows` to the row of `out` that `index` gives; `width` is a multiple of 4."""
    cdef int i, r, first
    cdef double* entry
    cdef double values[4]
    for first in range(0, width, 4):
        for i in range(count):
            entry = out + width * index[i] + first
            for r in range(4):
                values[r] = entry[r] + rows[width * i + first + r]
            for r in range(4):
                entry[r] = values[r]
    return 0


cdef inline void tally(
    double w, double e, double r, double u, double* totals, double* tallies
) noexcept nogil:
    cdef double score = w * e, square = w * e * e
    totals[0], totals[1], totals[2], totals[3] = w, score, score * score, w * r
    tallies[0], tallies[1], tallies[2], tallies[3] = 1.0, w, score, square
    tallies[4], tallies[5], tallies[6], tallies[7] = score * score, square * square, w * u, w * w
    tallies[8], tallies[9], tallies[10], tallies[11] = w * score, w * r * w * r, 0.0, 0.0


cdef class Design:
    """Some rows of a design matrix B with `columns` columns, never formed.

    Terms are added in the order of their columns. Vectors over the columns carry three spare
    entries at the end, since the last slot may overhang.
    """

    cdef Py_ssize_t rows
    cdef int columns, count, slot_count, capacity
    cdef Term* terms
    cdef Slot* slots
    cdef list alive

    def __cinit__(self, Py_ssize_t rows, int terms):
        self.rows, self.capacity, self.alive = rows, terms, []
        self.terms = <Term*>malloc(terms * sizeof(Term))
        if self.terms == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.terms)
        free(self.slots)

    def add_smooth(self, bases, variables, codes, int levels):
        """Add the functions of one basis, or the products of two, once for each level."""
        cdef const double[::1] edges
        cdef Grid* grid
        cdef const double[:, :, ::1] local
        cdef int size = bases[0].size * (bases[1].size if len(bases) == 2 else 1)
        cdef Term* term = self.new_term(TENSOR if len(bases) == 2 else SMOOTH, size * levels, codes)
        for i, basis in enumerate(bases):
            edges, local = basis.edges, basis.by_power
            term.columns[i], grid = self.column(variables[i], 0.0, 1.0), &term.grids[i]
            grid.edges, grid.local, grid.periodic = &edges[0], &local[0, 0, 0], basis.periodic
            grid.cells, grid.stride, grid.size = basis.cells, basis.stride, basis.size
            self.alive.append((edges, local, guide(edges, grid)))
        term.stride = term.grids[0].stride

    def add_levels(self, codes, int levels, variable, double centre, double scale):
        """Add a column a level that holds ``(variable - centre) * scale``, or `scale` if it is None."""
        self.new_term(LEVEL, levels, codes).columns[0] = self.column(variable, centre, scale)

    def add_dense(self, variables):
        """Add up to four columns, each given as (variable or None, centre, scale)."""
        cdef Term* term = self.new_term(DENSE, len(variables), None)
        for i, (variable, centre, scale) in enumerate(variables[:4]):
            term.columns[i] = self.column(variable, centre, scale)

    cdef Column column(self, const double[:] values, double centre, double scale) except *:
        if values is None:
            return Column(NULL, 0, centre, scale)
        self.check_length(values.shape[0])
        self.alive.append(values)
        return Column(<const char*>&values[0], values.strides[0], centre, scale)

    cdef Term* new_term(self, Kind kind, int width, const int[:] codes) except NULL:
        if self.count == self.capacity or self.slots != NULL:
            raise IndexError("no room for another term")
        cdef Term* term = self.terms + self.count
        term.kind, term.slot, term.offset = kind, self.slot_count, self.columns
        term.width, term.stride = width, 1
        term.codes = Column(NULL, 0, 0.0, 0.0)
        for i in range(4):
            term.columns[i] = term.codes
        if codes is not None:
            self.check_length(codes.shape[0])
            self.alive.append(codes)
            term.codes = Column(<const char*>&codes[0], codes.strides[0], 0.0, 0.0)
        self.count += 1
        self.slot_count += 4 if kind == TENSOR else 1
        self.columns += width
        return term

    cdef int check_length(self, Py_ssize_t length) except -1:
        if length != self.rows or length == 0:
            raise ValueError(f"expected {self.rows} rows, got {length}")
        return 0

    cdef int reserve(self) except -1:
        if self.slots == NULL:
            self.slots = <Slot*>malloc(self.slot_count * sizeof(Slot))
            if self.slots == NULL:
                raise MemoryError
        return 0

    cdef int load(self, Py_ssize_t first) noexcept nogil:
        cdef int t, count = min(BLOCK, self.rows - first)
        for t in range(self.count):
            expand(self.terms + t, first, count, self.slots + self.terms[t].slot)
        return count

    def gram(self, const double[::1] weights, bint lagged=False, combination=None, double[::1] e=None):
        """Return ``B' diag(weights) B``, in O(rows * slots**2).

        If `lagged`, return the sum over t of ``weights[t] * (b[t] b[t+1]' + b[t+1] b[t]')`` instead.
        With `e`, add ``B @ combination`` to it, and take ``(weights * e)**2`` for the weights.
        """
        self.check_length(weights.shape[0])
        self.reserve()
        cdef bint scored = e is not None
        if scored:
            self.check_length(e.shape[0])
        cdef const double[::1] padded = self.pad(combination if scored else 0.0)
        # Each term has a table: a row for each first column of its slots, by the columns they meet, by 4.
        cdef Py_ssize_t[::1] base = np.zeros(self.count + 1, dtype=np.intp)
        cdef int t, i, count
        cdef Py_ssize_t first = 0
        cdef double scale[BLOCK]
        for t in range(self.count):
            base[t + 1] = base[t] + 4 * self.table_width(self.terms + t, lagged) * self.terms[t].width
        storage = np.zeros(base[self.count] + 8)
        cdef double[::1] table = storage[-storage.ctypes.data // 8 % 8:]
        result = np.zeros((self.columns, self.columns))
        cdef double[:, ::1] gram = result
        with nogil:
            while first + lagged < self.rows:
                count = self.load(first) - lagged
                if scored:
                    add_combination(self.slots, self.slot_count, &padded[0], count, &e[first])
                for i in range(count):
                    scale[i] = (weights[first + i] * e[first + i]) ** 2 if scored else weights[first + i]
                for t in range(self.count):
                    self.add_term_products(self.terms + t, &table[base[t]], scale, count, 0, lagged)
                    if lagged:
                        self.add_term_products(self.terms + t, &table[base[t]], scale, count, 1, 0)
                first += count
            for t in range(self.count):
                self.fold(self.terms + t, table[base[t]:base[t + 1]], lagged, gram)
        return result + result.T

    cdef inline Py_ssize_t table_width(self, const Term* term, bint lagged) noexcept nogil:
        """Count the columns from the term's first on. If it is banded, its own take four places in all."""
        return self.columns + 3 - term.offset + (4 - term.width if banded(term, lagged) else 0)

    cdef void add_term_products(
        self, const Term* term, double* table, const double* weights, int count, int own, int other
    ) noexcept nogil:
        """Multiply the term's slots, `own` rows on, by every later slot, `other` rows on."""
        cdef int a, b, i
        cdef Py_ssize_t width = self.table_width(term, own != other), origin = -4 * term.offset * width
        cdef Py_ssize_t rows[BLOCK]
        cdef double left[4 * BLOCK]
        cdef const Slot* slot
        for a in range(term.slot, term.slot + (4 if term.kind == TENSOR else 1)):
            slot = self.slots + a
            scale_rows(slot.values + 4 * own, weights, count, left)
            find_rows(slot.start + own, 4 * width, origin + 4 * (width - self.columns - 3), count, rows)
            for b in range(self.slot_count - 1, a - 1, -1):
                slot = self.slots + b
                if b == a and banded(term, own != other):
                    find_rows(slot.start, 4 * (width - 1), origin, count, rows)
                elif b == a:  # the final symmetrisation counts a slot's own products twice
                    for i in range(4 * count):
                        left[i] *= 0.5
                add_products(table, rows, left, slot.start + other, slot.values + 4 * other, count)

    cdef void fold(
        self, const Term* term, const double[::1] table, bint lagged, double[:, ::1] gram
    ) noexcept nogil:
        cdef Py_ssize_t row, r, j, width = self.table_width(term, lagged), own = 4 * banded(term, lagged)
        cdef Py_ssize_t shift = self.columns + 3 - width, first = term.offset
        for row in range(0, term.width if term.kind != DENSE else 1):
            if row % term.stride == 0:
                for r in range(min(4, term.width - row)):
                    for j in range(min(own, term.width - row)):
                        gram[first + row + r, first + row + j] += table[4 * (row * width + j) + r] / 2
                    for j in range(own, width - 3):
                        gram[first + row + r, shift + j] += table[4 * (row * width + j) + r]

    def serial_gram(self, const double[::1] scale, const double[::1] links):
        """Return ``B' U K U B`` with U the diagonal of `scale`, in O(rows * slots * columns).

        For rows s < t, K holds the product of ``links[s + 1]`` to ``links[t]``. The earlier rows'
        sum under K is carried from one row to the next.
        """
        self.check_length(scale.shape[0])
        self.check_length(links.shape[0])
        self.reserve()
        result = np.zeros((self.columns + 3, self.columns + 3))
        cdef double[:, ::1] lower = result
        cdef double[::1] carried = np.zeros(self.columns + 3)
        cdef Py_ssize_t first = 0
        cdef int i, count
        with nogil:
            while first < self.rows:
                count = self.load(first)
                for i in range(count):
                    add_serial_row(
                        self.slots, self.slot_count, i, scale[first + i], links[first + i], carried, lower
                    )
                first += count
        return (result + result.T)[:-3, :-3]

    def add_times(self, coefficients, double[::1] out):
        """Add ``B @ coefficients`` to `out`."""
        cdef const double[::1] padded = self.pad(coefficients)
        cdef Py_ssize_t first = 0
        cdef int count
        self.check_length(out.shape[0])
        self.reserve()
        with nogil:
            while first < self.rows:
                count = self.load(first)
                add_combination(self.slots, self.slot_count, &padded[0], count, &out[first])
                first += count

    cdef pad(self, coefficients):
        padded = np.zeros(self.columns + 3)
        padded[:self.columns] = coefficients
        return padded

    def add_group_sums(self, const int[::1] groups, const double[::1] scale, double[:, ::1] out):
        """Add each row, times its `scale`, to the row of `out` that `groups` gives."""
        cdef Py_ssize_t rows[BLOCK]
        cdef Py_ssize_t first = 0
        cdef int a, i, count
        self.check_length(groups.shape[0])
        self.check_length(scale.shape[0])
        if out.shape[1] != self.columns + 3 or np.min(groups) < 0 or np.max(groups) >= out.shape[0]:
            raise ValueError("out has the wrong shape")
        self.reserve()
        with nogil:
            while first < self.rows:
                count = self.load(first)
                for i in range(count):
                    rows[i] = groups[first + i] * out.shape[1]
                for a in range(self.slot_count):
                    add_scaled(self.slots + a, &scale[first], rows, 1, count, &out[0, 0])
                first += count

    def profile(
        self, const double[::1] weights, combination, double[::1] e, other_combination, double[::1] r
    ):
        """Add ``B @ combination`` to `e` and the other to `r`, and sum both in the sub-cells of each smooth.

        Returns a table of `Totals` for each smooth, which all come first among the terms; a table of
        `Tallies` for the first; the vector ``B' (w e**2)``; and with u = w r e and m a fading sum of
        the u before it, the sums of u**2, u m and (u m)**2.
        """
        cdef const double[::1] padded = self.pad(combination), other = self.pad(other_combination)
        self.check_length(weights.shape[0])
        self.check_length(e.shape[0])
        self.check_length(r.shape[0])
        self.reserve()
        cdef Py_ssize_t[::1] base = np.zeros(self.count + 1, dtype=np.intp)
        cdef const Term* term
        cdef int t, i, count, smooths = 0
        while smooths < self.count and self.terms[smooths].kind in (SMOOTH, TENSOR):
            term = self.terms + smooths
            count = term.width // term.grids[0].size if term.kind == SMOOTH else term.grids[1].cells
            base[smooths + 1] = base[smooths] + SPLIT * term.grids[0].cells * count
            smooths += 1
        all_totals, all_tallies = np.zeros((base[smooths], TOTALS)), np.zeros((base[1], TALLIES))
        spread = np.zeros((self.columns + 3, 4))
        cdef double[:, ::1] by_term = all_totals, by_target = all_tallies, by_start = spread
        cdef double[:, ::1] totals = np.empty((BLOCK, TOTALS)), tallies = np.empty((BLOCK, TALLIES))
        cdef double squares[BLOCK]
        cdef Py_ssize_t origin[BLOCK]
        cdef int index[BLOCK]
        cdef Py_ssize_t first = 0, row
        cdef double u, memory = 0.0, own = 0.0, lagged = 0.0, lagged_squares = 0.0
        with nogil:
            while first < self.rows:
                count = self.load(first)
                add_combination(self.slots, self.slot_count, &padded[0], count, &e[first])
                add_combination(self.slots, self.slot_count, &other[0], count, &r[first])
                for i in range(count):
                    row = first + i
                    tally(weights[row], e[row], r[row], self.slots.position[i], &totals[i, 0], &tallies[i, 0])
                    squares[i], origin[i], u = tallies[i, 3], 0, totals[i, 1] * r[row]
                    own, lagged = own + u * u, lagged + u * memory
                    lagged_squares, memory = lagged_squares + (u * memory) ** 2, FADING * memory + u
                for t in range(smooths):
                    find_subcells(self.terms + t, self.slots + self.terms[t].slot, count, index)
                    add_rows(index, &totals[0, 0], TOTALS, count, &by_term[base[t], 0])
                    if t == 0:
                        add_rows(index, &tallies[0, 0], TALLIES, count, &by_target[0, 0])
                for t in range(self.slot_count):
                    add_scaled(self.slots + t, squares, origin, 4, count, &by_start[0, 0])
                first += count
        for i in range(1, 4):
            spread[i:, 0] += spread[:-i, i]
        parts = [all_totals[base[t]:base[t + 1]] for t in range(smooths)]
        return parts, all_tallies, spread[:self.columns, 0], np.array([own, lagged, lagged_squares])

    def subcells(self):
        """Return each row's sub-cell in the first term, a smooth of one variable."""
        result = np.empty(self.rows, dtype=np.intp)
        cdef Py_ssize_t[::1] out = result
        cdef Py_ssize_t first = 0
        cdef int i, count
        self.reserve()
        with nogil:
            while first < self.rows:
                count = min(BLOCK, self.rows - first)
                expand(self.terms, first, count, self.slots)
                for i in range(count):
                    out[first + i] = subcell(self.slots, i)
                first += count
        return result
