# Terms that take few values: a factor, or a smooth of a tied variable. It is included in moments.pyx.
#
# Such a term is expanded once for each value. A pass may then keep it *closed*: it reads only each row's
# value number, adds up by value, and multiplies by the term's columns at the end.


cdef hot read_numbers(const Term* term, Py_ssize_t first, int count, int* out) noexcept nogil:
    """Give each row the number of its value, which counts on from one level to the next."""
    cdef const unsigned short* ties = term.ties
    cdef int i, values
    if ties == NULL:
        for i in range(count):
            out[i] = level(&term.codes, first + i)
    else:
        values = term.distinct // (term.width // term.grids[0].size)
        for i in range(count):
            out[i] = ties[first + i]
        for i in range(count if term.codes.data != NULL else 0):
            out[i] += values * level(&term.codes, first + i)
    return 0


cdef inline void load_term(const Term* term, Py_ssize_t first, int count, Slot* slot) noexcept nogil:
    if term.closed:
        read_numbers(term, first, count, slot.start)
    else:
        expand(term, first, count, slot)


cdef void expand_values(Term* term, const double[::1] values) noexcept nogil:
    """Fill a smooth term's `known` slot at each of the `values` in each level, with sub-cells for cells."""
    cdef Column column = Column(<const char*>&values[0], sizeof(double), 0.0, 1.0)
    cdef Slot* known = term.known
    cdef int i, count = values.shape[0]
    expand_smooth(&term.grids[0], &column, 0, count, term.offset, known)
    for i in range(count, term.distinct):
        memcpy(known.values + 4 * i, known.values + 4 * (i - count), 4 * sizeof(double))
        known.position[i] = known.position[i - count]
        known.cell[i] = known.cell[i - count] + term.grids[0].cells
        known.start[i] = known.start[i - count] + term.grids[0].size
    for i in range(term.distinct):
        known.cell[i] = subcell(known, i)


cdef void expand_levels(Term* term) noexcept nogil:
    """Fill the `known` slot of a factor."""
    cdef int i
    read_slot(term, 0, term.distinct, term.known, True)
    for i in range(term.distinct):
        term.known.start[i] = term.offset + i


cdef hot add_looked_up(const double* table, const int* numbers, int count, double* out) noexcept nogil:
    cdef int i
    for i in range(count):
        out[i] += table[numbers[i]]
    return 0


cdef inline void add_by_value(
    double* table, const Py_ssize_t* rows, const int* numbers, const double* weights, int count
) noexcept nogil:
    """Add each weight to the entry `rows` plus `numbers` of the table."""
    cdef int i
    for i in range(count):
        table[rows[i] + numbers[i]] += weights[i]


cdef hot add_value_rows(const Term* term, const double* table, int pitch, double* out) noexcept nogil:
    """From a `table` with a row for each of the term's values, make one with a row for each column."""
    cdef int value, r, j
    cdef double factor
    cdef double* row
    for value in range(term.distinct):
        for r in range(4):
            factor = term.known.values[4 * value + r]
            row = out + <Py_ssize_t>(term.known.start[value] - term.offset + r) * pitch
            for j in range(pitch if factor != 0 else 0):
                row[j] += factor * table[<Py_ssize_t>value * pitch + j]
    return 0


cdef inline void add_values(const Term* term, const double* by_value, double* out) noexcept nogil:
    """Add the term's columns at each value, times the number `by_value`, to a vector over all columns."""
    cdef int value, r
    for value in range(term.distinct):
        for r in range(4):
            out[term.known.start[value] + r] += by_value[value] * term.known.values[4 * value + r]
