#include "base/logging.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdlib.h>

static void log_line(const char *level, const char *fmt, va_list args) {
    char message[1024];
    vsnprintf(message, sizeof message, fmt, args);
    char *line = NULL;
    size_t len = 0;
    FILE *out = open_memstream(&line, &len); /* one write, since processes share the stream */
    if (!out)
        return;
    fprintf(out, "%s %s ", clock_format(clock_wall_ms()).text, level);
    text_print(out, message);
    fputc('\n', out);
    if (fclose(out) == 0)
        fwrite(line, 1, len, stderr);
    free(line);
}

void log_info(const char *fmt, ...) {
    va_list args;
    va_start(args, fmt);
    log_line("info", fmt, args);
    va_end(args);
}

void log_error(const char *fmt, ...) {
    va_list args;
    va_start(args, fmt);
    log_line("error", fmt, args);
    va_end(args);
}
