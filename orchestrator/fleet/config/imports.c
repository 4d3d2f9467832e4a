#include "orchestrator/fleet/config/imports.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/data/fleet_secrets.h"

#define RECORDED "imports" /* a folder, with an empty file for each import that is in the log */

/* Imported sessions and audit logs bear the signatures of the server that they came from. */
static bool trust(const json_t *import, const struct data_folder *data, struct error *err) {
    json_t *key;
    size_t index;
    json_array_foreach (json_at(import, "publicKeys"), index, key)
        if (!fleet_secrets_trust_one(json_string_value(key), data, err))
            return false;
    return true;
}

static bool record(const char *instance, const json_t *import, const struct data_folder *data,
                   struct audit_log *audit, struct error *err) {
    AUTO_FD int folder = file_make_folder(data->fd, RECORDED, err);
    if (folder < 0)
        return false;
    if (faccessat(folder, instance, F_OK, 0) == 0)
        return true;
    json_t *identities = json_names(json_at(import, "identities"));
    json_t *fields = json_pack("{ss sO so sO*}", "instance", instance, "importedAt",
                               json_at(import, "finishedAt"), "identities", identities, "keys",
                               json_at(import, "keys"));
    return audit_write(audit, NULL, "fleet.import", fields, err) &&
           file_write(folder, instance, SPAN(""), err);
}

void imports_accept(const json_t *imports, const struct data_folder *data,
                    struct audit_log *audit) {
    const char *instance;
    json_t *import;
    struct error err;
    json_object_foreach ((json_t *)imports, instance, import) {
        if (!trust(import, data, &err))
            log_error("a signing key of the imported server %s: %s", instance, err.message);
        if (json_at(import, "finishedAt") && !record(instance, import, data, audit, &err))
            log_error("the audit entry for the imported server %s: %s", instance, err.message);
    }
}
