#include "base/clock.h"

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

int64_t clock_parse(const char *text) {
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    int64_t ms = 0;
    if (rest && *rest && strchr("Tt ", *rest) && (rest = strptime(rest + 1, "%H:%M", &parts)) &&
        *rest == ':')
        rest = strptime(rest + 1, "%S", &parts);
    if (rest && *rest == '.')
        for (int64_t unit = 100; *++rest >= '0' && *rest <= '9'; unit /= 10)
            ms += unit * (*rest - '0');
    if (rest && *rest)
        rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &parts);
    int day = parts.tm_mday;
    int64_t offset = parts.tm_gmtoff, seconds = timegm(&parts);
    return !rest || *rest || parts.tm_mday != day || seconds < offset
               ? -1
               : (seconds - offset) * 1000 + ms;
}
