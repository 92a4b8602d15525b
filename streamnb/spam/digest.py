"""SipHash-2-4 with 128 bits of output. A call of `hashlib` takes a fifth of a short text's time."""

import cython
from cython import Py_ssize_t, p_const_uchar
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.streamnb.spam.digest import Digest


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def rotated(word: uint64_t, bits: cython.int) -> uint64_t:
    return word << bits | word >> (64 - bits)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def mix(v: cython.pointer[uint64_t], rounds: cython.int) -> uint64_t:
    for _ in range(rounds):
        v[0] += v[1]
        v[2] += v[3]
        v[1], v[3] = rotated(v[1], 13) ^ v[0], rotated(v[3], 16) ^ v[2]
        v[0] = rotated(v[0], 32) + v[3]
        v[2] += v[1]
        v[1], v[3] = rotated(v[1], 17) ^ v[2], rotated(v[3], 21) ^ v[0]
        v[2] = rotated(v[2], 32)
    return v[0] ^ v[1] ^ v[2] ^ v[3]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def absorb(v: cython.pointer[uint64_t], word: uint64_t) -> cython.void:
    v[3] ^= word
    mix(v, 2)
    v[0] ^= word


@cython.cfunc
@cython.exceptval(check=False)
def siphash(key: Digest, data: p_const_uchar, size: Py_ssize_t) -> Digest:
    v = cython.declare(uint64_t[4])
    v[0], v[1], v[2], v[3] = (
        0x736F6D6570736575,
        0x646F72616E646F6D,
        0x6C7967656E657261,
        0x7465646279746573,
    )
    v[0] ^= key.low
    v[1] ^= key.high ^ 0xEE
    v[2] ^= key.low
    v[3] ^= key.high
    word: uint64_t = 0
    i: Py_ssize_t
    for i in range(size // 8):
        memcpy(cython.address(word), data + 8 * i, 8)
        absorb(v, word)
    word = cython.cast(uint64_t, size) << 56
    memcpy(cython.address(word), data + size // 8 * 8, size % 8)
    absorb(v, word)
    v[2] ^= 0xEE
    low: uint64_t = mix(v, 4)
    v[1] ^= 0xDD
    return Digest(low, mix(v, 4))
