#include <plimsoll.h>

static pl_error on_record(pl_record reading, pl_time start, pl_time end, pl_action *action) {
    int64_t celsius;
    if (!pl_json_int(pl_json_get(reading.data, "celsius"), &celsius)) {
        return pl_fail("`celsius` must be a whole number");
    }
    pl_register_timer(PL_EVENT_TIME, end - 1);
    *action = celsius > 40 ? PL_FIRE : PL_CONTINUE;
    return PL_OK;
}

static pl_error on_timer(pl_timer timer, pl_time start, pl_time end, pl_action *action) {
    *action = timer.time == end - 1 ? PL_FIRE : PL_CONTINUE;
    return PL_OK;
}

const pl_trigger plimsoll_trigger = {.on_record = on_record, .on_timer = on_timer};
