// Runs a function over a batch. wit/batch/batch.wit defines the encoding.

#include <stdlib.h>
#include <string.h>

#include "internal.h"

enum { CALL_OBSERVE = 1, CALL_PUNCTUATED = 2, CALL_PERIODIC = 4, TICKS = 8, HAS_HIGHEST = 16 };
enum { HAS_TIMESTAMP = 1, IS_RIGHT = 2, HAS_SCOPE = 4 };
enum { SMALLEST_EVENT_WITH_SCOPE = 41 };

// The rest of a batch is left to the host once the log is this long. One event that takes it far
// beyond is given up, so that the host's own limits judge it.
enum { FULL_LOG = 2 << 20, MAX_LOG = 8 << 20 };

pl__event *pl__batched;

static char *log_bytes;
static size_t log_size, log_room;

__attribute__((noinline)) static void make_room(size_t size) {
    if (size > MAX_LOG - log_size) {
        __builtin_trap();
    }
    log_room = 2 * (log_size + size);
    char *grown = realloc(log_bytes, log_room);
    if (!grown) {
        __builtin_trap();
    }
    log_bytes = grown;
}

static inline void append(const void *bytes, size_t size) {
    if (size > log_room - log_size) {
        make_room(size);
    }
    memcpy(log_bytes + log_size, bytes, size);
    log_size += size;
}

void pl__write_byte(uint8_t byte) { append(&byte, sizeof byte); }

void pl__write_time(pl_time time) { append(&time, sizeof time); }

void pl__write_bytes(pl_bytes bytes) {
    append(&bytes.size, sizeof(uint32_t));
    append(bytes.data, bytes.size);
}

static inline int64_t take_number(const char **at, size_t size) {
    int64_t number = 0;
    memcpy(&number, *at, size);
    *at += size;
    return number;
}

static inline pl_bytes take_bytes(const char **at) {
    size_t size = (size_t)take_number(at, 4);
    *at += size;
    return (pl_bytes){*at - size, size};
}

static pl__scope take_scope(const char **at) {
    pl__scope scope = {.key = take_bytes(at)};
    pl__stored **link = &scope.state;
    for (int64_t left = take_number(at, 4); left > 0; left--) {
        *link = pl_alloc(sizeof **link);
        (*link)->entry.name = take_bytes(at);
        (*link)->entry.value = take_bytes(at);
        link = &(*link)->next;
    }
    *link = NULL;
    return scope;
}

static void write_watermark(pl_time watermark) {
    if (watermark != PL_NO_TIME) {
        pl__write_byte(LOG_WATERMARK);
        pl__write_time(watermark);
    }
}

static pl_error extract(int64_t calls, pl_time *highest, pl_bytes record) {
    const pl_extractor *guest = pl__tables.extractor;
    pl_error error = PL_OK;
    pl_time time = PL_NO_TIME, punctuated = PL_NO_TIME, periodic = PL_NO_TIME;
    if (!(calls & TICKS)) {
        pl__batched->has_state = false;
        error = guest->timestamp(record, pl__batched->timestamp, &time);
        pl__batched->has_state = true;
        pl__batched->needs_host |= time == PL_NO_TIME;
        pl__batched->timestamp = time;
        *highest = time > *highest ? time : *highest;
        pl__write_byte(LOG_TIMESTAMP);
        pl__write_time(time);
        if (!error && calls & CALL_OBSERVE && guest->observe) {
            error = guest->observe(record, time);
        }
        if (!error && calls & CALL_PUNCTUATED) {
            error = guest->watermark_after(record, time, &punctuated);
        }
    }
    if (!error && calls & CALL_PERIODIC) {
        error = guest->watermark(*highest, &periodic);
    }
    write_watermark(punctuated);
    write_watermark(periodic);
    return error;
}

pl_bytes pl__forecast(pl_bytes request, const void *opened, uint32_t state_version) {
    const char *at = request.data;
    int64_t calls = take_number(&at, 1);
    pl_time highest = take_number(&at, 8);
    highest = calls & HAS_HIGHEST ? highest : PL_NO_TIME;
    pl__scope *scopes = pl_alloc(request.size / SMALLEST_EVENT_WITH_SCOPE * sizeof *scopes);
    pl__event event = {.state_version = state_version,
                       .is_extractor = opened == pl__tables.extractor,
                       .has_state = opened != pl__tables.map};
    pl__batched = &event;
    log_size = 0;
    while (at < request.data + request.size && log_size < FULL_LOG) {
        int64_t flags = take_number(&at, 1);
        event.scope = &scopes[take_number(&at, 4)];
        event.timestamp = take_number(&at, 8);
        event.timestamp = flags & HAS_TIMESTAMP ? event.timestamp : PL_NO_TIME;
        event.watermark = take_number(&at, 8);
        event.clock = take_number(&at, 8);
        event.needs_host = false;
        pl_bytes record = take_bytes(&at);
        if (flags & HAS_SCOPE) {
            *event.scope = take_scope(&at);
        }
        pl_error error;
        if (event.is_extractor) {
            error = extract(calls, &highest, record);
        } else if (opened == pl__tables.map) {
            error = pl__tables.map->map(record);
        } else {
            error = pl__tables.process->on_record(record, flags & IS_RIGHT ? PL_RIGHT : PL_LEFT);
        }
        bool is_open = error || event.needs_host;
        pl__write_byte(is_open ? LOG_OPEN : LOG_DONE);
        // An extractor's records share one scope, so nothing after an open one would be used.
        if (is_open && event.is_extractor) {
            break;
        }
    }
    pl__batched = NULL;
    return (pl_bytes){log_bytes, log_size};
}
