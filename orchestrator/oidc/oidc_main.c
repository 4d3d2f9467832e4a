/* vitrine-oidc begin | finish: standard input is {uid, oidc, flow}; see provider.h. It prints the
 * result, or {kind, error}. */
#include "base/memory.h"
#include "base/os/confine.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/oidc/provider.h"

static json_t *run(bool begins, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 4 * MIB};
    json_auto_t *order =
        file_read_all(STDIN_FILENO, &text, err) ? json_read_document(bytes_span(&text), err) : NULL;
    if (!order || !process_drop_privileges((uid_t)json_int_or(order, "uid", 0), err) ||
        !confine_with_network(NULL, 0, -1, err))
        return NULL;
    return (begins ? provider_begin : provider_finish)(json_at(order, "oidc"),
                                                       json_at(order, "flow"), err);
}

int main(int argc, char **argv) {
    if (argc != 2 || !text_has_word("begin finish", argv[1])) {
        fputs("vitrine-oidc is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    if (!process_prepare())
        return 1;
    struct error err;
    json_auto_t *result = run(text_equals(argv[1], "begin"), &err);
    if (!result)
        result = json_pack("{si so}", "kind", err.kind, "error", json_clean(err.message));
    return json_dumpfd(result, STDOUT_FILENO, JSON_COMPACT) != 0;
}
