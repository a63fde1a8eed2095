// The imports, for a test.

#include "fake_host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/imports.h"

#define TAKE(name) ((pl_bytes){name, name##_size})

pl__fake_host pl__fake;

static char *output;

static void *allocated(void *memory) {
    if (!memory) {
        abort();
    }
    return memory;
}

pl_bytes pl__lasting(pl_bytes bytes) {
    char *copy = allocated(calloc(bytes.size + 1, 1));
    return (pl_bytes){bytes.size ? memcpy(copy, bytes.data, bytes.size) : copy, bytes.size};
}

int pl__compare(pl_bytes a, pl_bytes b) {
    size_t common = a.size < b.size ? a.size : b.size;
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

void pl__write_line(pl_bytes line) {
    output = allocated(realloc(output, pl__fake.written + line.size + 1));
    memcpy(output + pl__fake.written, line.data, line.size);
    pl__fake.written += line.size;
    output[pl__fake.written++] = '\n';
}

const char *pl__take_output(void) {
    pl_bytes lines = pl__lasting((pl_bytes){output, pl__fake.written});
    pl__fake.written = 0;
    return lines.data;
}

static int order_of(const pl__kept *a, const pl__kept *b) {
    int order = (a->time > b->time) - (a->time < b->time);
    order = order ? order : pl__compare(a->key, b->key);
    return order ? order : pl__compare(a->entry.name, b->entry.name);
}

// The list with this item in the place of its like, or with neither.
static const pl__kept *changed(const pl__kept *list, pl__kept item, bool is_kept) {
    const pl__kept *first = NULL, **link = &first;
    for (; list && order_of(list, &item) < 0; list = list->next) {
        pl__kept *copy = memcpy(allocated(malloc(sizeof *copy)), list, sizeof *copy);
        *link = copy;
        link = &copy->next;
    }
    item.next = list && order_of(list, &item) == 0 ? list->next : list;
    *link = item.next;
    if (is_kept) {
        pl__kept *added = allocated(malloc(sizeof *added));
        *added = item;
        added->entry = (pl_entry){pl__lasting(item.entry.name), pl__lasting(item.entry.value)};
        *link = added;
    }
    return first;
}

// The key's first entry at or after `start`.
static entry_list first_from(const pl__kept *list, pl_bytes key, pl_bytes start) {
    pl__kept wanted = {.key = key, .entry.name = start};
    while (list && order_of(list, &wanted) < 0) {
        list = list->next;
    }
    return list && !pl__compare(list->key, key) ? (entry_list){&list->entry, 1}
                                                : (entry_list){NULL, 0};
}

static optional_bytes value_of(const pl__kept *list, pl_bytes key, pl_bytes name) {
    entry_list found = first_from(list, key, name);
    bool is_some = found.count && !pl__compare(found.items->name, name);
    return (optional_bytes){is_some, is_some ? found.items->value : PL_NONE};
}

static optional_number optional(pl_time time) {
    return (optional_number){time != PL_NO_TIME, time};
}

void pl__key(optional_bytes *answer) {
    *answer = (optional_bytes){pl__fake.key.size > 0, pl__fake.key};
}
void pl__time(optional_number *answer) { *answer = optional(pl__fake.timestamp); }
void pl__watermark(optional_number *answer) { *answer = optional(pl__fake.watermark); }
int64_t pl__now(void) { return pl__fake.clock; }
void pl__source(optional_bytes *answer) { *answer = (optional_bytes){0}; }
void pl__partition(optional_bytes *answer) { *answer = (optional_bytes){0}; }
void pl__offset(optional_number *answer) { *answer = (optional_number){0}; }
void pl__headers(entry_list *answer) { *answer = (entry_list){0}; }
uint32_t pl__version(void) { return pl__fake.state_version; }

void pl__get(BYTES(name), optional_bytes *answer) {
    *answer = value_of(pl__fake.state, pl__fake.key, TAKE(name));
}

void pl__put(BYTES(name), BYTES(value)) {
    pl__fake.state = changed(
        pl__fake.state, (pl__kept){.key = pl__fake.key, .entry = {TAKE(name), TAKE(value)}}, true);
}

void pl__delete(BYTES(name)) {
    pl__fake.state =
        changed(pl__fake.state, (pl__kept){.key = pl__fake.key, .entry.name = TAKE(name)}, false);
}

void pl__clear(void) {
    for (entry_list found; (found = first_from(pl__fake.state, pl__fake.key, PL_NONE)).count;) {
        pl__delete(PASS(found.items->name));
    }
}

// The SDK asks for one entry at a time, with no end.
void pl__scan(BYTES(start), bool has_end, BYTES(end), uint32_t limit, entry_list *answer) {
    *answer = first_from(pl__fake.state, pl__fake.key, TAKE(start));
}

void pl__broadcast_get(BYTES(name), optional_bytes *answer) {
    *answer = value_of(pl__fake.broadcast, PL_NONE, TAKE(name));
}

void pl__broadcast_put(BYTES(name), BYTES(value)) {
    pl__fake.broadcast =
        changed(pl__fake.broadcast, (pl__kept){.entry = {TAKE(name), TAKE(value)}}, true);
}

void pl__broadcast_delete(BYTES(name)) {
    pl__fake.broadcast = changed(pl__fake.broadcast, (pl__kept){.entry.name = TAKE(name)}, false);
}

void pl__broadcast_scan(BYTES(start), bool has_end, BYTES(end), uint32_t limit,
                        entry_list *answer) {
    *answer = first_from(pl__fake.broadcast, PL_NONE, TAKE(start));
}

void pl__register_timer(pl_domain domain, int64_t time) {
    pl__fake.timers[domain] =
        changed(pl__fake.timers[domain], (pl__kept){.key = pl__fake.key, .time = time}, true);
}

void pl__delete_timer(pl_domain domain, int64_t time) {
    pl__fake.timers[domain] =
        changed(pl__fake.timers[domain], (pl__kept){.key = pl__fake.key, .time = time}, false);
}

void pl__count(BYTES(name), double amount) { pl__set(name, name_size, amount); }
void pl__observe_value(BYTES(name), double value) { pl__set(name, name_size, value); }
void pl__set(BYTES(name), double value) {
    pl__write_line(pl_format("metric %.*s %g", PL_SHOW(TAKE(name)), value));
}
void pl__emit(BYTES(record)) { pl__write_line(TAKE(record)); }
void pl__emit_keyed(BYTES(key), BYTES(record)) { pl__write_line(TAKE(record)); }
void pl__emit_to(BYTES(tag), BYTES(record)) {
    pl__write_line(pl_format("%.*s: %.*s", PL_SHOW(TAKE(tag)), PL_SHOW(TAKE(record))));
}
void pl__collect(BYTES(record), bool has_time, int64_t time) { pl__write_line(TAKE(record)); }
void pl__log(BYTES(message)) { pl__write_line(pl_format("log %.*s", PL_SHOW(TAKE(message)))); }
void pl__report_panic(BYTES(message)) { (void)fprintf(stderr, "%.*s\n", PL_SHOW(TAKE(message))); }

void pl__emit_watermark(int64_t time) {
    if (time > pl__fake.watermark) {
        pl__fake.watermark = time;
        pl__write_line(pl_format("watermark %lld", (long long)time));
    }
}
