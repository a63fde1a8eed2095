// Reads single JSON values, and writes strings and numbers.

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "internal.h"

static inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

bool pl_json_int(pl_bytes value, int64_t *result) {
    enum { MOST_DIGITS = 19 };
    bool is_negative = value.size > 0 && value.data[0] == '-';
    size_t digits = value.size - is_negative;
    if (digits == 0 || digits > MOST_DIGITS) {
        return false;
    }
    uint64_t size = 0;
    for (size_t at = is_negative; at < value.size; at++) {
        if (!is_digit(value.data[at])) {
            return false;
        }
        size = size * 10 + (uint64_t)(value.data[at] - '0');
    }
    if (size > (uint64_t)INT64_MAX + is_negative) {
        return false;
    }
    *result = (int64_t)(is_negative ? 0 - size : size);
    return true;
}

bool pl_json_double(pl_bytes value, double *result) {
    if (!value.size) {
        return false;
    }
    char *text = memcpy(pl_alloc(value.size + 1), value.data, value.size), *after;
    text[value.size] = 0;
    double number = strtod(text, &after);
    if (*after || strspn(text, "0123456789+-.eE") != value.size || !isfinite(number)) {
        return false;
    }
    *result = number;
    return true;
}

bool pl_json_bool(pl_bytes value, bool *result) {
    bool is_true = value.size == 4 && !memcmp(value.data, "true", 4);
    if (!is_true && (value.size != 5 || memcmp(value.data, "false", 5) != 0)) {
        return false;
    }
    *result = is_true;
    return true;
}

// Takes `count` digits and then one of `followers`, if any. Gives -1 and stays put otherwise.
static int take(pl_bytes *text, size_t count, const char *followers) {
    size_t size = count + (followers != NULL);
    int number = 0;
    if (text->size < size ||
        (followers && (!text->data[count] || !strchr(followers, text->data[count])))) {
        return -1;
    }
    for (size_t at = 0; at < count; at++) {
        if (!is_digit(text->data[at])) {
            return -1;
        }
        number = number * 10 + text->data[at] - '0';
    }
    *text = (pl_bytes){text->data + size, text->size - size};
    return number;
}

// Counts from March, so that a leap day is the last of its year, and from 400 years before year 0.
static int64_t day_number(int year, int month, int day) {
    int64_t years = year + 400 - (month <= 2), months = (month + 9) % 12;
    return years * 365 + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day;
}

static bool take_date(pl_bytes *text, int64_t *days) {
    int year = take(text, 4, "-"), month = take(text, 2, "-"), day = take(text, 2, "Tt ");
    if (year < 0 || month < 1 || month > 12 || day < 1) {
        return false;
    }
    *days = day_number(year, month, day) - day_number(1970, 1, 1);
    return day_number(year, month, day) < day_number(year + month / 12, month % 12 + 1, 1);
}

// Takes `Z` or `+hh:mm`, and the closing quote.
static bool take_offset(pl_bytes *text, int64_t *minutes) {
    if (take(text, 0, "Zz") == 0) {
        *minutes = 0;
        return text->size == 1;
    }
    int64_t sign = take(text, 0, "+") == 0 ? 1 : take(text, 0, "-") == 0 ? -1 : 0;
    int hour = take(text, 2, ":"), minute = take(text, 2, NULL);
    *minutes = sign * (hour * 60 + minute);
    return sign && hour >= 0 && hour < 24 && minute >= 0 && minute < 60 && text->size == 1;
}

bool pl_json_time(pl_bytes value, pl_time *result) {
    if (take(&value, 0, "\"") < 0) {
        return pl_json_int(value, result);
    }
    int64_t days, offset, millis = 0;
    if (!take_date(&value, &days)) {
        return false;
    }
    int64_t hour = take(&value, 2, ":"), minute = take(&value, 2, ":"),
            second = take(&value, 2, NULL);
    if (take(&value, 0, ".") == 0) {
        for (int64_t worth = 100, digit; (digit = take(&value, 1, NULL)) >= 0; worth /= 10) {
            millis += digit * worth;
        }
    }
    if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 60 ||
        !take_offset(&value, &offset)) {
        return false;
    }
    *result = (((days * 24 + hour) * 60 + minute - offset) * 60 + second) * 1000 + millis;
    return true;
}

// The number in a `\uXXXX` at `at`, or -1.
static long escaped_unit(const char *at, const char *end) {
    char digits[5] = {0};
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') {
        return -1;
    }
    memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static char *write_character(char *out, long code) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more--) {
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    return out;
}

bool pl_json_text(pl_bytes value, pl_bytes *result) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (value.size < 2 || value.data[0] != '"') {
        return false;
    }
    char *text = pl_alloc(value.size), *out = text;
    for (const char *at = value.data + 1, *end = value.data + value.size - 1; at < end;) {
        long code = escaped_unit(at, end), low = code < 0 ? -1 : escaped_unit(at + 6, end);
        const char *letter = memchr(letters, at[1], sizeof letters - 1);
        if (*at != '\\') {
            *out++ = *at++;
        } else if (letter) {
            *out++ = meanings[letter - letters];
            at += 2;
        } else if (code >= 0xd800 && code < 0xdc00 && low >= 0xdc00 && low < 0xe000) {
            out = write_character(out, 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00));
            at += 12;
        } else if (code >= 0 && (code < 0xd800 || code >= 0xe000)) {
            out = write_character(out, code);
            at += 6;
        } else {
            return false;
        }
    }
    *out = 0;
    *result = (pl_bytes){text, (size_t)(out - text)};
    return true;
}

pl_bytes pl_json_quote(pl_bytes text) {
    text = pl__valid_text(text);
    char *quoted = pl_alloc(text.size * 6 + 3), *out = quoted;
    *out++ = '"';
    for (size_t at = 0; at < text.size; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        if (byte < ' ') {
            out = (char *)memcpy(out, pl_format("\\u%04x", byte).data, 6) + 6;
            continue;
        }
        if (byte == '"' || byte == '\\') {
            *out++ = '\\';
        }
        *out++ = (char)byte;
    }
    *out++ = '"';
    *out = 0;
    return (pl_bytes){quoted, (size_t)(out - quoted)};
}

pl_bytes pl_json_quote_time(pl_time time) {
    int millis = (int)((time % 1000 + 1000) % 1000);
    time_t seconds = time / 1000 - (time % 1000 < 0);
    struct tm at;
    if (!gmtime_r(&seconds, &at) || at.tm_year < -1900 || at.tm_year > 9999 - 1900) {
        return pl_format("%lld", (long long)time);
    }
    return pl_format("\"%04d-%02d-%02dT%02d:%02d:%02d%sZ\"", at.tm_year + 1900, at.tm_mon + 1,
                     at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec,
                     millis ? pl_format(".%03d", millis).data : "");
}

pl_bytes pl_json_number(double number) {
    for (int digits = DBL_DIG;; digits++) {
        pl_bytes text = pl_format("%.*g", digits, number);
        if (digits == DBL_DECIMAL_DIG || strtod(text.data, NULL) == number) {
            return text;
        }
    }
}
