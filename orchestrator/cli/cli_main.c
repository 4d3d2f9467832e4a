/* vitrine: the command line. */
#include "orchestrator/cli/command.h"

#include <locale.h>
#include <sodium.h>

int main(int argc, char **argv) {
    static const struct command *const tables[] = {
        serve_commands,
        doctor_commands,
        run_commands,
        session_commands,
        operator_commands,
        identity_commands,
        profile_commands,
        key_commands,
        evidence_commands,
        custody_commands,
        NULL,
    };
    /* Not process_prepare: `vitrine run` passes its signals, mask and descriptors on as they are.
     */
    if (sodium_init() < 0) {
        fputs("vitrine: libsodium cannot start\n", stderr);
        return EXIT_FAILED;
    }
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the names in archives, and the width of text */
    return command_dispatch(tables, argc, argv);
}
