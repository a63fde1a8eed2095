// The exports of wit/guest/exports.wit and wit/batch, as the canonical ABI lays them out.

#include <string.h>

#include "internal.h"

#define GUEST(interface, name) EXPORT("plimsoll:guest/" interface "@1.0.0#" name)
#define BYTES(name) const char *name, size_t name##_size
#define TAKE(name) ((pl_bytes){name, name##_size})

// How every table starts.
typedef struct {
    PL_EVERY_KIND;
} any_kind;

// A `result<T, string>`, for a T that is aligned to four bytes and for one aligned to eight.
typedef struct {
    bool is_error;
    pl_bytes bytes;
    bool has_wait;
    uint32_t wait_ms;
} narrow_result;

typedef struct {
    bool is_error;
    union {
        pl_bytes error;
        int64_t numbers[2];
    };
} wide_result;

static const void *opened;
static uint32_t opened_version;

static narrow_result *answer(pl_error error, pl_bytes bytes) {
    static narrow_result result;
    result.is_error = error != PL_OK;
    result.bytes = error ? pl__valid_text(pl__text(error)) : bytes;
    pl__end_call();
    return &result;
}

static wide_result *answer_numbers(pl_error error, int64_t first, int64_t second) {
    static wide_result result;
    result = (wide_result){.is_error = error != PL_OK, .numbers = {first, second}};
    if (error) {
        result.error = pl__valid_text(pl__text(error));
    }
    pl__end_call();
    return &result;
}

static wide_result *answer_watermark(pl_error error, pl_time watermark) {
    return answer_numbers(error, watermark != PL_NO_TIME, watermark);
}

static pl_bytes *answer_list(const void *items, size_t count) {
    return &answer(PL_OK, (pl_bytes){items, count})->bytes;
}

static const void *table_of(pl_bytes kind) {
    const struct {
        const char *kind;
        const void *table;
    } tables[] = {
        {"extractor", &plimsoll_extractor},    {"mapper", &plimsoll_map},
        {"process", &plimsoll_process},        {"aggregate", &plimsoll_aggregate},
        {"window-function", &plimsoll_window}, {"source", &plimsoll_source},
        {"scalar", &plimsoll_scalar},
    };
    for (size_t at = 0; at < sizeof tables / sizeof *tables; at++) {
        if (strlen(tables[at].kind) == kind.size &&
            !memcmp(tables[at].kind, kind.data, kind.size)) {
            return tables[at].table;
        }
    }
    __builtin_trap();
}

static any_kind start_of(pl_bytes kind) {
    any_kind start;
    memcpy(&start, table_of(kind), sizeof start);
    return start;
}

GUEST("manifest", "implemented") pl_bytes *pl__implemented(void) {
#define HAS(table, field) (&(table) && (table).field)
    const struct {
        const char *name;
        bool is_written;
    } interfaces[] = {
        {"lifecycle", true},
        {"stateful", true},
        {"extractor", HAS(plimsoll_extractor, timestamp)},
        {"observer", HAS(plimsoll_extractor, observe)},
        {"punctuated", HAS(plimsoll_extractor, watermark_after)},
        {"periodic", HAS(plimsoll_extractor, watermark)},
        {"mapper", HAS(plimsoll_map, map)},
        {"process", HAS(plimsoll_process, on_record)},
        {"timer-handler", HAS(plimsoll_process, on_timer)},
        {"two-input", HAS(plimsoll_process, two_inputs)},
        {"aggregate", HAS(plimsoll_aggregate, add) && plimsoll_aggregate.result},
        {"merger", HAS(plimsoll_aggregate, merge)},
        {"window-function", HAS(plimsoll_window, apply)},
        {"source", HAS(plimsoll_source, poll)},
        {"scalar", HAS(plimsoll_scalar, evaluate)},
    };
    size_t known = sizeof interfaces / sizeof *interfaces, count = 0;
    pl_bytes *names = pl_alloc(known * sizeof *names);
    for (size_t at = 0; at < known; at++) {
        if (interfaces[at].is_written) {
            names[count++] = pl__text(interfaces[at].name);
        }
    }
    return answer_list(names, count);
}

GUEST("lifecycle", "open") narrow_result *pl__open(BYTES(kind), BYTES(config)) {
    any_kind start = start_of(TAKE(kind));
    opened = table_of(TAKE(kind));
    opened_version = start.state_version;
    pl_error error = start.open ? start.open(TAKE(config)) : PL_OK;
    pl__keep_memory();
    return answer(error, PL_NONE);
}

GUEST("stateful", "state-version") uint32_t pl__state_version(BYTES(kind)) {
    pl__end_call();
    return start_of(TAKE(kind)).state_version;
}

