#include "orchestrator/store/admin_key.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/store/config_edits.h"

bool admin_key_is_written(const struct data_folder *data, const char *key) {
    AUTO_BYTES struct bytes text = {.limit = KIB};
    struct error err;
    return file_read(data->fd, DATA_ADMIN_KEY, &text, &err) &&
           span_equals(span_trim(bytes_span(&text)), key);
}

bool admin_key_write(const struct data_folder *data, struct audit_log *audit, const char *key,
                     struct error *err) {
    json_t *fields =
        json_pack("{ss ss s[]}", "name", CONFIG_ADMIN_KEY, "role", "admin", "identities");
    if (!audit_write(audit, NULL, "key.create", fields, err))
        return false;
    AUTO_FREE char *line = memory_format("%s\n", key);
    return file_replace(data->fd, DATA_ADMIN_KEY, span_of(line), 0600, err);
}
