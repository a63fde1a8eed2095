// Counts each key's records, sets and deletes the timers that they list, and reports every event.

#include <plimsoll.h>
#include <string.h>

#define COUNT PL_TEXT("count")
// How many more event-time timers to set, each from the one before.
#define CHAIN PL_TEXT("chain")
enum { CHAIN_STEP = 10 };

typedef struct {
    int64_t chain;
    pl_bytes del, set, pdel, pset;
    bool side, clear;
} script;

static const pl_field fields[] = {
    PL_FIELD(script, chain, PL_INT),  PL_FIELD(script, del, PL_JSON),
    PL_FIELD(script, set, PL_JSON),   PL_FIELD(script, pdel, PL_JSON),
    PL_FIELD(script, pset, PL_JSON),  PL_FIELD(script, side, PL_BOOL),
    PL_FIELD(script, clear, PL_BOOL), {0},
};

static int64_t load(pl_bytes name) {
    int64_t number = 0;
    pl_bytes stored = pl_state_get(name);
    if (stored.size == sizeof number) {
        memcpy(&number, stored.data, sizeof number);
    }
    return number;
}

static void store(pl_bytes name, int64_t number) {
    pl_state_put(name, (pl_bytes){(const char *)&number, sizeof number});
}

static const char *shown(pl_time time) {
    return time == PL_NO_TIME ? "null" : pl_format("%lld", (long long)time).data;
}

static void report(const char *on, pl_time time) {
    pl_bytes key = pl_key();
    pl_emit(pl_format("{\"on\":\"%s\",\"key\":%.*s,\"ts\":%s,\"watermark\":%s,\"count\":%lld}", on,
                      PL_SHOW(key), shown(time), shown(pl_watermark()), (long long)load(COUNT)));
}

static void for_each(pl_bytes times, void (*change)(pl_domain, pl_time), pl_domain domain) {
    pl_time time;
    for (pl_bytes item; pl_json_next(&times, &item) && pl_json_int(item, &time);) {
        change(domain, time);
    }
}

static pl_error on_record(pl_bytes record, pl_side side) {
    script read = {.chain = INT64_MIN};
    pl_error error = pl_read(record, fields, &read);
    if (error) {
        return error;
    }
    store(COUNT, load(COUNT) + 1);
    if (read.chain != INT64_MIN) {
        store(CHAIN, read.chain);
    }
    for_each(read.del, pl_delete_timer, PL_EVENT_TIME);
    for_each(read.set, pl_register_timer, PL_EVENT_TIME);
    for_each(read.pdel, pl_delete_timer, PL_PROCESSING_TIME);
    for_each(read.pset, pl_register_timer, PL_PROCESSING_TIME);
    report("record", pl_timestamp());
    if (read.side) {
        pl_emit_to("side", record);
    }
    if (read.clear) {
        pl_state_clear();
    }
    return PL_OK;
}

static pl_error on_timer(pl_timer timer) {
    report(timer.domain == PL_EVENT_TIME ? "timer" : "ptimer", timer.time);
    if (timer.domain == PL_EVENT_TIME && load(CHAIN) > 0) {
        store(CHAIN, load(CHAIN) - 1);
        pl_register_timer(PL_EVENT_TIME, timer.time + CHAIN_STEP);
    }
    return PL_OK;
}

const pl_process plimsoll_process = {
    .on_record = on_record, .on_timer = on_timer, .fields = fields};
