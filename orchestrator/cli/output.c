#include "orchestrator/cli/output.h"

#include "base/memory.h"
#include "base/text.h"

#define MAX_COLUMNS 12
/* A further line of a text starts below the log's sentences, and with a bar, so that it cannot pass
 * for an entry. */
#define FURTHER_LINE "\n                         | "

bool output_json(const struct invocation *call, const json_t *value) {
    if (!flag_is_set(call, "json"))
        return false;
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    putchar('\n');
    return true;
}

__attribute__((format(printf, 2, 0))) static void print_line(FILE *to, const char *fmt,
                                                             va_list args) {
    char *line = NULL;
    if (vasprintf(&line, fmt, args) < 0)
        return;
    text_print_lines(to, line, FURTHER_LINE);
    fputc('\n', to);
    free(line);
}

void output_line(FILE *to, const char *fmt, ...) {
    va_list args;
    va_start(args, fmt);
    print_line(to, fmt, args);
    va_end(args);
}

static char *cell_text(const json_t *value) {
    if (!value || json_is_null(value) || (json_is_array(value) && !json_array_size(value)))
        return memory_text("-");
    if (json_is_boolean(value))
        return memory_text(json_is_true(value) ? "yes" : "no");
    if (!json_is_array(value))
        return json_is_string(value) ? memory_text(json_string_value(value)) : json_compact(value);
    char *joined = cell_text(json_array_get(value, 0));
    for (size_t i = 1; i < json_array_size(value); i++) {
        AUTO_FREE char *before = joined, *next = cell_text(json_array_get(value, i));
        joined = memory_format("%s, %s", before, next);
    }
    return joined;
}

static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

void output_table(const json_t *rows, const struct column *columns, const char *if_empty) {
    if (!json_array_size(rows)) {
        puts(if_empty);
        return;
    }
    int widths[MAX_COLUMNS] = {0};
    for (int pass = 0; pass < 2; pass++) { /* first measuring, then printing */
        for (size_t row = 0; row <= json_array_size(rows); row++) {
            for (size_t i = 0; columns[i].title; i++) {
                AUTO_FREE char *text =
                    row ? cell_text(json_at(json_array_get(rows, row - 1), columns[i].path))
                        : memory_text(columns[i].title);
                int width = width_of(text);
                widths[i] = width > widths[i] ? width : widths[i];
                if (!pass)
                    continue;
                text_print(stdout, text);
                printf(columns[i + 1].title ? "%*s" : "\n", widths[i] - width + 2, "");
            }
        }
    }
}

static void print_fields(const json_t *object, const char *prefix) {
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        AUTO_FREE char *name = memory_format("%s%s%s", prefix, *prefix ? "." : "", key);
        AUTO_FREE char *text = cell_text(value);
        if (json_is_object(value))
            print_fields(value, name);
        else
            output_line(stdout, "%-26s %s", name, text);
    }
}

void output_fields(const json_t *object) {
    print_fields(object, "");
}

bool output_rows(const struct invocation *call, json_t *rows, const struct column *columns,
                 const char *if_empty) {
    if (!rows)
        return false;
    if (!output_json(call, rows))
        output_table(rows, columns, if_empty);
    json_decref(rows);
    return true;
}

bool output_done(const struct invocation *call, json_t *answer, const char *fmt, ...) {
    if (!answer)
        return false;
    va_list args;
    va_start(args, fmt);
    if (!output_json(call, answer))
        print_line(stdout, fmt, args);
    va_end(args);
    json_decref(answer);
    return true;
}
