#include <plimsoll.h>

static double hot_above;

static pl_error read_config(pl_bytes config) {
    if (!pl_json_double(pl_json_get(config, "hot_above"), &hot_above)) {
        return pl_fail("`hot_above` must be a number");
    }
    return PL_OK;
}

static pl_error feel(const pl_bytes *arguments, size_t count, pl_bytes *result) {
    double celsius;
    // For NULL, the result stays NULL.
    if (pl_json_double(arguments[0], &celsius)) {
        *result = pl_json_quote(celsius > hot_above ? PL_TEXT("hot") : PL_TEXT("mild"));
    }
    return PL_OK;
}

const pl_scalar plimsoll_scalar = {.open = read_config, .parameters = "d", .evaluate = feel};
