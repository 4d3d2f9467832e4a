#include "orchestrator/server/access/secret_service.h"

#include "base/memory.h"
#include "base/redact.h"
#include "identity/secrets/client_certificate.h"
#include "orchestrator/server/access/config_editor.h"
#include "orchestrator/store/secret_box.h"

struct secret_service {
    struct config_editor editor;
    const struct data_folder *data;
    const struct identities *identities;
};

struct secret_service *secret_service_new(uv_loop_t *loop, struct config_store *store,
                                          struct audit_log *audit, const struct data_folder *data,
                                          const struct identities *identities) {
    struct secret_service *secrets = memory_new(sizeof *secrets);
    *secrets = (struct secret_service){{loop, store, audit}, data, identities};
    return secrets;
}

static const struct identity *open_identity(const struct secret_service *secrets,
                                            const struct principal *asker, const char *name,
                                            struct error *err) {
    if (!principal_check(asker, ROLE_ADMIN, name, err))
        return NULL;
    return identities_require(secrets->identities, name, err);
}

static json_t *describe(const struct identity *identity, const char *name) {
    return json_pack("{ss sb}", "name", name, "used",
                     policy_uses_secret(identity->policy, name) ||
                         policy_uses_certificate(identity->policy, name));
}

json_t *secret_service_list(const struct secret_service *secrets, const struct principal *asker,
                            const char *identity, struct error *err) {
    const struct identity *owner = open_identity(secrets, asker, identity, err);
    if (!owner)
        return NULL;
    json_t *list = json_array(), *box;
    const char *name;
    json_object_foreach (owner->secrets, name, box)
        json_array_append_new(list, describe(owner, name));
    return list;
}

static bool check_secret(const struct identity *owner, const char *name, struct span value,
                         struct error *err) {
    if (!text_is_name(name))
        return error_set(err, ERR_INVALID, "a secret's name takes " TEXT_NAME_RULE);
    if (!value.len)
        return error_set(err, ERR_INVALID, "the value is empty; give one");
    if (client_certificate_is_meant(value) || policy_uses_certificate(owner->policy, name)) {
        json_auto_t *packed = client_certificate_pack(value, err);
        return packed || error_prefix(err, "the client certificate was refused");
    }
    if (value.len > REDACT_MAX_SECRET)
        return error_set(err, ERR_INVALID, "the value is longer than %zu bytes",
                         (size_t)REDACT_MAX_SECRET);
    return true;
}

void secret_service_set(struct secret_service *secrets, struct principal *asker,
                        const char *identity, const char *name, struct span value,
                        result_fn *on_result, void *user) {
    struct error err;
    const struct identity *owner = open_identity(secrets, asker, identity, &err);
    if (!owner || !check_secret(owner, name, value, &err)) {
        callback_result(secrets->editor.loop, on_result, user, NULL, &err);
        return;
    }
    struct audited_edit edit = {
        .edit = config_set_secret,
        .change = {.by = asker->name,
                   .identity = identity,
                   .name = name,
                   .value = secret_box_seal(secrets->data, identity, name, value)},
        .audit_type = "secret.set",
        .audit_fields = json_pack("{ss ss}", "name", name, "identity", identity),
        .result = describe(owner, name)};
    config_editor_submit(&secrets->editor, &edit, on_result, user);
}

void secret_service_delete(struct secret_service *secrets, struct principal *asker,
                           const char *identity, const char *name, result_fn *on_result,
                           void *user) {
    struct error err;
    if (!principal_check(asker, ROLE_ADMIN, identity, &err)) {
        callback_result(secrets->editor.loop, on_result, user, NULL, &err);
        return;
    }
    struct audited_edit edit = {.edit = config_delete_secret,
                                .change = {.by = asker->name, .identity = identity, .name = name},
                                .audit_type = "secret.delete",
                                .audit_fields =
                                    json_pack("{ss ss}", "name", name, "identity", identity),
                                .result = json_pack("{ss sb}", "name", name, "deleted", true)};
    config_editor_submit(&secrets->editor, &edit, on_result, user);
}
