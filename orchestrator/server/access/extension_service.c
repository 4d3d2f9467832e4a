#include "orchestrator/server/access/extension_service.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/process.h"
#include "orchestrator/server/access/config_editor.h"
#include "orchestrator/store/package_folder.h"

struct extension_service {
    struct config_editor editor;
    const struct data_folder *data;
    const struct identities *identities;
    uid_t sandbox_uid;
};

struct inspection {
    struct extension_service *extensions;
    char by[TEXT_NAME_SIZE];
    char *identity, *name;
    int fd;
    bool drive;
    result_fn *on_result;
    void *user;
};

struct extension_service *extension_service_new(uv_loop_t *loop, struct config_store *store,
                                                struct audit_log *audit,
                                                const struct data_folder *data,
                                                const struct identities *identities,
                                                uid_t sandbox_uid) {
    struct extension_service *extensions = memory_new(sizeof *extensions);
    *extensions = (struct extension_service){{loop, store, audit}, data, identities, sandbox_uid};
    return extensions;
}

json_t *extension_service_list(const struct extension_service *extensions,
                               const struct principal *asker, const char *identity,
                               struct error *err) {
    if (!principal_check(asker, STAFF, identity, err))
        return NULL;
    const struct identity *owner = identities_require(extensions->identities, identity, err);
    if (!owner)
        return NULL;
    return json_incref(owner->extensions) ?: json_array();
}

bool extension_service_check_name(const char *name, struct error *err) {
    return text_is_name(name) ||
           error_set(err, ERR_INVALID, "an extension's name takes " TEXT_NAME_RULE);
}

int extension_service_make_file(const struct extension_service *extensions, struct error *err) {
    return package_folder_make_file(extensions->data->extensions_fd, err);
}

static void add_audit_fields(json_t *fields, const json_t *record) {
    static const char *const logged[] = {"version", "sha256", "drive"};
    for (size_t i = 0; i < COUNT(logged); i++)
        json_object_set(fields, logged[i], json_at(record, logged[i]));
}

/* The child read a package from outside, so its hash is checked before it names a file. */
static json_t *read_record(const struct inspection *inspection, struct span output,
                           struct error *err) {
    json_auto_t *report = json_read_document(output, err);
    if (!text_is_name(json_text_or(report, "extension.sha256", ""))) {
        bool is_too_large = json_int_or(report, "kind", 0) == ERR_TOO_LARGE;
        error_set(err, is_too_large ? ERR_TOO_LARGE : ERR_INVALID, CONFIG_EXTENSION_REFUSED ": %s",
                  json_text_or(report, "error", "it cannot be read; pack it again"));
        return NULL;
    }
    json_t *record =
        json_pack("{ss sb ss ss}", "name", inspection->name, "drive", inspection->drive,
                  "installedBy", inspection->by, "installedAt", clock_format(clock_wall_ms()).text);
    json_object_update_missing(record, json_at(report, "extension"));
    return record;
}

static void inspection_free(struct inspection *inspection) {
    free(inspection->identity);
    free(inspection->name);
    free(inspection);
}

static void install(const struct inspection *inspection, json_t *record) {
    struct audited_edit edit = {
        .edit = config_install_extension,
        .change = {.by = inspection->by,
                   .identity = inspection->identity,
                   .name = inspection->name,
                   .value = json_incref(record)},
        .audit_type = "extension.install",
        .audit_fields =
            json_pack("{ss ss}", "identity", inspection->identity, "name", inspection->name),
        .package_fd = inspection->fd,
        .result = json_incref(record)};
    add_audit_fields(edit.audit_fields, record);
    config_editor_submit(&inspection->extensions->editor, &edit, inspection->on_result,
                         inspection->user);
}

static void on_inspected(void *user, int status, struct span output) {
    (void)status;
    struct inspection *inspection = user;
    struct error err;
    json_auto_t *record = read_record(inspection, output, &err);
    if (record)
        install(inspection, record);
    else
        inspection->on_result(inspection->user, NULL, &err);
    inspection_free(inspection);
}

static bool inspect(struct inspection *inspection, struct error *err) {
    const struct extension_service *extensions = inspection->extensions;
    AUTO_FREE char *uid = memory_format("%lld", (long long)extensions->sandbox_uid);
    const char *argv[] = {"vitrine-host", "--inspect", uid, NULL};
    lseek(inspection->fd, 0, SEEK_SET);
    return process_run(extensions->editor.loop, argv, SPAN(""), inspection->fd, on_inspected,
                       inspection, err);
}

void extension_service_install(struct extension_service *extensions, struct principal *asker,
                               const char *identity, const char *name, int fd, bool drive,
                               result_fn *on_result, void *user) {
    struct inspection *inspection = memory_new(sizeof *inspection);
    *inspection = (struct inspection){.extensions = extensions,
                                      .identity = memory_text(identity),
                                      .name = memory_text(name),
                                      .fd = fd,
                                      .drive = drive,
                                      .on_result = on_result,
                                      .user = user};
    TEXT_SET(inspection->by, asker->name);
    struct error err;
    if (principal_check(asker, ROLE_ADMIN, identity, &err) &&
        extension_service_check_name(name, &err) && inspect(inspection, &err))
        return;
    inspection_free(inspection);
    callback_result(extensions->editor.loop, on_result, user, NULL, &err);
}

static void describe_removed(json_t *fields, const json_t *content) {
    const json_t *identity = config_identity(content, json_text_at(fields, "identity"));
    add_audit_fields(fields, config_find_extension(json_at(identity, "extensions"),
                                                   json_text_at(fields, "name")));
}

void extension_service_remove(struct extension_service *extensions, struct principal *asker,
                              const char *identity, const char *name, result_fn *on_result,
                              void *user) {
    struct error err;
    if (!principal_check(asker, ROLE_ADMIN, identity, &err)) {
        callback_result(extensions->editor.loop, on_result, user, NULL, &err);
        return;
    }
    struct audited_edit edit = {.edit = config_remove_extension,
                                .change = {.by = asker->name, .identity = identity, .name = name},
                                .audit_type = "extension.remove",
                                .audit_fields =
                                    json_pack("{ss ss}", "identity", identity, "name", name),
                                .complete_fields = describe_removed,
                                .result = json_pack("{ss sb}", "name", name, "deleted", true)};
    config_editor_submit(&extensions->editor, &edit, on_result, user);
}
