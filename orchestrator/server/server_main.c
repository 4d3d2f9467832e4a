/* vitrine-server: what `vitrine serve` becomes. It is a program of its own, so that the process
 * which holds the keys does not load the libraries that only the command line needs. Descriptor 3
 * has {"settings", "configPath", "showUrl"}, which the command line has checked. */
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/server/server.h"

#define REQUEST_FD 3

int main(void) {
    if (!process_prepare())
        return 1;
    struct error err;
    AUTO_BYTES struct bytes text = {.limit = 4 * MIB};
    json_auto_t *request =
        file_read_all(REQUEST_FD, &text, &err) ? json_read_document(bytes_span(&text), &err) : NULL;
    if (!request) {
        fputs("vitrine-server is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    close(REQUEST_FD);
    if (server_run(settings_from_document(json_object_get(request, "settings")),
                   json_text_at(request, "configPath"), json_bool_or(request, "showUrl", false),
                   &err))
        return 0;
    fputs("vitrine serve: ", stderr);
    text_print(stderr, err.message);
    fputc('\n', stderr);
    return 1;
}
