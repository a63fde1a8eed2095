// `pl_format`. The C library's `printf` takes several times as long as the rest of a typical
// function, so text and whole numbers have a shortcut, which gives up on any other conversion.

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __wasm__
#include <wasm_simd128.h>
#endif

#include "internal.h"

enum { USUAL = 512, LONGEST_NUMBER = 24 };

// A number below 10^8 as eight digits, the first of them lowest.
static inline uint64_t eight_digits(uint64_t number) {
    uint64_t quads = number / 10000 | number % 10000 << 32;
    uint64_t high_pairs = (quads * 10486 >> 20) & 0x0000007f0000007fULL;
    uint64_t pairs = high_pairs | (quads - high_pairs * 100) << 16;
    uint64_t tens = (pairs * 103 >> 10) & 0x000f000f000f000fULL;
    return tens | (pairs - tens * 10) << 8;
}

// These write at `at`, which has room for LONGEST_NUMBER, and return the end.

static char *write_natural(char *at, uint64_t number) {
    const uint64_t base = 100000000, zeros = 0x3030303030303030ULL;
    uint64_t digits = eight_digits(number % base);
    size_t skipped = 0;
    if (number >= base) {
        at = write_natural(at, number / base);
    } else {
        skipped = digits ? (size_t)__builtin_ctzll(digits) / 8 : 7;
    }
    digits = (digits | zeros) >> 8 * skipped;
    memcpy(at, &digits, sizeof digits);
    return at + sizeof digits - skipped;
}

static inline char *write_integer(char *at, int64_t number) {
    *at = '-';
    return write_natural(at + (number < 0), number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

// Copies the text's first bytes, from 1 to `most` and none from a zero or `stop` on, and says how
// many. It may write sixteen. Each turn of a loop costs a look at the host's timer, so a turn takes
// many.
static inline size_t copy_some(char *out, const char *text, size_t most, char stop) {
#ifdef __wasm__
    // Memory comes in whole pages, so reading past the text is safe within one.
    enum { PAGE = 65536, BLOCK = 16 };
    if ((uintptr_t)text % PAGE <= PAGE - BLOCK) {
        v128_t block = wasm_v128_load(text);
        v128_t ends = wasm_i8x16_eq(block, wasm_i8x16_splat(0)) |
                      wasm_i8x16_eq(block, wasm_i8x16_splat(stop));
        size_t count = (size_t)__builtin_ctz(wasm_i8x16_bitmask(ends) | 1U << BLOCK);
        wasm_v128_store(out, block);
        return count < most ? count : most;
    }
#endif
    *out = *text;
    return *text && *text != stop;
}

// Returns the end of what it has written to `out`, or NULL.
static char *format_plainly(char *out, const char *format, va_list values) {
    const char *last = out + USUAL - LONGEST_NUMBER;
    while (*format && out < last) {
        if (*format != '%') {
            size_t count = copy_some(out, format, USUAL, '%');
            out += count;
            format += count;
            continue;
        }
        const char *text = NULL;
        size_t most = USUAL;
        if (format[1] == 'l' && format[2] == 'l' && format[3] == 'd') {
            out = write_integer(out, va_arg(values, long long));
            format += 4;
        } else if (format[1] == 'd') {
            out = write_integer(out, va_arg(values, int));
            format += 2;
        } else if (format[1] == 'z' && format[2] == 'u') {
            out = write_natural(out, va_arg(values, size_t));
            format += 3;
        } else if (format[1] == 's' || (format[1] == '.' && format[2] == '*' && format[3] == 's')) {
            most = format[1] == 's' ? most : (size_t)va_arg(values, int);
            format += format[1] == 's' ? 2 : 4;
            text = va_arg(values, const char *);
            if (!text) {
                return NULL;
            }
        } else {
            return NULL;
        }
        while (text && most > 0 && *text && out < last) {
            size_t count = copy_some(out, text, most, 0);
            out += count;
            text += count;
            most -= count;
        }
    }
    return out < last ? out : NULL;
}

pl_bytes pl_format(const char *format, ...) {
    char *text = pl_alloc(USUAL);
    va_list values;
    va_start(values, format);
    const char *end = format_plainly(text, format, values);
    va_end(values);
    va_start(values, format);
    int length = end ? (int)(end - text) : vsnprintf(text, USUAL, format, values);
    va_end(values);
    if (length < 0) {
        abort();
    }
    size_t size = (size_t)length;
    pl__shorten(text, size < USUAL ? size + 1 : 0);
    if (size < USUAL) {
        text[size] = 0;
    } else {
        text = pl_alloc(size + 1);
        va_start(values, format);
        (void)vsnprintf(text, size + 1, format, values);
        va_end(values);
    }
    return (pl_bytes){text, size};
}
