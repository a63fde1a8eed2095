// The imports of wit/guest/imports.wit, as the canonical ABI lays them out.

#ifndef PLIMSOLL_IMPORTS_H
#define PLIMSOLL_IMPORTS_H

#include "../plimsoll.h"

#ifdef __wasm__
#define IMPORT(interface, name) \
    __attribute__((import_module("plimsoll:guest/" interface "@1.0.0"), import_name(name)))
#else
#define IMPORT(interface, name)
#endif
#define BYTES(name) const char *name, size_t name##_size
#define PASS(bytes) (bytes).data, (bytes).size

typedef struct {
    bool is_some;
    pl_bytes bytes;
} optional_bytes;

typedef struct {
    bool is_some;
    int64_t number;
} optional_number;

typedef struct {
    const pl_entry *items;
    size_t count;
} entry_list;

IMPORT("event", "key") void pl__key(optional_bytes *answer);
IMPORT("event", "time") void pl__time(optional_number *answer);
IMPORT("event", "watermark") void pl__watermark(optional_number *answer);
IMPORT("event", "now") int64_t pl__now(void);
IMPORT("origin", "source") void pl__source(optional_bytes *answer);
IMPORT("origin", "partition") void pl__partition(optional_bytes *answer);
IMPORT("origin", "offset") void pl__offset(optional_number *answer);
IMPORT("origin", "headers") void pl__headers(entry_list *answer);
IMPORT("state", "get") void pl__get(BYTES(name), optional_bytes *answer);
IMPORT("state", "put") void pl__put(BYTES(name), BYTES(value));
IMPORT("state", "delete") void pl__delete(BYTES(name));
IMPORT("state", "clear") void pl__clear(void);
IMPORT("state", "scan")
void pl__scan(BYTES(start), bool has_end, BYTES(end), uint32_t limit, entry_list *answer);
IMPORT("state", "version") uint32_t pl__version(void);
IMPORT("broadcast-state", "get") void pl__broadcast_get(BYTES(name), optional_bytes *answer);
IMPORT("broadcast-state", "put") void pl__broadcast_put(BYTES(name), BYTES(value));
IMPORT("broadcast-state", "delete") void pl__broadcast_delete(BYTES(name));
IMPORT("broadcast-state", "scan")
void pl__broadcast_scan(BYTES(start), bool has_end, BYTES(end), uint32_t limit, entry_list *answer);
IMPORT("metrics", "count") void pl__count(BYTES(name), double amount);
IMPORT("metrics", "set") void pl__set(BYTES(name), double value);
IMPORT("metrics", "observe") void pl__observe_value(BYTES(name), double value);
IMPORT("timers", "register") void pl__register_timer(pl_domain domain, int64_t time);
IMPORT("timers", "delete") void pl__delete_timer(pl_domain domain, int64_t time);
IMPORT("output", "emit") void pl__emit(BYTES(record));
IMPORT("output", "emit-keyed") void pl__emit_keyed(BYTES(key), BYTES(record));
IMPORT("output", "emit-to") void pl__emit_to(BYTES(tag), BYTES(record));
IMPORT("collector", "collect") void pl__collect(BYTES(record), bool has_time, int64_t time);
IMPORT("collector", "emit-watermark") void pl__emit_watermark(int64_t time);
IMPORT("diagnostics", "log") void pl__log(BYTES(message));
IMPORT("diagnostics", "report-panic") void pl__report_panic(BYTES(message));

#endif
