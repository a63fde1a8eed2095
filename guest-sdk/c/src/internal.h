// What the SDK's own files share.

#ifndef PLIMSOLL_INTERNAL_H
#define PLIMSOLL_INTERNAL_H

#include "../plimsoll.h"

#define EXPORT(name) __attribute__((export_name(name)))

// Marks the end of a call. What it allocated is used again by the next.
void pl__end_call(void);
// Keeps all that has been allocated so far, for good.
void pl__keep_memory(void);
// A copy in which bytes that are not UTF-8, on which the host would trap, are `?`.
pl_bytes pl__valid_text(pl_bytes text);

static inline pl_bytes pl__copy(pl_bytes bytes) {
    return (pl_bytes){__builtin_memcpy(pl_alloc(bytes.size), bytes.data, bytes.size), bytes.size};
}

static inline pl_bytes pl__text(const char *text) {
    return (pl_bytes){text, __builtin_strlen(text)};
}

// The tables in use: those of the chosen name, or else the first of each kind.
extern pl_function pl__tables;

// Splits and checks a JSON array of arguments, and calls the function with them.
pl_error pl__call_scalar(const pl_scalar *scalar, pl_bytes array, pl_bytes *result);

// The entries of a batch's log, as wit/batch/batch.wit numbers them.
typedef enum {
    LOG_DONE,
    LOG_OPEN,
    LOG_EMIT,
    LOG_EMIT_KEYED,
    LOG_EMIT_TO,
    LOG_PUT,
    LOG_DELETE,
    LOG_CLEAR,
    LOG_REGISTER_TIMER,
    LOG_DELETE_TIMER,
    LOG_MESSAGE,
    LOG_TIMESTAMP,
    LOG_WATERMARK,
    LOG_READ_CLOCK,
    LOG_METRIC,
} pl__code;

// One entry of a scope's state. They are linked in order of name.
typedef struct pl__stored {
    pl_entry entry;
    struct pl__stored *next;
} pl__stored;

typedef struct {
    pl_bytes key;
    pl__stored *state;
} pl__scope;

// An event in a batch, which stands in for the host.
typedef struct {
    pl__scope *scope;
    pl_time timestamp, watermark, clock;
    uint32_t state_version;
    // An extractor's request has neither key nor watermark.
    bool is_extractor;
    bool has_state;
    bool needs_host;
} pl__event;

// NULL outside a batch.
extern pl__event *pl__batched;

pl_bytes pl__forecast(pl_bytes request, const void *opened, uint32_t state_version);
void pl__write_byte(uint8_t byte);
void pl__write_bytes(pl_bytes bytes);
void pl__write_time(pl_time time);

#endif
