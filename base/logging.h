/* The operator's log on standard error, one line an event. Evidence goes to the action log. */
#pragma once

__attribute__((format(printf, 1, 2))) void log_info(const char *fmt, ...);
__attribute__((format(printf, 1, 2))) void log_error(const char *fmt, ...);
