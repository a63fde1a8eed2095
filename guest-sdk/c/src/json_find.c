// Finds the members of objects and the items of arrays.

#include <string.h>

#include "internal.h"

#ifdef __wasm__
#include <wasm_simd128.h>

enum { PAGE = 65536 };

// Each loop's turn costs a look at the host's timer, so runs are taken sixteen bytes at a time.
// Bytes from `end` on are anything. Memory comes in whole pages, so reading those is safe within
// one.
static inline v128_t load(const char *at, const char *end) {
    if (end - at >= 16 || (at < end && (uintptr_t)at % PAGE <= PAGE - 16)) {
        return wasm_v128_load(at);
    }
    char padded[16] = {0};
    memcpy(padded, at, at < end ? (size_t)(end - at) : 0);
    return wasm_v128_load(padded);
}

static inline v128_t equal(v128_t block, char byte) {
    return wasm_i8x16_eq(block, wasm_i8x16_splat(byte));
}

static inline const char *first_of(const char *at, const char *end, char one, char two,
                                   char three) {
    for (; at < end; at += 16) {
        v128_t block = load(at, end);
        uint32_t places =
            wasm_i8x16_bitmask(equal(block, one) | equal(block, two) | equal(block, three));
        if (places) {
            at += __builtin_ctz(places);
            break;
        }
    }
    return at < end ? at : end;
}

// Whether the name's last letters and a quote stand anywhere. Most absent members stop here.
static bool may_have(pl_bytes object, pl_bytes name) {
    if (name.size < 2) {
        return true;
    }
    const char *end = object.data + object.size, *last = name.data + name.size - 1;
    for (const char *at = object.data; end - at > 2; at += 16) {
        v128_t letters = equal(load(at, end), last[-1]) & equal(load(at + 1, end), last[0]);
        if (wasm_v128_any_true(letters & equal(load(at + 2, end), '"'))) {
            return true;
        }
    }
    return false;
}

#else

static const char *first_of(const char *at, const char *end, char one, char two, char three) {
    while (at < end && *at != one && *at != two && *at != three) {
        at++;
    }
    return at < end ? at : end;
}

static bool may_have(pl_bytes object, pl_bytes name) { return object.size > name.size; }

#endif

static inline bool is_space(char byte) { return (unsigned char)byte <= ' '; }

static inline const char *skip_space(const char *at, const char *end) {
    while (at < end && is_space(*at)) {
        at++;
    }
    return at;
}

// These give the place after what starts at `at`, or NULL if it is cut short.

static inline const char *skip_string(const char *at, const char *end) {
    for (at++; (at = first_of(at, end, '"', '\\', '"')) < end; at += 2) {
        if (*at == '"') {
            return at + 1;
        }
    }
    return NULL;
}

static const char *skip_nested(const char *at, const char *end) {
    char opening = *at, closing = opening == '[' ? ']' : '}';
    for (int depth = 0; at && (at = first_of(at, end, opening, closing, '"')) < end;) {
        if (*at == '"') {
            at = skip_string(at, end);
            continue;
        }
        depth += *at++ == opening ? 1 : -1;
        if (depth == 0) {
            return at;
        }
    }
    return NULL;
}

static inline const char *skip_value(const char *at, const char *end) {
    if (at == end) {
        return NULL;
    }
    if (*at == '"') {
        return skip_string(at, end);
    }
    if (*at == '[' || *at == '{') {
        return skip_nested(at, end);
    }
    const char *after = first_of(at, end, ',', '}', ']');
    return after > at && after < end ? after : NULL;
}

static pl_bytes value_between(const char *at, const char *after) {
    while (is_space(after[-1])) {
        after--;
    }
    return *at == 'n' ? PL_NONE : (pl_bytes){at, (size_t)(after - at)};
}

pl_bytes pl_json_member(pl_bytes object, pl_bytes name) {
    if (!object.data || !may_have(object, name)) {
        return PL_NONE;
    }
    const char *end = object.data + object.size, *at = skip_space(object.data, end);
    for (char before = '{'; at < end && *at == before; before = ',') {
        const char *label = skip_space(at + 1, end);
        const char *label_end = label < end && *label == '"' ? skip_string(label, end) : NULL;
        const char *colon = label_end ? skip_space(label_end, end) : end;
        if (colon == end || *colon != ':') {
            break;
        }
        const char *value = skip_space(colon + 1, end), *after = skip_value(value, end);
        if (!after) {
            break;
        }
        if ((size_t)(label_end - label) == name.size + 2 &&
            (!name.size || label[1] == *name.data) && !memcmp(label + 1, name.data, name.size)) {
            return value_between(value, after);
        }
        at = skip_space(after, end);
    }
    return PL_NONE;
}

bool pl_json_next(pl_bytes *array, pl_bytes *item) {
    if (!array->data) {
        return false;
    }
    const char *end = array->data + array->size, *at = skip_space(array->data, end);
    if (at == end || (*at != '[' && *at != ',')) {
        return false;
    }
    const char *value = skip_space(at + 1, end), *after = skip_value(value, end);
    if (after) {
        *item = value_between(value, after);
        *array = (pl_bytes){after, (size_t)(end - after)};
    }
    return after != NULL;
}
