"""A return type for hot loops: it has them compiled for AVX2 too, and picked when the module loads."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
    #define ADDCOMP_HOT __attribute__((target_clones("arch=x86-64-v3", "default"))) int
    #else
    #define ADDCOMP_HOT int
    #endif
    """
    ctypedef int hot "ADDCOMP_HOT"
