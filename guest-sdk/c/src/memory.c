// The arena that holds a call's arguments, the answers of imports, and what `pl_alloc` gives out.

#include <stdlib.h>
#include <string.h>

#include "internal.h"

enum { SMALLEST_BLOCK = 4096, ALIGNMENT = 16 };

// Each is at least twice as large as the one before.
typedef struct block {
    struct block *earlier;
    size_t size, used;
    _Alignas(ALIGNMENT) char bytes[];
} block;

static block *newest;
static bool is_spent;

void pl__end_call(void) { is_spent = true; }

void pl__keep_memory(void) { newest = NULL; }

static void start_again(void) {
    while (newest->earlier) {
        block *freed = newest->earlier;
        newest->earlier = freed->earlier;
        free(freed);
    }
    newest->used = 0;
}

static inline size_t aligned(size_t size) {
    return (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
}

void *pl_alloc(size_t size) {
    if (is_spent && newest) {
        start_again();
    }
    is_spent = false;
    if (size > SIZE_MAX / 4) {
        abort();
    }
    size = aligned(size);
    if (!newest || size > newest->size - newest->used) {
        size_t wanted = size + (newest ? newest->size * 2 : SMALLEST_BLOCK);
        block *added = malloc(sizeof(block) + wanted);
        if (!added) {
            abort();
        }
        *added = (block){.earlier = newest, .size = wanted};
        newest = added;
    }
    newest->used += size;
    return newest->bytes + newest->used - size;
}

void pl__shorten(const char *last, size_t size) {
    newest->used = (size_t)(last - newest->bytes) + aligned(size);
}

EXPORT("cabi_realloc") void *pl__realloc(void *old, size_t old_size, size_t align, size_t size) {
    (void)align;
    if (old && size <= old_size) {
        return old;
    }
    return old ? memcpy(pl_alloc(size), old, old_size) : pl_alloc(size);
}

// How many bytes the character at `bytes` has; 0 if it is not UTF-8.
static size_t character_size(const unsigned char *bytes, size_t left) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80) {
        return 1;
    }
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > left) {
        return 0;
    }
    uint32_t code = bytes[0] & (0x7fU >> size);
    for (size_t at = 1; at < size; at++) {
        if ((bytes[at] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (bytes[at] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code < least[size] || code > 0x10ffff || is_surrogate ? 0 : size;
}

pl_bytes pl__valid_text(pl_bytes text) {
    unsigned char *copy = memcpy(pl_alloc(text.size), text.data, text.size);
    for (size_t at = 0; at < text.size;) {
        size_t size = character_size(copy + at, text.size - at);
        if (size == 0) {
            copy[at] = '?';
        }
        at += size;
    }
    return (pl_bytes){(const char *)copy, text.size};
}
