#include "doc/scalar.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "base/text.h"

#define DIGITS "0123456789"
enum { LONGEST_NUMBER = 400, LONGEST_WORD = 5 };

/* `words` has a space before and after each. */
static bool is_one_of(const char *text, const char *words) {
    size_t length = strnlen(text, LONGEST_WORD + 1);
    if (length > LONGEST_WORD || memchr(text, ' ', length))
        return false;
    char padded[LONGEST_WORD + 3] = " ";
    memcpy(padded + 1, text, length);
    padded[length + 1] = ' ';
    return strstr(words, padded) != NULL;
}

bool scalar_is_true(const char *text) {
    return is_one_of(text, " y Y yes Yes YES true True TRUE on On ON ");
}

static const char *after_sign(const char *text) {
    return text + (*text == '-' || *text == '+');
}

typedef struct Number {
    char spelling[LONGEST_NUMBER + 1]; /* without underscores */
    bool is_integer;
    unsigned long long magnitude;
} Number;

static bool read_integer(const char *digits, unsigned long long *ret_magnitude) {
    int base = digits[0] == '0' ? 8 : 10;
    int prefix = digits[0] == '0' ? tolower((unsigned char)digits[1]) : 0;
    if (prefix == 'x' || prefix == 'o' || prefix == 'b') {
        base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : 2;
        digits += 2;
    }
    if (!*digits || digits[strspn(digits, DIGITS "abcdefABCDEF")])
        return false;
    char *end;
    errno = 0;
    *ret_magnitude = strtoull(digits, &end, base);
    return !*end && errno == 0;
}

/* Past the exponent, if a whole one starts here. */
static const char *after_exponent(const char *text) {
    if (*text != 'e' && *text != 'E')
        return text;
    const char *digits = after_sign(text + 1);
    size_t count = strspn(digits, DIGITS);
    return count > 0 ? digits + count : text;
}

static bool is_decimal(const char *text) {
    size_t whole = strspn(text, DIGITS);
    bool has_point = text[whole] == '.';
    size_t fraction = has_point ? strspn(text + whole + 1, DIGITS) : 0;
    return whole + fraction > 0 && !*after_exponent(text + whole + has_point + fraction) &&
           isfinite(strtod(text, NULL));
}

static bool read_number(const char *text, Number *number) {
    if (!*text || !strchr(DIGITS "+-.", *text))
        return false;
    size_t length = 0;
    for (; *text; text++) {
        if (length == LONGEST_NUMBER)
            return false;
        if (*text != '_')
            number->spelling[length++] = *text;
    }
    number->spelling[length] = '\0';
    const char *digits = after_sign(number->spelling);
    number->is_integer = read_integer(digits, &number->magnitude);
    return number->is_integer || is_decimal(digits);
}

ValueType scalar_type(const char *text) {
    if (!*text || is_one_of(text, " ~ null Null NULL "))
        return VALUE_NULL;
    if (scalar_is_true(text) || is_one_of(text, " n N no No NO false False FALSE off Off OFF "))
        return VALUE_BOOL;
    Number number;
    if (read_number(text, &number) || is_one_of(text, " .nan .NaN .NAN ") ||
        is_one_of(after_sign(text), " .inf .Inf .INF "))
        return VALUE_NUMBER;
    return VALUE_STRING;
}

static bool is_json_number(const char *text) {
    text += *text == '-';
    size_t whole = strspn(text, DIGITS);
    if (whole == 0 || (whole > 1 && *text == '0'))
        return false;
    text += whole;
    if (*text == '.' && isdigit((unsigned char)text[1]))
        text += 1 + strspn(text + 1, DIGITS);
    return !*after_exponent(text);
}

void scalar_write_json_number(Buffer *out, const char *text) {
    Number number;
    if (is_json_number(text))
        buffer_add(out, text);
    else if (!read_number(text, &number))
        buffer_add_json_string(out, text, strlen(text));
    else if (number.is_integer)
        buffer_printf(out, "%s%llu", *text == '-' ? "-" : "", number.magnitude);
    else
        buffer_printf(out, "%.17g", strtod(number.spelling, NULL));
}