GUEST("stateful", "readable-versions") pl_bytes *pl__readable_versions(BYTES(kind)) {
    any_kind start = start_of(TAKE(kind));
    return answer_list(start.readable_versions, start.readable_count);
}

GUEST("extractor", "extract-timestamp")
wide_result *pl__extract(BYTES(record), bool has_previous, pl_time previous) {
    pl_time time = PL_NO_TIME;
    previous = has_previous ? previous : PL_NO_TIME;
    pl_error error = plimsoll_extractor.timestamp(TAKE(record), previous, &time);
    if (!error && time == PL_NO_TIME) {
        error = "`timestamp` returned PL_OK, but gave no time";
    }
    return answer_numbers(error, time, 0);
}

GUEST("observer", "observe") narrow_result *pl__observe(BYTES(record), pl_time time) {
    return answer(plimsoll_extractor.observe(TAKE(record), time), PL_NONE);
}

GUEST("punctuated", "check-and-get-next-watermark")
wide_result *pl__punctuated(BYTES(record), pl_time time) {
    pl_time watermark = PL_NO_TIME;
    pl_error error = plimsoll_extractor.watermark_after(TAKE(record), time, &watermark);
    return answer_watermark(error, watermark);
}

GUEST("periodic", "get-current-watermark")
wide_result *pl__periodic(bool has_highest, pl_time highest, pl_time now) {
    (void)now;
    pl_time watermark = PL_NO_TIME;
    pl_error error = plimsoll_extractor.watermark(has_highest ? highest : PL_NO_TIME, &watermark);
    return answer_watermark(error, watermark);
}

GUEST("mapper", "apply") narrow_result *pl__map(BYTES(record)) {
    return answer(plimsoll_map.map(TAKE(record)), PL_NONE);
}

GUEST("process", "on-record") narrow_result *pl__on_record(BYTES(record), pl_side side) {
    return answer(plimsoll_process.on_record(TAKE(record), side), PL_NONE);
}

GUEST("timer-handler", "on-timer")
narrow_result *pl__on_timer(pl_time time, pl_domain domain, bool input_ended) {
    return answer(plimsoll_process.on_timer((pl_timer){time, domain, input_ended}), PL_NONE);
}

GUEST("aggregate", "add")
narrow_result *pl__add(bool is_some, BYTES(saved), uint32_t version, BYTES(record), pl_time time) {
    pl_saved accumulator = {is_some ? TAKE(saved) : PL_NONE, version};
    pl_bytes added = accumulator.data;
    pl_error error = plimsoll_aggregate.add(accumulator, (pl_record){time, TAKE(record)}, &added);
    return answer(error, added);
}

GUEST("aggregate", "get-result")
narrow_result *pl__result(BYTES(saved), uint32_t version, pl_time start, pl_time end,
                          pl_timing timing) {
    pl_bytes result = PL_TEXT("{}");
    pl_window window = {start, end, timing};
    pl_error error = plimsoll_aggregate.result((pl_saved){TAKE(saved), version}, window, &result);
    return answer(error, result);
}

GUEST("merger", "merge")
narrow_result *pl__merge(BYTES(earlier), uint32_t earlier_version, BYTES(later),
                         uint32_t later_version) {
    pl_saved first = {TAKE(earlier), earlier_version}, second = {TAKE(later), later_version};
    pl_bytes merged = first.data;
    pl_error error = plimsoll_aggregate.merge(first, second, &merged);
    return answer(error, merged);
}

GUEST("window-function", "apply")
narrow_result *pl__apply(const pl_record *records, size_t count, pl_time start, pl_time end,
                         pl_timing timing) {
    return answer(plimsoll_window.apply(records, count, (pl_window){start, end, timing}), PL_NONE);
}

GUEST("source", "poll")
narrow_result *pl__poll(uint32_t partition, uint32_t partitions, bool is_some, BYTES(saved),
                        uint32_t version) {
    pl_saved position = {is_some ? TAKE(saved) : PL_NONE, version};
    pl_polled polled = {.position = position.data};
    pl_error error = plimsoll_source.poll(partition, partitions, position, &polled);
    narrow_result *result = answer(error, polled.position);
    result->has_wait = !polled.ended;
    result->wait_ms = polled.wait_ms;
    return result;
}

GUEST("scalar", "evaluate") narrow_result *pl__evaluate(BYTES(arguments)) {
    pl_bytes result = PL_NONE;
    pl_error error = pl__call_scalar(&plimsoll_scalar, TAKE(arguments), &result);
    return answer(error, result.data ? result : PL_TEXT("null"));
}

EXPORT("plimsoll:batch/batch@0.1.0#forecast") pl_bytes *pl__export_forecast(BYTES(request)) {
    pl_bytes log = pl__forecast(TAKE(request), opened, opened_version);
    return answer_list(log.data, log.size);
}
