cdef enum:
    SPACE = 1
    LETTER
    DIGIT
    SINGLE  # a word by itself: a sign, an emoji, an ideograph
    MARK  # this and the next belong to the word before them
    HIDDEN

cdef int kind_of(unsigned int code)
cdef str undisguise(str text)
