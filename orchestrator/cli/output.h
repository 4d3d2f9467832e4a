/* Printing for people. Everything goes through text_print, since pages choose much of the text. */
#pragma once
#include "orchestrator/cli/command.h"

#include <stdio.h>

struct column {
    const char *title, *path;
};

/* Prints `value` as JSON if --json was given, and returns whether it did. */
bool output_json(const struct invocation *call, const json_t *value);
/* `columns` ends with an empty row. `if_empty` is printed in place of a table without rows. */
void output_table(const json_t *rows, const struct column *columns, const char *if_empty);
void output_fields(const json_t *object); /* one line for each value, nested ones as a.b */
__attribute__((format(printf, 2, 3))) void output_line(FILE *to, const char *fmt, ...);

/* These two end a command with the server's answer, which they take. They print it as JSON with
 * --json, and else as a table or as one line. They return false if it is NULL. */
bool output_rows(const struct invocation *call, json_t *rows, const struct column *columns,
                 const char *if_empty);
__attribute__((format(printf, 3, 4))) bool output_done(const struct invocation *call,
                                                       json_t *answer, const char *fmt, ...);
