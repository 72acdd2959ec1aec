"""The passes over the rows: Gram matrices, linear combinations, and sums by cell or by group.

A row of the design is a few *slots*, each of four neighbouring columns. A block of rows is expanded
into slots, used, and overwritten, so memory does not depend on the number of rows.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from dispatch cimport hot

include "slots.pxi"
include "products.pxi"
include "tallies.pxi"
include "ties.pxi"

SUBCELLS, MOST_TIED_VALUES = SPLIT, BLOCK

cdef Py_ssize_t ROWS_TO_CLOSE = 8  # for each of a term's values, from which closing it pays
cdef Py_ssize_t MOST_PAIRS = 1 << 17  # of the closed terms' values in a Gram matrix: 1 MB of cache
cdef Py_ssize_t[BLOCK] NO_ROWS  # offsets of 0


cdef inline void* aligned(void* address) noexcept nogil:
    """Return the next start of a cache line. A vector that straddles two takes twice as long."""
    return <void*>((<size_t>address + 63) // 64 * 64)


cdef zeros(Py_ssize_t rows, Py_ssize_t columns=0):
    """Return a vector or a matrix of zeros that starts on a cache line."""
    storage = np.zeros(rows * max(columns, 1) + 8)
    cdef double[::1] memory = storage
    storage = storage[<double*>aligned(&memory[0]) - &memory[0]:][:rows * max(columns, 1)]
    return storage.reshape(rows, columns) if columns else storage


cdef inline bint is_curve(const Term* term) noexcept nogil:
    """Tell whether the term is one open smooth of one variable."""
    return term.kind == SMOOTH and term.codes.data == NULL and not term.closed


cdef class Design:
    """Some rows of a design matrix B with `columns` columns, never formed.

    Terms are added in the order of their columns. Vectors over the columns carry three spare
    entries at the end, since the last slot may overhang.
    """

    cdef Py_ssize_t rows
    cdef int columns, count, slot_count, open_slots, capacity
    cdef Term* terms
    cdef Slot* slots
    cdef void* memory
    cdef list alive

    def __cinit__(self, Py_ssize_t rows, int terms):
        self.rows, self.capacity, self.alive = rows, terms, []
        self.terms = <Term*>malloc(terms * sizeof(Term))
        if self.terms == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.terms)
        free(self.memory)

    def add_smooth(self, bases, variables, codes, int levels, tied=None):
        """Add the functions of one basis, or the products of two, once for each level.

        `tied` may give the values of the one variable.
        """
        cdef const double[::1] edges, reciprocals
        cdef const int[::1] guesses
        cdef const unsigned short[::1] ties
        cdef Grid* grid
        cdef const double[:, :, ::1] local
        cdef int size = bases[0].size * (bases[1].size if len(bases) == 2 else 1)
        cdef Term* term = self.new_term(TENSOR if len(bases) == 2 else SMOOTH, size * levels, codes)
        for i, basis in enumerate(bases):
            term.columns[i], grid = self.column(variables[i], 0.0, 1.0), &term.grids[i]
            edges, local = basis.edges, basis.by_power
            reciprocals, guesses, grid.span, grid.bins = basis.guide
            grid.edges, grid.local, grid.periodic = &edges[0], &local[0, 0, 0], basis.periodic
            grid.reciprocals, grid.guesses = &reciprocals[0], &guesses[0]
            grid.cells, grid.stride, grid.size = basis.cells, basis.stride, basis.size
            self.alive.append((edges, local, reciprocals, guesses))
        term.stride = term.grids[0].stride
        if tied is not None and term.kind == SMOOTH and self.takes_few(term, len(tied.values) * levels):
            ties = tied.codes
            self.check_length(ties.shape[0])
            self.alive.append(ties)
            term.ties = &ties[0]
            expand_values(term, tied.values)

    def add_levels(self, codes, int levels, variable, double centre, double scale):
        """Add a column a level that holds ``(variable - centre) * scale``, or `scale` if it is None."""
        cdef Term* term = self.new_term(LEVEL, levels, codes)
        term.columns[0] = self.column(variable, centre, scale)
        if variable is None and self.takes_few(term, levels):
            expand_levels(term)

    cdef bint takes_few(self, Term* term, Py_ssize_t distinct) except -1:
        """Make room for the term at so many `distinct` values, if they are few."""
        if distinct > min(BLOCK, self.rows // ROWS_TO_CLOSE):
            return False
        cdef double[::1] memory = np.empty(sizeof(Slot) // sizeof(double))
        self.alive.append(memory)
        term.distinct, term.known = distinct, <Slot*>&memory[0]
        return True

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
        term.kind, term.offset, term.width, term.stride = kind, self.columns, width, 1
        term.distinct, term.ties = 0, NULL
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

    cdef int prepare(self, double pairs=INFINITY) except -1:
        """Close the terms of fewest values, as far as those make at most so many `pairs`, and hand out slots.

        The open terms' slots come first. With negative `pairs` all are open.
        """
        cdef Term* term
        cdef Py_ssize_t values = 0
        cdef int t, closed, slot = 0
        if self.slots == NULL:
            self.memory = malloc(self.slot_count * sizeof(Slot) + 64)
            if self.memory == NULL:
                raise MemoryError
            self.slots = <Slot*>aligned(self.memory)
        for _, t in sorted([(self.terms[t].distinct, t) for t in range(self.count)]):
            term = self.terms + t
            pairs, values = pairs - values * term.distinct, values + term.distinct
            term.closed = term.distinct > 0 and pairs >= 0
        for closed in range(2):
            self.open_slots = slot
            for t in range(self.count):
                term = self.terms + t
                if term.closed == closed:
                    term.slot, slot = slot, slot + slots_of(term)
        return 0

    cdef int load(self, Py_ssize_t first) noexcept nogil:
        cdef int t, count = min(BLOCK, self.rows - first)
        for t in range(self.count):
            load_term(self.terms + t, first, count, self.slots + self.terms[t].slot)
        return count

    cdef const double[::1] pad(self, coefficients):
        """Return the `coefficients` and three zeros, and then each closed term's function at its values."""
        cdef Py_ssize_t t, used = self.columns + 3
        padded = np.zeros(used + sum([self.terms[t].distinct for t in range(self.count)]))
        padded[:self.columns] = coefficients
        cdef double[::1] table = padded
        for t in range(self.count):
            if self.terms[t].closed:
                add_combination(self.terms[t].known, 1, &table[0], self.terms[t].distinct, &table[used])
                used += self.terms[t].distinct
        return table

    cdef void combine(self, const double* padded, int count, double* out) noexcept nogil:
        """Add the loaded rows times the coefficients from `pad` to `out`."""
        cdef const double* values = padded + self.columns + 3
        cdef int t
        if self.open_slots:
            add_combination(self.slots, self.open_slots, padded, count, out)
        for t in range(self.count):
            if self.terms[t].closed:
                add_looked_up(values, self.slots[self.terms[t].slot].start, count, out)
                values += self.terms[t].distinct

    def gram(
        self, const double[::1] weights, bint lagged=False, combination=None, double[::1] e=None, int spare=0
    ):
        """Return ``B' diag(weights) B``, in O(rows * slots**2). The last `spare` columns may be left at 0.

        If `lagged`, return the sum over t of ``weights[t] * (b[t] b[t+1]' + b[t+1] b[t]')`` instead.
        With `e`, add ``B @ combination`` to it, and take ``(weights * e)**2`` for the weights.
        """
        self.check_length(weights.shape[0])
        self.prepare(-1 if lagged else min(2 * self.rows, MOST_PAIRS))
        cdef bint scored = e is not None
        if scored:
            self.check_length(e.shape[0])
        cdef const double[::1] padded = self.pad(combination if scored else 0.0)
        # An open term has a table with a row for each first column of its slots, by the columns they meet,
        # by 4. A closed one has a row for each value.
        cdef Py_ssize_t[::1] base = np.zeros(self.count + 1, dtype=np.intp)
        cdef const Term* term
        cdef int t, i, count, wanted = self.count
        cdef Py_ssize_t first = 0, size, scratch = 0
        cdef double squares[BLOCK]
        cdef const double* scale = squares
        while wanted and self.terms[wanted - 1].offset >= self.columns - spare:
            wanted -= 1
        for t in range(wanted):
            term = self.terms + t
            size = 4 * self.table_width(term, lagged) * term.width
            if term.closed:
                size, scratch = self.pitch(t) * term.distinct, max(scratch, self.pitch(t) * (term.width + 3))
            base[t + 1] = base[t] + (size + 3) // 4 * 4
        cdef double[::1] table = zeros(base[wanted] + scratch + 1)
        result = np.zeros((self.columns, self.columns))
        cdef double[:, ::1] gram = result
        with nogil:
            while first + lagged < self.rows:
                count = self.load(first) - lagged
                if scored:
                    self.combine(&padded[0], count, &e[first])
                    for i in range(count):
                        squares[i] = (weights[first + i] * e[first + i]) ** 2
                else:
                    scale = &weights[first]
                for t in range(wanted):
                    if self.terms[t].closed:
                        self.add_value_products(t, wanted, &table[base[t]], scale, count)
                    else:
                        self.add_term_products(t, wanted, &table[base[t]], scale, count, 0, lagged)
                    if lagged:
                        self.add_term_products(t, wanted, &table[base[t]], scale, count, 1, 0)
                first += count
            for t in range(wanted):
                if self.terms[t].closed:
                    self.fold_values(t, &table[base[t]], &table[base[wanted]], gram)
                else:
                    self.fold(self.terms + t, table[base[t]:base[t + 1]], lagged, gram)
            for t in range(self.columns):
                for i in range(t + 1):
                    gram[t, i] = gram[i, t] = gram[t, i] + gram[i, t]
        return result

    cdef inline Py_ssize_t table_width(self, const Term* term, bint lagged) noexcept nogil:
        """Count the columns from the term's first on. If it is banded, its own take four places in all."""
        return self.columns + 3 - term.offset + (4 - term.width if banded(term, lagged) else 0)

    cdef void add_term_products(
        self, int t, int wanted, double* table, const double* weights, int count, int own, int other
    ) noexcept nogil:
        """Multiply the slots of open term t, `own` rows on, by every later open slot, `other` rows on."""
        cdef const Term* term = self.terms + t
        cdef const Term* later
        cdef int a, b, i, u
        cdef Py_ssize_t width = self.table_width(term, own != other), origin = -4 * term.offset * width
        cdef Py_ssize_t rows[BLOCK]
        cdef double left[4 * BLOCK]
        cdef const double* right
        cdef double* entry
        cdef const Slot* slot
        for a in range(term.slot, term.slot + slots_of(term)):
            slot = self.slots + a
            scale_rows(slot.values + 4 * own, weights, count, left)
            find_rows(slot.start + own, 4 * width, origin + 4 * (width - self.columns - 3), count, rows)
            for u in range(wanted - 1, t - 1, -1):
                later = self.terms + u
                for b in range(later.slot + slots_of(later) - 1, max(later.slot, a) - 1, -1):
                    slot = self.slots + b
                    if later.closed:
                        break
                    if b == a and banded(term, own != other):
                        find_rows(slot.start, 4 * (width - 1), origin, count, rows)
                    elif b == a:  # the final symmetrisation counts a slot's own products twice
                        for i in range(4 * count):
                            left[i] *= 0.5
                    right = slot.values + 4 * other
                    if term.kind == DENSE and later.kind == DENSE:
                        for i in range(later.width):
                            entry = table + rows[0] + 4 * (later.offset + i)
                            add_column_sums(left, right + i, 4, count, entry)
                    else:
                        add_products(table, rows, left, slot.start + other, right, filled(later), count)

    cdef Py_ssize_t pitch(self, int t) noexcept nogil:
        """Count a row of closed term t: the padded columns, a weight, and the later closed terms' values."""
        cdef Py_ssize_t size = self.columns + 4
        for t in range(t + 1, self.count):
            size += self.terms[t].distinct * self.terms[t].closed
        return size

    cdef void add_value_products(
        self, int t, int wanted, double* table, const double* weights, int count
    ) noexcept nogil:
        """Sum every open slot by the values of closed term t, and the weights by pairs of values."""
        cdef Py_ssize_t rows[BLOCK]
        cdef Py_ssize_t place = self.columns + 4
        cdef const Term* other
        cdef int u, a
        find_rows(self.slots[self.terms[t].slot].start, self.pitch(t), 0, count, rows)
        for u in range(wanted):
            other = self.terms + u
            if not other.closed:
                for a in range(other.slot, other.slot + slots_of(other)):
                    add_scaled(self.slots + a, weights, rows, 1, count, table)
            elif u > t:
                add_by_value(table + place, rows, self.slots[other.slot].start, weights, count)
                place += other.distinct
        for a in range(count if place == self.columns + 4 else 0):  # Otherwise the pairs add up to it.
            table[rows[a] + self.columns + 3] += weights[a]

    cdef void fold_values(self, int t, double* table, double* scratch, double[:, ::1] gram) noexcept nogil:
        cdef const Term* term = self.terms + t
        cdef Py_ssize_t pitch = self.pitch(t), place, i, j, last = self.columns + 4
        cdef double* row
        cdef double weight
        cdef int u
        for u in range(self.count - 1, t, -1):
            last = self.columns + 4 + self.terms[u].distinct if self.terms[u].closed else last
        for i in range(term.distinct):
            row, weight = table + i * pitch, 0.0
            for j in range(self.columns + 3, last):
                weight += row[j]
            for j in range(4):  # the final symmetrisation counts a term's own products twice
                row[term.known.start[i] + j] += weight * term.known.values[4 * i + j] / 2
        memset(scratch, 0, pitch * (term.width + 3) * sizeof(double))
        add_value_rows(term, table, pitch, scratch)
        for i in range(term.width):
            row, place = scratch + i * pitch, self.columns + 4
            for u in range(t + 1, self.count):
                if self.terms[u].closed:
                    add_values(self.terms + u, row + place, row)
                    place += self.terms[u].distinct
            for j in range(self.columns):
                gram[term.offset + i, j] += row[j]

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
        self.prepare(-1)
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
        self.check_length(out.shape[0])
        self.prepare()
        cdef const double[::1] padded = self.pad(coefficients)
        cdef double[::1] cubics = np.zeros(4 * self.columns)  # A term has no more cells than columns.
        cdef const Term* term
        cdef const double* values
        cdef Slot* slot
        cdef Py_ssize_t first = 0
        cdef int t, count
        with nogil:
            for t in range(self.count):
                term = self.terms + t
                if is_curve(term):
                    find_cubics(&term.grids[0], &padded[term.offset], &cubics[4 * term.offset])
            while first < self.rows:
                count, values = min(BLOCK, self.rows - first), &padded[0] + self.columns + 3
                for t in range(self.count):
                    term, slot = self.terms + t, self.slots + self.terms[t].slot
                    if is_curve(term):
                        add_curve(
                            term.grids, term.columns, &cubics[4 * term.offset], first, count, &out[first]
                        )
                        continue
                    load_term(term, first, count, slot)
                    if term.closed:
                        add_looked_up(values, slot.start, count, &out[first])
                        values += term.distinct
                    else:
                        add_combination(slot, slots_of(term), &padded[0], count, &out[first])
                first += count

    def add_group_sums(self, const int[::1] groups, const double[::1] scale, double[:, ::1] out):
        """Add each row, times its `scale`, to the row of `out` that `groups` gives."""
        cdef Py_ssize_t rows[BLOCK]
        cdef Py_ssize_t first = 0
        cdef int a, i, count
        self.check_length(groups.shape[0])
        self.check_length(scale.shape[0])
        if out.shape[1] != self.columns + 3 or np.min(groups) < 0 or np.max(groups) >= out.shape[0]:
            raise ValueError("out has the wrong shape")
        self.prepare(-1)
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

        Returns a table of `Totals` for each smooth, which all come first among the terms; the
        `Tallies` of the first, a row each; the vector ``B' (w e**2)``; and with u = w r e and m a fading
        sum of the u before it, the sums of u**2, u m and (u m)**2.
        """
        self.check_length(weights.shape[0])
        self.check_length(e.shape[0])
        self.check_length(r.shape[0])
        self.prepare()
        cdef const double[::1] padded = self.pad(combination), other = self.pad(other_combination)
        cdef Py_ssize_t[::1] base = np.zeros(self.count + 1, dtype=np.intp)
        cdef const Term* term
        cdef int t, i, count, smooths = 0
        while smooths < self.count and self.terms[smooths].kind in (SMOOTH, TENSOR):
            term = self.terms + smooths
            count = term.width // term.grids[0].size if term.kind == SMOOTH else term.grids[1].cells
            base[smooths + 1] = base[smooths] + SPLIT * term.grids[0].cells * count
            smooths += 1
        all_totals, all_tallies = zeros(base[smooths], TOTALS), zeros(base[1], TALLIES)
        by_column = np.zeros(padded.shape[0])  # and after the columns, by the closed terms' values
        cdef double[::1] sums = by_column
        cdef double[:, ::1] by_term = all_totals, by_target = all_tallies
        cdef double[:, ::1] by_start = zeros(self.columns + 3, 4)
        cdef double[::1] in_order = np.zeros(4)
        cdef double totals[TOTALS * BLOCK]
        cdef double squares[BLOCK]
        cdef int index[BLOCK]
        cdef Slot* target = self.slots + self.terms.slot
        cdef Py_ssize_t first = 0, row
        with nogil:
            while first < self.rows:
                count = self.load(first)
                self.combine(&padded[0], count, &e[first])
                self.combine(&other[0], count, &r[first])
                for i in range(count if self.terms.closed else 0):
                    target.position[i] = self.terms.known.position[target.start[i]]
                find_subcells(self.terms, target, count, index)
                tally(
                    index, &weights[first], &e[first], &r[first], target.position, count, totals, squares,
                    &by_target[0, 0],
                )
                add_in_order(totals, &r[first], count, &in_order[0])
                for t in range(1, smooths):
                    find_subcells(self.terms + t, self.slots + self.terms[t].slot, count, index)
                    add_totals(index, totals, count, &by_term[base[t], 0])
                self.add_column_products(squares, count, &by_start[0, 0], &sums[0] + self.columns + 3)
                first += count
            for t in range(self.columns):
                for i in range(4):
                    sums[t + i] += by_start[t, i]
            row = self.columns + 3
            for t in range(self.count):
                if self.terms[t].closed:
                    add_values(self.terms + t, &sums[row], &sums[0])
                    row += self.terms[t].distinct
        all_totals[:base[1]] = all_tallies[:, :TOTALS]
        parts = [all_totals[base[t]:base[t + 1]] for t in range(smooths)]
        return parts, all_tallies.T[TALLY_ORDER], by_column[:self.columns], in_order.base[:3]

    cdef void add_column_products(
        self, const double* scale, int count, double* by_start, double* by_value
    ) noexcept nogil:
        """Sum the loaded rows times `scale`: open slots by their first column, and closed terms by value."""
        cdef const Term* term
        cdef int t, a
        for t in range(self.count):
            term = self.terms + t
            if term.closed:
                add_by_value(by_value, NO_ROWS, self.slots[term.slot].start, scale, count)
                by_value += term.distinct
            elif term.kind == DENSE:
                add_column_sums(self.slots[term.slot].values, scale, 1, count, by_start + 4 * term.offset)
            else:
                for a in range(term.slot, term.slot + slots_of(term)):
                    add_scaled(self.slots + a, scale, NO_ROWS, 4, count, by_start)

    def subcells(self):
        """Return each row's sub-cell in the first term, a smooth of one variable."""
        result = np.empty(self.rows, dtype=np.intp)
        cdef Py_ssize_t[::1] out = result
        cdef Py_ssize_t first = 0
        cdef int index[BLOCK]
        cdef int i, count
        self.prepare()
        with nogil:
            while first < self.rows:
                count = min(BLOCK, self.rows - first)
                load_term(self.terms, first, count, self.slots)
                find_subcells(self.terms, self.slots, count, index)
                for i in range(count):
                    out[first + i] = index[i]
                first += count
        return result
