#include <assert.h>
#include <plimsoll_test.h>
#include <string.h>

int main(void) {
    pl_time timer;
    assert(pl_test_open("process", NULL, "{\"after_seconds\":60}") == PL_OK);
    assert(pl_test_feed("\"a\"", 0, "{}") == PL_OK);
    assert(pl_test_timers("\"a\"", PL_EVENT_TIME, &timer, 1) == 1 && timer == 60000);
    assert(pl_test_advance_watermark(60000) == PL_OK);
    assert(
        !strcmp(pl_test_output(), "{\"sensor\":\"a\",\"silent_at\":\"1970-01-01T00:01:00Z\"}\n"));
}
