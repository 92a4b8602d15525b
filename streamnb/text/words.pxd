from streamnb.statistics.event cimport Event

cdef int check_length(str text)
cdef int count_words(Event event, str text)
