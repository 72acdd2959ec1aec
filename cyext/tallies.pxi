# Sums over a block of rows in the sub-cells of a smooth term. It is included in moments.pyx.

cdef enum:
    SPLIT = 16  # sub-cells in a cell of the residual profile
    SIDE = 4  # of a surface's cell, in sub-cells
    TOTALS = 4
    TALLIES = 12

cdef double FADING = 0.8  # so that about five neighbours count
TALLY_ORDER = np.array([4, 0, 1, 5, 2, 6, 7, 8, 9, 10])  # the places in `tally` of the fields of Tallies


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
    if term.closed:
        for i in range(count):
            index[i] = term.known.cell[slot.start[i]]
    elif term.kind == SMOOTH:
        for i in range(count):
            index[i] = subcell(slot, i)
    else:
        for i in range(count):
            index[i] = SPLIT * (slot[0].cell[i] * term.grids[1].cells + slot[1].cell[i])
            index[i] += 2 * part_of_side(slot[0].position[i]) + part_of_side(slot[1].position[i])
    return 0


cdef hot add_totals(const int* index, const double* totals, int count, double* out) noexcept nogil:
    """Add each row of `totals` to the row of `out` that `index` gives."""
    cdef int i, r
    cdef double* entry
    cdef double values[TOTALS]
    for i in range(count):
        entry = out + TOTALS * index[i]
        for r in range(TOTALS):
            values[r] = entry[r] + totals[TOTALS * i + r]
        for r in range(TOTALS):
            entry[r] = values[r]
    return 0


cdef hot tally(
    const int* index, const double* weights, const double* e, const double* r, const double* position,
    int count, double* totals, double* squares, double* out,
) noexcept nogil:
    """Give each row its `totals` and ``w e**2``. Add those totals and its other tallies to a row of `out`."""
    cdef int i, k
    cdef double w, score, square
    cdef double own[TALLIES]
    cdef double* entry
    for i in range(count):
        w, entry = weights[i], out + TALLIES * index[i]
        score = w * e[i]
        square = score * e[i]
        own[0], own[1], own[2], own[3] = w, score, score * score, w * r[i]
        own[4], own[5], own[6], own[7] = 1.0, square, square * square, w * position[i]
        own[8], own[9], own[10], own[11] = w * w, w * score, own[3] * own[3], 0.0
        for k in range(TOTALS):
            totals[TOTALS * i + k] = own[k]
        for k in range(TALLIES):
            entry[k] += own[k]
        squares[i] = square
    return 0


cdef hot add_in_order(const double* totals, const double* r, int count, double* sums) noexcept nogil:
    """Add to the `sums` of u**2, u m and (u m)**2, where u = w r e. Last in them is m, a fading sum of u."""
    cdef double u, own = sums[0], lagged = sums[1], lagged_squares = sums[2], memory = sums[3]
    cdef int i
    for i in range(count):
        u = totals[TOTALS * i + 1] * r[i]
        own, lagged = own + u * u, lagged + u * memory
        lagged_squares, memory = lagged_squares + (u * memory) ** 2, FADING * memory + u
    sums[0], sums[1], sums[2], sums[3] = own, lagged, lagged_squares, memory
    return 0
