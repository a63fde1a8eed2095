// tests/languages/batches.rs says what these functions do.

#include <plimsoll.h>
#include <string.h>

typedef struct {
    int64_t whole;
    double part, single;
    pl_bytes word, items;
    bool flag;
} record;

static const pl_field fields[] = {
    PL_FIELD(record, whole, PL_INT),
    PL_FIELD(record, part, PL_DOUBLE),
    PL_FIELD(record, single, PL_DOUBLE),
    PL_FIELD(record, word, PL_STRING),
    PL_FIELD(record, items, PL_JSON),
    PL_FIELD(record, flag, PL_BOOL),
    {0},
};

static pl_error map(pl_bytes bytes) {
    record read = {.whole = INT64_MIN, .word = PL_TEXT("")};
    pl_error error = pl_read(bytes, fields, &read);
    if (error || (read.word.size == 3 && !memcmp(read.word.data, "raw", 3))) {
        pl_emit(bytes);
        return error;
    }
    int64_t total = 0, number;
    for (pl_bytes item; pl_json_next(&read.items, &item) && pl_json_int(item, &number);) {
        total += number;
    }
    const char *whole =
        read.whole == INT64_MIN ? "null" : pl_format("%lld", (long long)read.whole).data;
    pl_bytes word = pl_json_quote(read.word);
    pl_emit(pl_format("[%s,%lld,%.*s,%s,%lld]", whole,
                      (long long)((read.part + read.single) * 1000), PL_SHOW(word),
                      read.flag ? "true" : "false", (long long)total));
    return PL_OK;
}

static pl_error poll(uint32_t partition, uint32_t partitions, pl_saved position,
                     pl_polled *polled) {
    int64_t polls = 0;
    pl_json_int(position.data, &polls);
    for (long long number = polls * 10; number < (polls + 1) * 10; number++) {
        pl_collect(pl_format("%lld", number), number % 2 ? PL_NO_TIME : number);
    }
    pl_emit_watermark(polls);
    *polled =
        (pl_polled){.position = pl_format("%lld", (long long)polls + 1), .ended = polls == 99};
    return PL_OK;
}

static pl_error evaluate(const pl_bytes *arguments, size_t count, pl_bytes *result) {
    int64_t size = 0;
    pl_json_int(arguments[0], &size);
    char *text = memset(pl_alloc((size_t)size + 2), 'x', (size_t)size + 2);
    text[0] = text[size + 1] = '"';
    *result = (pl_bytes){text, (size_t)size + 2};
    if (size) {
        pl_log("made %lld.", (long long)size);
    }
    return PL_OK;
}

const pl_scalar plimsoll_scalar = {.parameters = "i", .evaluate = evaluate};
const pl_map plimsoll_map = {.map = map, .fields = fields};
const pl_source plimsoll_source = {.poll = poll};
