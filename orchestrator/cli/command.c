#include "orchestrator/cli/command.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"

const struct flag json_flags[] = {FLAG_JSON, {0}};

static bool in_group(const struct command *command, const char *group) {
    return !group || (text_starts(command->name, group) && command->name[strlen(group)] == ' ');
}

static void print_overview(FILE *to, const struct command *const *tables, const char *group) {
    const struct command *command;
    fprintf(to, "Usage: vitrine %s%sCOMMAND [FLAGS]\n\n", group ? group : "", group ? " " : "");
    if (!group)
        fputs("Sandboxed, governed and recorded browsers for agents.\n\n", to);
    FOR_EACH_COMMAND(command, tables) {
        if (in_group(command, group))
            fprintf(to, "  %-18s %s\n", command->name, command->summary);
    }
    fputs("\nEvery command has --help. Away from the server's machine, set VITRINE_URL and\n"
          "VITRINE_API_KEY; for a data folder other than the default, VITRINE_DATA.\n",
          to);
}

static void print_help(const struct command *command) {
    printf("Usage: vitrine %s%s%s%s\n\n%s.\n", command->name, command->flags ? " [FLAGS]" : "",
           *command->args ? " " : "", command->args, command->summary);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        AUTO_FREE char *written =
            memory_format("--%s %s", flag->name, flag->value ? flag->value : "");
        fputs(flag == command->flags ? "\n  " : "  ", stdout);
        printf(flag->letter ? "-%c, " : "    ", flag->letter);
        printf("%-22s %s%s%s\n", written, flag->help, flag->repeats ? "; may repeat" : "",
               flag->required ? " (required)" : "");
    }
}

static const struct flag *find_flag(const struct command *command, struct span word,
                                    struct error *err) {
    char given[64];
    const char *nearest = "help";
    bool is_long = span_starts(word, "--");
    span_copy(span_from(word, is_long ? 2 : 1), given, sizeof given);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        if (is_long ? text_equals(given, flag->name) : word.len == 2 && given[0] == flag->letter)
            return flag;
        if (text_distance(given, flag->name) < text_distance(given, nearest))
            nearest = flag->name;
    }
    error_set(err, ERR_INVALID, "unknown flag %.*s; did you mean --%s?", (int)word.len, word.data,
              nearest);
    return NULL;
}

static bool read_flag(const struct command *command, char ***argv, struct invocation *call,
                      struct error *err) {
    struct span value = span_of(**argv);
    const struct flag *flag = find_flag(command, span_cut(&value, '='), err);
    if (!flag)
        return false;
    if (!flag->value && value.data)
        return error_set(err, ERR_INVALID, "--%s takes no value", flag->name);
    if (flag->value && !value.data && (*argv)[1])
        value = span_of(*++*argv);
    if (flag->value && !value.len)
        return error_set(err, ERR_INVALID, "--%s needs a value: %s", flag->name, flag->value);
    json_t *given = flag->value ? json_stringn_nocheck(value.data, value.len) : json_true();
    if (flag->repeats && !json_object_get(call->flags, flag->name))
        json_object_set_new(call->flags, flag->name, json_array());
    if (flag->repeats)
        return json_array_append_new(json_object_get(call->flags, flag->name), given) == 0;
    return json_object_set_new(call->flags, flag->name, given) == 0;
}

static bool parse(const struct command *command, char **argv, struct invocation *call,
                  struct error *err) {
    for (bool flags_ended = false; *argv; argv++) {
        if (flags_ended || (*argv)[0] != '-' || !(*argv)[1]) {
            call->args[call->count++] = *argv;
            flags_ended |= command->takes_rest;
        } else if (text_equals(*argv, "--")) {
            flags_ended = true;
        } else if (text_equals(*argv, "--help") || text_equals(*argv, "-h")) {
            return json_object_set_new(call->flags, "help", json_true()) == 0;
        } else if (!read_flag(command, &argv, call, err)) {
            return false;
        }
    }
    if (call->count < command->min_args ||
        (command->max_args >= 0 && call->count > command->max_args))
        return error_set(err, ERR_INVALID, "it takes %s",
                         *command->args ? command->args : "no arguments");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        if (flag->required && !flag_is_set(call, flag->name))
            return error_set(err, ERR_INVALID, "--%s %s is required", flag->name, flag->value);
    return true;
}

