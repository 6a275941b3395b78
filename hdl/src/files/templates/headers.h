/* @ORIGIN@
 * `header` points at a header's first byte, with any alignment. Fill a new header with zeros first.
 * A value is cut to its field's width. */

#ifndef @NAME@_HEADERS_H
#define @NAME@_HEADERS_H

#include <stdint.h>

/* A field starts at bit `lsb % 8` of byte `lsb / 8`, and its higher bits lie `step` bytes on. */
static inline uint64_t @name@_load_bits(const void *header, int lsb, int bits, int step) {
    const uint8_t *bytes = (const uint8_t *)header;
    uint64_t value = 0;
    for (int at = lsb / 8, shift = lsb % 8, done = 0; done < bits; at += step) {
        value |= (uint64_t)(bytes[at] >> shift) << done;
        done += 8 - shift;
        shift = 0;
    }
    return value & (UINT64_MAX >> (64 - bits));
}

static inline void @name@_store_bits(void *header, int lsb, int bits, int step, uint64_t value) {
    uint8_t *bytes = (uint8_t *)header;
    for (int at = lsb / 8, shift = lsb % 8, done = 0; done < bits; at += step) {
        uint64_t mask = ((UINT64_MAX >> (64 - bits)) >> done) << shift;
        bytes[at] = (uint8_t)((bytes[at] & ~mask) | (((value >> done) << shift) & mask));
        done += 8 - shift;
        shift = 0;
    }
}
