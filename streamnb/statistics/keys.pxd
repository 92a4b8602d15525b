from streamnb.statistics.event cimport Event

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL

cdef int append_name(Event event, object name, double value)
cdef int append_pair(Event event, object name, object category)
cdef Py_ssize_t first_item_end(const unsigned char* key, Py_ssize_t length) noexcept
cdef object decode_key(const unsigned char* key, Py_ssize_t length)
