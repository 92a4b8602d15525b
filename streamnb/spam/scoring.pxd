cdef struct Vote:
    double odds  # from the counts
    double adjustment
    Py_ssize_t token  # its place in the event
    bint known

cdef struct Score:
    double value
    # Its parts: `offset`, and the votes of the fields and from `start` to `stop`, by these factors.
    const Vote* votes
    Py_ssize_t n_fields, start, stop
    double per_odds, per_adjustment, offset

cdef double adjustment_factor(Py_ssize_t size) noexcept
cdef double share_of(const Score* score, Py_ssize_t i) noexcept
cdef Score score_votes(const Vote* votes, Py_ssize_t size, Py_ssize_t n_fields) noexcept
