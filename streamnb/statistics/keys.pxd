from streamnb.statistics.event cimport Event

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)
    void* PyUnicode_DATA(object text)

cdef int append_name(Event event, object name, double value) except -1
cdef int append_pair(Event event, object name, object category) except -1
cdef Py_ssize_t first_item_end(const unsigned char* key, Py_ssize_t length) noexcept
cdef int check_key(const unsigned char* key, Py_ssize_t length) except -1
cdef object decode_key(const unsigned char* key, Py_ssize_t length)
