// Fits a SQL call's arguments to a function's parameters.

#include <string.h>

#include "internal.h"

enum { MOST_SHOWN = 60 };

// What the letter asks for, if the value is not that.
static const char *unmet(char letter, pl_bytes value) {
    bool flag;
    int64_t whole;
    double number;
    switch (letter) {
    case 'b':
        return pl_json_bool(value, &flag) ? NULL : "a boolean";
    case 'i':
        return pl_json_int(value, &whole) ? NULL : "a 64-bit integer";
    case 'd':
        return pl_json_double(value, &number) ? NULL : "a number";
    case 's':
        return *value.data == '"' ? NULL : "a string";
    case 't':
        return pl_json_time(value, &whole) ? NULL : "a time";
    case 'a':
        return *value.data == '[' ? NULL : "an array";
    case 'o':
        return *value.data == '{' ? NULL : "an object";
    default:
        return NULL;
    }
}

static pl_error check(const char *parameters, const pl_bytes *arguments, size_t count) {
    size_t wanted = strlen(parameters);
    if (strspn(parameters, "bidstao?") != wanted) {
        return "`parameters` may have only the letters in `bidstao?`";
    }
    if (count != wanted) {
        const char *plural = wanted == 1 ? "" : "s";
        return pl_format("it takes %zu argument%s, but was given %zu", wanted, plural, count).data;
    }
    for (size_t at = 0; at < count; at++) {
        pl_bytes value = arguments[at];
        const char *type = value.data ? unmet(parameters[at], value) : NULL;
        if (type) {
            value.size = value.size < MOST_SHOWN ? value.size : MOST_SHOWN;
            pl_bytes cause = pl_format("argument %zu: expected %s, but found %.*s", at + 1, type,
                                       PL_SHOW(value));
            return cause.data;
        }
    }
    return PL_OK;
}

pl_error pl__call_scalar(const pl_scalar *scalar, pl_bytes array, pl_bytes *result) {
    size_t count = 0;
    for (pl_bytes rest = array, item; pl_json_next(&rest, &item);) {
        count++;
    }
    pl_bytes *arguments = pl_alloc(count * sizeof *arguments);
    for (size_t at = 0; at < count; at++) {
        pl_json_next(&array, &arguments[at]);
    }
    pl_error error = scalar->parameters ? check(scalar->parameters, arguments, count) : PL_OK;
    return error ? error : scalar->evaluate(arguments, count, result);
}
