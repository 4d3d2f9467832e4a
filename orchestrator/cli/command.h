/* Commands are rows of a table, from which parsing and --help both work. */
#pragma once
#include "base/json.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

struct flag {
    const char *name;  /* without the dashes */
    const char *value; /* what it takes, such as "FILE"; NULL for a switch */
    const char *help;
    char letter;
    bool repeats, required;
};

#define FLAG_JSON \
    { .name = "json", .help = "print JSON" }

extern const struct flag json_flags[]; /* that one alone */

struct invocation {
    json_t *flags; /* by name: true, a string, or an array of strings if it repeats */
    char **argv;   /* the whole command line */
    char **args;   /* ends with NULL */
    int count;
    int status; /* a command may set it, in place of 0 or 1 */
};

struct command {
    const char *name; /* one word or two */
    const char *args, *summary;
    int min_args, max_args; /* -1: any number */
    const struct flag *flags;
    bool (*run)(struct invocation *call, struct error *err);
    bool takes_rest; /* the first argument ends the flags */
};

#define FOR_EACH_COMMAND(command, tables)                                \
    for (const struct command *const *table = (tables); *table; table++) \
        for ((command) = *table; (command)->name; (command)++)

/* `tables` ends with NULL, and each of them with an empty row. Returns the exit status. */
int command_dispatch(const struct command *const *tables, int argc, char **argv);

const char *flag_text(const struct invocation *call, const char *name);
bool flag_is_set(const struct invocation *call, const char *name);
/* Puts the flag's value, if it was given, at `path` in `target`. */
bool flag_put_number(struct invocation *call, const char *name, json_t *target, const char *path,
                     struct error *err);
/* Marks `err` as wrong usage, for exit status 2. Returns false. */
bool command_misused(struct invocation *call);
