#include "base/logging.h"

#include "base/clock.h"
#include "base/text.h"

#include "base/memory.h"
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

static void log_line(const char *level, json_t *fields, const char *fmt, va_list args) {
    json_auto_t *owned = fields;
    char message[1024];
    vsnprintf(message, sizeof message, fmt, args);
    char *line = NULL;
    size_t len = 0;
    FILE *out = open_memstream(&line, &len); /* one write, since processes share the stream */
    if (!out)
        return;
    struct timestamp now = clock_format(clock_wall_ms());
    if (isatty(STDERR_FILENO)) {
        fprintf(out, "%s %s ", now.text, level);
        text_print(out, message);
    } else {
        json_auto_t *entry =
            json_pack("{ss ss so so}", "time", now.text, "level", level, "program",
                      json_clean(program_invocation_short_name), "message", json_clean(message));
        json_object_update_missing(entry, owned);
        json_dumpf(entry, out, JSON_COMPACT | JSON_ENSURE_ASCII);
    }
    fputc('\n', out);
    if (fclose(out) == 0)
        fwrite(line, 1, len, stderr);
    free(line);
}

void log_info(const char *fmt, ...) {
    va_list args;
    va_start(args, fmt);
    log_line("info", NULL, fmt, args);
    va_end(args);
}

void log_error(const char *fmt, ...) {
    va_list args;
    va_start(args, fmt);
    log_line("error", NULL, fmt, args);
    va_end(args);
}

void log_event(const char *level, json_t *fields, const char *fmt, ...) {
    va_list args;
    va_start(args, fmt);
    log_line(level, fields, fmt, args);
    va_end(args);
}
