// What a function can ask of its surroundings: the imports, or in a batch the request and the log.

#include <string.h>

#include "imports.h"
#include "internal.h"

static pl_bytes ask_bytes(void (*ask)(optional_bytes *)) {
    optional_bytes answer;
    ask(&answer);
    return answer.is_some ? answer.bytes : PL_NONE;
}

static int64_t ask_number(void (*ask)(optional_number *)) {
    optional_number answer;
    ask(&answer);
    return answer.is_some ? answer.number : PL_NO_TIME;
}

// In each of these two cases the function runs on, and the host then calls for the record alone.

static const pl__event *keyed_event(void) {
    pl__batched->needs_host |= pl__batched->is_extractor;
    return pl__batched;
}

static pl__event *stateful_event(void) {
    pl__batched->needs_host |= !pl__batched->has_state;
    return pl__batched;
}

pl_bytes pl_key(void) {
    pl_bytes key = pl__batched ? keyed_event()->scope->key : ask_bytes(pl__key);
    return key.size ? key : PL_TEXT("null");
}

pl_time pl_timestamp(void) { return pl__batched ? pl__batched->timestamp : ask_number(pl__time); }

pl_time pl_watermark(void) {
    return pl__batched ? keyed_event()->watermark : ask_number(pl__watermark);
}

pl_time pl_now(void) {
    if (!pl__batched) {
        return pl__now();
    }
    pl__write_byte(LOG_READ_CLOCK);
    return pl__batched->clock;
}

bool pl_get_origin(pl_origin *origin) {
    if (pl__batched) {
        // The function runs on with a stand-in, and what it does is then ignored.
        pl__batched->needs_host = true;
        *origin = (pl_origin){.source = PL_TEXT(""), .partition = PL_TEXT("")};
        return true;
    }
    entry_list headers;
    pl__headers(&headers);
    uint64_t offset = (uint64_t)ask_number(pl__offset);
    *origin = (pl_origin){ask_bytes(pl__source), ask_bytes(pl__partition), offset, headers.items,
                          headers.count};
    return origin->source.data != NULL;
}

