# Sums of products over a block of rows that has been expanded into slots. It is included in moments.pyx.


cdef inline void add_outer(
    double* table, const Py_ssize_t* rows, const double* left, const int* start, const double* right,
    int width, int count,
) noexcept nogil:
    cdef int i, b
    cdef double* entry
    cdef double a0, a1, a2, a3, s0, s1, s2, s3
    cdef double factor[4]
    for i in range(count):
        entry = table + rows[i] + 4 * start[i]
        a0, a1, a2, a3 = left[4 * i], left[4 * i + 1], left[4 * i + 2], left[4 * i + 3]
        for b in range(width):
            factor[b] = right[4 * i + b]
        for b in range(width):
            s0, s1 = entry[4 * b] + a0 * factor[b], entry[4 * b + 1] + a1 * factor[b]
            s2, s3 = entry[4 * b + 2] + a2 * factor[b], entry[4 * b + 3] + a3 * factor[b]
            entry[4 * b], entry[4 * b + 1], entry[4 * b + 2], entry[4 * b + 3] = s0, s1, s2, s3


cdef hot add_products(
    double* table, const Py_ssize_t* rows, const double* left, const int* start, const double* right,
    int width, int count,
) noexcept nogil:
    """Add each row's outer product, 4 by the `width` of the right slot, which is contiguous in the table."""
    if width > 2:  # Each constant width is compiled apart.
        add_outer(table, rows, left, start, right, 4, count)
    elif width == 2:
        add_outer(table, rows, left, start, right, 2, count)
    else:
        add_outer(table, rows, left, start, right, 1, count)
    return 0


cdef hot add_column_sums(
    const double* values, const double* scale, int gap, int count, double* out
) noexcept nogil:
    """Add a slot's rows, times every `gap`-th `scale`, to one place. Four sums go side by side, for speed."""
    cdef double sums[16]
    cdef int i, k
    for k in range(16):
        sums[k] = 0.0
    for i in range(count // 4):
        for k in range(16):
            sums[k] += values[16 * i + k] * scale[gap * (4 * i + k // 4)]
    for i in range(count - count % 4, count):
        for k in range(4):
            out[k] += values[4 * i + k] * scale[gap * i]
    for k in range(16):
        out[k % 4] += sums[k]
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
