/* describe man|shell < TEMPLATE: copies the template, with the command tables in place of its line
 * that ends in @COMMANDS@. It runs during the build, and is not installed. */
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/cli/commands/tables.h"

static void print_roff(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    for (; *text; text++) {
        if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else
            putchar(*text);
    }
    fputs(after, stdout);
}

static void print_man_section(const struct command *command) {
    print_roff(".SS vitrine ", command->name, command->flags ? " \\fR[\\fIFLAGS\\fR]" : "");
    print_roff(" \\fI", command->args, "\\fR\n");
    print_roff("\\&", command->summary, ".\n");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        puts(".TP");
        if (flag->letter)
            printf("\\fB\\-%c\\fR, ", flag->letter);
        print_roff("\\fB\\-\\-", flag->name, "\\fR");
        if (flag->value)
            print_roff(" \\fI", flag->value, "\\fR");
        print_roff("\n\\&", flag->help, flag->repeats ? "; may repeat" : "");
        puts(flag->required ? " (required)" : "");
    }
}

/* Quotes in the one way that bash, zsh and fish all read alike. */
static void print_call(const char *function, const char *const *words, size_t count) {
    printf("    %s", function);
    for (size_t i = 0; i < count; i++) {
        fputs(" '", stdout);
        for (const char *at = words[i]; at && *at; at++)
            printf(*at == '\'' || *at == '\\' ? "'\\%c'" : "%c", *at);
        putchar('\'');
    }
    putchar('\n');
}

static void print_shell_calls(const struct command *command) {
    const char *row[] = {command->name, command->args, command->summary};
    print_call("_vitrine_command", row, COUNT(row));
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        const char letter[] = {flag->letter, '\0'};
        const char *words[] = {command->name, flag->name, letter, flag->value, flag->help};
        print_call("_vitrine_flag", words, COUNT(words));
    }
}

int main(int argc, char **argv) {
    bool man = argc == 2 && text_equals(argv[1], "man");
    if (!man && (argc != 2 || !text_equals(argv[1], "shell"))) {
        fputs("usage: describe man|shell < TEMPLATE\n", stderr);
        return EXIT_USAGE;
    }
    AUTO_FREE char *line = NULL;
    const struct command *command;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        if (!strstr(line, "@COMMANDS@\n")) {
            fputs(line, stdout);
            continue;
        }
        FOR_EACH_COMMAND(command, command_tables) {
            (man ? print_man_section : print_shell_calls)(command);
        }
    }
    return ferror(stdin) || fflush(stdout) != 0 ? EXIT_FAILED : EXIT_DONE;
}
