/* vitrine: the command line. */
#include "base/text.h"
#include "orchestrator/cli/commands/tables.h"
#include "orchestrator/cli/service.h"

#include <locale.h>
#include <sodium.h>

int main(int argc, char **argv) {
    /* It does not call process_prepare, because `vitrine run` passes its signal settings, umask and
     * descriptors on as they are. */
    if (sodium_init() < 0) {
        fputs("vitrine: libsodium cannot start\n", stderr);
        return EXIT_FAILED;
    }
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the names in archives, and the width of text */
    /* These two commands have settings of their own, and a server that root starts by hand must not
     * take over the service's data folder. */
    if (argc > 1 && !text_equals(argv[1], "serve") && !text_equals(argv[1], "doctor"))
        service_choose_data_folder();
    return command_dispatch(command_tables, argc, argv);
}
