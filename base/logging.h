/* The operator's log on standard error, one line an event: text on a terminal, else JSON with time,
 * level, program and message. Evidence goes to the action log. */
#pragma once
#include "base/json.h"

__attribute__((format(printf, 1, 2))) void log_info(const char *fmt, ...);
__attribute__((format(printf, 1, 2))) void log_error(const char *fmt, ...);
/* Takes `fields`, which are for machines: the message says the same for people. */
__attribute__((format(printf, 3, 4))) void log_event(const char *level, json_t *fields,
                                                     const char *fmt, ...);
