/* Reads the clocks, and writes and parses times. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

int64_t clock_steady_ms(void); /* never jumps, and is the same in every process of a machine */
int64_t clock_wall_ms(void);

struct timestamp {
    char text[32];
};

struct timestamp clock_format(int64_t wall_ms); /* RFC 3339 in UTC, with milliseconds */
int64_t clock_parse(const char *text); /* also a date alone, or an offset; -1 for anything else */
/* Also reads the spellings that people type, if they have one meaning: 2026/03/17, 20260317, 17
 * March 2026, each perhaps with a time, and UTC or an offset. `is_date` tells that there was no
 * time. */
int64_t clock_parse_typed(const char *text, bool *is_date);