static int invoke(const struct command *command, int argc, char **argv, int words) {
    AUTO_FREE char **args = memory_new(((size_t)argc + 1) * sizeof *args);
    json_auto_t *flags = json_object();
    struct invocation call = {.flags = flags, .argv = argv, .args = args};
    struct error err = {0};
    bool ok = parse(command, argv + 1 + words, &call, &err) || command_misused(&call);
    if (ok && flag_is_set(&call, "help"))
        print_help(command);
    else if (ok)
        ok = command->run(&call, &err);
    if (fflush(stdout) != 0 && ok)
        ok = error_set(&err, ERR_SYSTEM, "cannot write the output: %m");
    if (ok)
        return call.status;
    fprintf(stderr, "vitrine %s: ", command->name);
    text_print(stderr, err.message);
    fputc('\n', stderr);
    if (call.status == EXIT_USAGE)
        fprintf(stderr, "See: vitrine %s --help\n", command->name);
    return call.status ? call.status : EXIT_FAILED;
}

static bool asks_for_help(const char *word) {
    return text_equals(word, "--help") || text_equals(word, "-h") || text_equals(word, "help");
}

int command_dispatch(const struct command *const *tables, int argc, char **argv) {
    if (argc < 2 || asks_for_help(argv[1])) {
        print_overview(argc < 2 ? stderr : stdout, tables, NULL);
        return argc < 2 ? EXIT_USAGE : EXIT_DONE;
    }
    if (text_equals(argv[1], "--version") || text_equals(argv[1], "version"))
        return puts("vitrine " VITRINE_VERSION) < 0;
    AUTO_FREE char *two_words = memory_format("%s %s", argv[1], argc > 2 ? argv[2] : "");
    const struct command *command;
    const char *nearest = NULL;
    size_t best = SIZE_MAX;
    bool is_group = false;
    FOR_EACH_COMMAND(command, tables) {
        bool has_two = strchr(command->name, ' ') != NULL;
        if (text_equals(command->name, has_two ? two_words : argv[1]))
            return invoke(command, argc, argv, 1 + has_two);
        is_group |= in_group(command, argv[1]);
        size_t distance = text_distance(command->name, has_two ? two_words : argv[1]);
        if (distance < best) {
            nearest = command->name;
            best = distance;
        }
    }
    if (is_group && (argc < 3 || asks_for_help(argv[2]))) {
        print_overview(argc < 3 ? stderr : stdout, tables, argv[1]);
        return argc < 3 ? EXIT_USAGE : EXIT_DONE;
    }
    fputs("vitrine: unknown command \"", stderr);
    text_print(stderr, is_group ? two_words : argv[1]);
    fprintf(stderr, "\"; did you mean \"%s\"?\nSee: vitrine --help\n", nearest);
    return EXIT_USAGE;
}

const char *flag_text(const struct invocation *call, const char *name) {
    return json_string_value(json_object_get(call->flags, name));
}

bool flag_is_set(const struct invocation *call, const char *name) {
    return json_object_get(call->flags, name) != NULL;
}

bool command_misused(struct invocation *call) {
    call->status = EXIT_USAGE;
    return false;
}

bool flag_put_number(struct invocation *call, const char *name, json_t *target, const char *path,
                     struct error *err) {
    int64_t number = 0;
    if (!flag_is_set(call, name))
        return true;
    if (!text_to_number(span_of(flag_text(call, name)), 0, INT64_MAX, &number))
        return error_set(err, ERR_INVALID, "--%s takes a whole number", name) ||
               command_misused(call);
    json_put(target, path, json_integer(number));
    return true;
}