static int compare(pl_bytes a, pl_bytes b) {
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

// The link to the first entry at or after `name`, and whether that is `name` itself.
static pl__stored **seek(pl_bytes name, bool *is_found) {
    pl__stored **link = &stateful_event()->scope->state;
    int order = 1;
    while (*link && (order = compare((*link)->entry.name, name)) < 0) {
        link = &(*link)->next;
    }
    *is_found = *link && order == 0;
    return link;
}

pl_bytes pl_state_get(pl_bytes name) {
    if (pl__batched) {
        bool is_found;
        pl__stored **link = seek(name, &is_found);
        return is_found ? (*link)->entry.value : PL_NONE;
    }
    optional_bytes answer;
    pl__get(PASS(name), &answer);
    return answer.is_some ? answer.bytes : PL_NONE;
}

void pl_state_put(pl_bytes name, pl_bytes value) {
    if (!pl__batched) {
        pl__put(PASS(name), PASS(value));
        return;
    }
    bool is_found;
    pl__stored **link = seek(name, &is_found);
    if (!is_found) {
        pl__stored *added = pl_alloc(sizeof *added);
        *added = (pl__stored){.entry.name = pl__copy(name), .next = *link};
        *link = added;
    }
    (*link)->entry.value = pl__copy(value);
    pl__write_byte(LOG_PUT);
    pl__write_bytes(name);
    pl__write_bytes(value);
}

void pl_state_delete(pl_bytes name) {
    if (!pl__batched) {
        pl__delete(PASS(name));
        return;
    }
    bool is_found;
    pl__stored **link = seek(name, &is_found);
    if (is_found) {
        *link = (*link)->next;
    }
    pl__write_byte(LOG_DELETE);
    pl__write_bytes(name);
}

void pl_state_clear(void) {
    if (!pl__batched) {
        pl__clear();
        return;
    }
    stateful_event()->scope->state = NULL;
    pl__write_byte(LOG_CLEAR);
}

uint32_t pl_state_version(void) {
    return pl__batched ? stateful_event()->state_version : pl__version();
}

// The first name that there can be after `name`.
static pl_bytes successor(pl_bytes name) {
    if (!name.data) {
        return PL_TEXT("");
    }
    char *next = memcpy(pl_alloc(name.size + 1), name.data, name.size);
    next[name.size] = 0;
    return (pl_bytes){next, name.size + 1};
}

static bool take_first(entry_list found, pl_entry *entry) {
    if (found.count) {
        *entry = found.items[0];
    }
    return found.count > 0;
}

bool pl_state_after(pl_bytes name, pl_entry *entry) {
    pl_bytes start = successor(name);
    entry_list found;
    if (pl__batched) {
        bool is_start;
        const pl__stored *first = *seek(start, &is_start);
        found = first ? (entry_list){&first->entry, 1} : (entry_list){NULL, 0};
    } else {
        pl__scan(PASS(start), false, NULL, 0, 1, &found);
    }
    return take_first(found, entry);
}

// Broadcast state does not change within a batch, so a batch asks the host too.

pl_bytes pl_broadcast_get(pl_bytes name) {
    optional_bytes answer;
    pl__broadcast_get(PASS(name), &answer);
    return answer.is_some ? answer.bytes : PL_NONE;
}

void pl_broadcast_put(pl_bytes name, pl_bytes value) { pl__broadcast_put(PASS(name), PASS(value)); }

void pl_broadcast_delete(pl_bytes name) { pl__broadcast_delete(PASS(name)); }

bool pl_broadcast_after(pl_bytes name, pl_entry *entry) {
    pl_bytes start = successor(name);
    entry_list found;
    pl__broadcast_scan(PASS(start), false, NULL, 0, 1, &found);
    return take_first(found, entry);
}

static void write_timer(pl__code code, pl_domain domain, pl_time time) {
    pl__write_byte(code);
    pl__write_byte(domain);
    pl__write_time(time);
}

void pl_register_timer(pl_domain domain, pl_time time) {
    pl__batched ? write_timer(LOG_REGISTER_TIMER, domain, time) : pl__register_timer(domain, time);
}

void pl_delete_timer(pl_domain domain, pl_time time) {
    pl__batched ? write_timer(LOG_DELETE_TIMER, domain, time) : pl__delete_timer(domain, time);
}

static void write_labelled(pl__code code, pl_bytes label, pl_bytes bytes) {
    pl__write_byte(code);
    if (label.data) {
        pl__write_bytes(label);
    }
    pl__write_bytes(bytes);
}

void pl_emit(pl_bytes record) {
    pl__batched ? write_labelled(LOG_EMIT, PL_NONE, record) : pl__emit(PASS(record));
}

void pl_emit_keyed(pl_bytes key, pl_bytes record) {
    key = key.data ? key : PL_TEXT("null");
    pl__batched ? write_labelled(LOG_EMIT_KEYED, key, record)
                : pl__emit_keyed(PASS(key), PASS(record));
}

void pl_emit_to(const char *tag, pl_bytes record) {
    pl_bytes label = pl__text(tag);
    pl__batched ? write_labelled(LOG_EMIT_TO, label, record)
                : pl__emit_to(PASS(label), PASS(record));
}

void pl_collect(pl_bytes record, pl_time timestamp) {
    if (!pl__batched) {
        pl__collect(PASS(record), timestamp != PL_NO_TIME, timestamp);
        return;
    }
    pl__write_byte(LOG_COLLECT);
    pl__write_byte(timestamp != PL_NO_TIME);
    pl__write_time(timestamp);
    pl__write_bytes(record);
}

void pl_emit_watermark(pl_time watermark) {
    if (!pl__batched) {
        pl__emit_watermark(watermark);
        return;
    }
    // Only a source may, and a plain call says so.
    pl__batched->needs_host |= !pl__batched->is_source;
    pl__write_byte(LOG_WATERMARK);
    pl__write_time(watermark);
}

void pl_log_text(pl_bytes message) {
    message = pl__valid_text(message);
    pl__batched ? write_labelled(LOG_MESSAGE, PL_NONE, message) : pl__log(PASS(message));
}

// `kind` is the metric's number in a batch's log.
static void report(uint8_t kind, void (*import)(BYTES(name), double), const char *name,
                   double value) {
    pl_bytes text = pl__valid_text(pl__text(name));
    if (!pl__batched) {
        import(PASS(text), value);
        return;
    }
    pl_time bits;
    memcpy(&bits, &value, sizeof bits);
    pl__write_byte(LOG_METRIC);
    pl__write_byte(kind);
    pl__write_bytes(text);
    pl__write_time(bits);
}

void pl_count(const char *name, double amount) { report(0, pl__count, name, amount); }

void pl_gauge(const char *name, double value) { report(1, pl__set, name, value); }

void pl_histogram(const char *name, double value) { report(2, pl__observe_value, name, value); }

// The build makes `assert` call this. With the C library's own, the trap would carry no message.
_Noreturn void pl__assert_fail(const char *test, const char *file, int line, const char *function) {
    pl_bytes text = pl_format("assertion `%s` failed in %s (at %s:%d)", test, function, file, line);
    text = pl__valid_text(text);
    pl__report_panic(PASS(text));
    __builtin_trap();
}
