// The timestamp is `ts`. The punctuated watermark is `wm`, and the periodic one is the highest
// timestamp less `config.lag`.

#include <plimsoll.h>

typedef struct {
    int64_t ts, wm;
} times;

static const pl_field fields[] = {PL_FIELD(times, ts, PL_INT), PL_FIELD(times, wm, PL_INT), {0}};

static int64_t lag;

static pl_error read_config(pl_bytes config) {
    pl_bytes given = pl_json_get(config, "lag");
    return !given.data || pl_json_int(given, &lag) ? PL_OK : pl_fail("`lag` is not a whole number");
}

static pl_error timestamp(pl_bytes record, pl_time previous, pl_time *found) {
    times read = {.ts = PL_NO_TIME};
    pl_error error = pl_read(record, fields, &read);
    *found = read.ts;
    return error || read.ts != PL_NO_TIME ? error : pl_fail("the record has no `ts`");
}

static pl_error watermark_after(pl_bytes record, pl_time time, pl_time *found) {
    times read = {.wm = PL_NO_TIME};
    pl_error error = pl_read(record, fields, &read);
    *found = read.wm;
    return error;
}

static pl_error watermark(pl_time highest, pl_time *found) {
    if (highest != PL_NO_TIME && __builtin_sub_overflow(highest, lag, found)) {
        *found = lag > 0 ? PL_NO_TIME : PL_END_OF_TIME;
    }
    return PL_OK;
}

const pl_extractor plimsoll_extractor = {
    .open = read_config,
    .timestamp = timestamp,
    .watermark_after = watermark_after,
    .watermark = watermark,
    .fields = fields,
};
