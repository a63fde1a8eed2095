// Fills a struct from a record: from the columns that the host has decoded, or else from its JSON.

#include <string.h>

#include "internal.h"

// The tags of a field's values, as wit/batch/batch.wit numbers them.
enum { MISSING, IS_NULL, IS_FALSE, IS_TRUE, INTEGER, FLOAT, TEXT, JSON };

const pl_field *pl__fields_of(const void *opened) {
    // The host takes twice as many, for both sides together.
    enum { MOST_FIELDS = 32 };
    const pl_field *fields = NULL;
#define IF_OPENED(table) fields = opened == pl__tables.table ? pl__tables.table->fields : fields
    IF_OPENED(extractor);
    IF_OPENED(map);
    IF_OPENED(process);
    IF_OPENED(aggregate);
    IF_OPENED(window);
    for (size_t count = 0; fields && count <= MOST_FIELDS; count++) {
        if (!fields[count].name) {
            return count ? fields : NULL;
        }
    }
    return NULL;
}

static bool convert(pl_bytes value, pl_type type, void *into) {
    switch (type) {
    case PL_INT:
        return pl_json_int(value, into);
    case PL_DOUBLE:
        return pl_json_double(value, into);
    case PL_BOOL:
        return pl_json_bool(value, into);
    case PL_TIME:
        return pl_json_time(value, into);
    case PL_STRING:
        return pl_json_text(value, into);
    default:
        *(pl_bytes *)into = value;
        return true;
    }
}

static inline bool read_row(const pl__decoded *decoded, size_t row, char *record) {
    for (size_t at = 0; at < decoded->count; at++) {
        const pl__field_column *column = &decoded->columns[at];
        int64_t tag = pl__at(column->tags, row), value = pl__at(column->values, row);
        pl_type type = column->field->type;
        void *into = record + column->field->offset;
        if (tag <= IS_NULL) {
            continue;
        }
        if ((tag == INTEGER && type == PL_INT) || (tag == FLOAT && type == PL_DOUBLE)) {
            memcpy(into, &value, sizeof value);
        } else if (tag == INTEGER && type == PL_DOUBLE) {
            *(double *)into = (double)value;
        } else if (tag <= IS_TRUE && type == PL_BOOL) {
            *(bool *)into = tag == IS_TRUE;
        } else if (tag == TEXT && type == PL_STRING) {
            *(pl_bytes *)into = pl__referred(decoded->text, value);
        } else if (tag != JSON || !convert(pl__referred(decoded->text, value), type, into)) {
            return false;
        }
    }
    return true;
}

// The row of the current event that is this very record, or `end`. Their records lie in order.
static inline size_t row_of(const pl__decoded *decoded, pl_bytes record) {
    size_t low = decoded->first, high = decoded->end - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (pl__referred(decoded->text, pl__at(decoded->records, middle)).data < record.data) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    pl_bytes own = pl__referred(decoded->text, pl__at(decoded->records, low));
    return own.data == record.data && own.size == record.size ? low : decoded->end;
}

__attribute__((noinline)) static pl_error parse(pl_bytes record, const pl_field *fields,
                                                char *into) {
    static const char *const wanted[] = {"a whole number", "a number", "true or false", "a time",
                                         "a string"};
    size_t start = 0;
    while (start < record.size && (unsigned char)record.data[start] <= ' ') {
        start++;
    }
    if (start == record.size || record.data[start] != '{') {
        return "the record is not a JSON object";
    }
    for (const pl_field *field = fields; field->name; field++) {
        pl_bytes value = pl_json_get(record, field->name);
        if (value.data && !convert(value, field->type, into + field->offset)) {
            return pl_format("`%s` is not %s", field->name, wanted[field->type]).data;
        }
    }
    return PL_OK;
}

pl_error pl_read(pl_bytes record, const pl_field *fields, void *into) {
    const pl__decoded *decoded = pl__batched ? &pl__batched->decoded : NULL;
    if (decoded && decoded->fields == fields) {
        size_t row = row_of(decoded, record);
        if (row < decoded->end && read_row(decoded, row, into)) {
            return PL_OK;
        }
    }
    return parse(record, fields, into);
}
