#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int64_t read_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_steady_ms(void) {
    return read_ms(CLOCK_MONOTONIC);
}

int64_t clock_wall_ms(void) {
    return read_ms(CLOCK_REALTIME);
}

struct timestamp clock_format(int64_t wall_ms) {
    struct timestamp out = {{0}};
    time_t seconds = (time_t)(wall_ms / 1000);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t len = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out.text + len, sizeof out.text - len, ".%03dZ", (int)(wall_ms % 1000));
    return out;
}

/* -1 for a day that the month lacks, and for a time before 1970. */
static int64_t to_wall_ms(struct tm parts, int64_t ms) {
    int day = parts.tm_mday;
    int64_t offset = parts.tm_gmtoff, seconds = timegm(&parts);
    return parts.tm_mday != day || seconds < offset ? -1 : (seconds - offset) * 1000 + ms;
}

/* `text` is at the point or the comma. */
static const char *read_fraction(const char *text, int64_t *ms) {
    for (int64_t unit = 100; isdigit((unsigned char)*++text); unit /= 10)
        *ms += unit * (*text - '0');
    return text;
}

int64_t clock_parse(const char *text) {
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    int64_t ms = 0;
    if (rest && *rest && strchr("Tt ", *rest)) {
        rest = strptime(rest + 1, "%H:%M", &parts);
        if (rest && *rest == ':')
            rest = strptime(rest + 1, "%S", &parts);
    }
    if (rest && *rest == '.')
        rest = read_fraction(rest, &ms);
    if (rest && *rest)
        rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &parts);
    return !rest || *rest ? -1 : to_wall_ms(parts, ms);
}

#define DIGITS "0123456789"

/* Reads by the first of `formats` that fits, or returns NULL and leaves `parts` as they were. */
static const char *read_any(const char *text, const char *const *formats, struct tm *parts) {
    for (; *formats; formats++) {
        struct tm tried = *parts;
        const char *rest = strptime(text, *formats, &tried);
        if (rest && tried.tm_year >= 70) {
            *parts = tried;
            return rest;
        }
    }
    return NULL;
}

static const char *read_date(const char *text, struct tm *parts) {
    static const char *const separated[] = {"%Y-%m-%d", "%Y/%m/%d",  "%Y.%m.%d", "%d %b %Y",
                                            "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", NULL};
    static const char *const joined[] = {"%Y%m%d", NULL};
    const char *rest = read_any(text, strspn(text, DIGITS) == 8 ? joined : separated, parts);
    return rest && !isdigit((unsigned char)*rest) ? rest : NULL;
}

static const char *read_time(const char *text, struct tm *parts, int64_t *ms) {
    static const char *const separated[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", NULL};
    static const char *const joined[] = {"%H%M%S", "%H%M", NULL};
    size_t digits = strspn(text, DIGITS);
    const char *rest = read_any(text, digits == 4 || digits == 6 ? joined : separated, parts);
    if (rest && (*rest == '.' || *rest == ','))
        rest = read_fraction(rest, ms);
    return rest;
}

/* It accepts no other names of zones, because those have several meanings. */
static const char *read_zone(const char *text, struct tm *parts) {
    static const char *const zones[] = {" UTC%z", " GMT%z", " %z UTC", " UTC", " GMT",
                                        " %z",    " z",     "",        NULL};
    return read_any(text, zones, parts);
}

int64_t clock_parse_typed(const char *text, bool *is_date) {
    struct tm parts = {0};
    int64_t ms = 0;
    const char *rest = read_date(text + strspn(text, " \t"), &parts);
    if (!rest)
        return -1;
    const char *time = rest + strspn(rest, ",Tt ");
    *is_date = !isdigit((unsigned char)*time);
    if (!*is_date)
        rest = read_time(time, &parts, &ms);
    if (rest)
        rest = read_zone(rest, &parts);
    if (!rest || rest[strspn(rest, " \t\r\n")])
        return -1;
    return to_wall_ms(parts, ms);
}
