#include "orchestrator/cli/trust.h"

#include "base/file.h"
#include "base/memory.h"
#include "orchestrator/server/data_folder.h"
#include "orchestrator/server/settings.h"

static bool add_key(struct trust *trust, const char *path, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    if (trust->count == TRUST_MAX_KEYS)
        return error_set(err, ERR_LIMIT, "at most %d keys can be trusted at once", TRUST_MAX_KEYS);
    return file_read_path(path, &text, err) &&
           (minisign_public_read(bytes_span(&text), &trust->keys[trust->count++], err) ||
            error_prefix(err, "%s", path));
}

bool trust_load(struct trust *trust, const json_t *paths, struct error *err) {
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (!add_key(trust, json_string_value(json_array_get(paths, i)), err))
            return false;
    if (paths)
        return true;
    AUTO_FREE char *folder = settings_data_folder();
    AUTO_FREE char *path = memory_format("%s/" DATA_PUBLIC_KEY, folder ? folder : "");
    return add_key(trust, path, err) ||
           error_set(err, err->kind,
                     "no key is trusted (%s); get " DATA_PUBLIC_KEY " from the server's operator, "
                     "and pass it with --key",
                     err->message);
}
