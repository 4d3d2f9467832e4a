/* An identity's extensions. A package is spooled to disk, and read by a confined child alone. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/os/process.h"
#include "base/text.h"
#include "identity/policy/extension_rules.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/fleet/config/packages.h"
#include "orchestrator/server/access/extension_store.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/turns.h"

#include <fcntl.h>

static bool list(struct server *server, struct request *request, struct error *err) {
    json_auto_t *policy = identities_policy(server, request->params[0]);
    json_t *records = extension_store_list(server, request->params[0]);
    if (policy)
        http_reply_json(request, 200, records ? json_incref(records) : json_array());
    return policy || identities_not_found(request->params[0], err);
}

/* Takes `record`. Returns the list that the identity would have with it. */
static json_t *check_fit(struct server *server, const struct request *request, json_t *record,
                         struct error *err) {
    const char *identity = request->params[0];
    json_auto_t *policy = identities_policy(server, identity), *taken = record;
    json_auto_t *records =
        extension_store_with(extension_store_list(server, identity), request->params[1], taken);
    if (!policy)
        identities_not_found(identity, err);
    return policy && extension_store_check_fit(policy, records, err) ? json_incref(records) : NULL;
}

static bool prepare(struct server *server, struct request *request, struct error *err) {
    static const char *const flags[] = {"true", "false", NULL};
    static const struct schema fields[] = {{.key = "drive", .type = SCHEMA_TEXT, .choices = flags},
                                           {0}};
    if (!text_is_name(request->params[1]))
        return error_set(err, ERR_INVALID, "an extension's name takes " TEXT_NAME_RULE);
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, request->query,
                      err))
        return false;
    request->body.limit = EXTENSION_MAX_PACKED;
    request->body_limit_name = "the limit on a packed extension";
    request->spool_fd =
        openat(server->data.extensions_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return request->spool_fd >= 0 ||
           error_set(err, ERR_SYSTEM, "cannot make a file in the data folder: %m");
}

static bool put_on_record(struct request *request, const char *type, const json_t *record,
                          struct error *err) {
    json_t *fields =
        json_pack("{ss sO sO sO sO}", "identity", request->params[0], "name",
                  json_at(record, "name"), "version", json_at(record, "version"), "sha256",
                  json_at(record, "sha256"), "drive", json_at(record, "drive"));
    return audit_write(request->owner, key_name(request->key), type, fields, err);
}

/* For shared_set_extension. */
static json_t *change_of(const struct request *request, json_t *record) {
    return json_pack("{ss ss ss sO*}", "by", key_name(request->key), "identity", request->params[0],
                     "name", request->params[1], "record", record);
}

/* The request's state is the inspection's report, and becomes the record. */
static bool install(struct server *server, struct request *request, struct error *err) {
    json_auto_t *report = take_json(&request->state);
    const char *sha256 = json_text_or(report, "extension.sha256", "");
    if (!text_is_name(sha256))
        return error_set(
            err, json_int_or(report, "kind", 0) == ERR_TOO_LARGE ? ERR_TOO_LARGE : ERR_INVALID,
            "%s", json_text_or(report, "error", "it cannot be read; pack it again"));
    json_t *record = request->state =
        json_pack("{ss sb ss ss}", "name", request->params[1], "drive",
                  text_equals(http_query(request, "drive"), "true"), "installedBy",
                  key_name(request->key), "installedAt", clock_format(clock_wall_ms()).text);
    json_object_update_missing(record, json_at(report, "extension"));
    json_auto_t *records = check_fit(server, request, json_incref(record), err);
    if (!records || !put_on_record(request, "extension.install", record, err))
        return false;
    if (server->fleet) {
        packages_install(server->fleet, request->spool_fd, change_of(request, record), turns_end,
                         request);
        return true;
    }
    if (!extension_store_keep(server, request->spool_fd, sha256, err))
        return false;
    extension_store_set(server, request->params[0], json_incref(records), turns_end, request);
    return true;
}

static bool install_or_refuse(struct server *server, struct request *request, struct error *err) {
    return install(server, request, err) || error_prefix(err, "the extension was refused");
}

static void inspected(void *user, int status, struct span output) {
    (void)status;
    struct request *request = user;
    struct error err;
    request->state = json_read_document(output, &err);
    turns_wait(request, install_or_refuse);
}

static bool put(struct server *server, struct request *request, struct error *err) {
    struct path program;
    AUTO_FREE char *uid =
        memory_format("%lld", (long long)json_int_or(server->settings, "sandboxUid", 0));
    const char *argv[] = {program.text, "--inspect", uid, NULL};
    lseek(request->spool_fd, 0, SEEK_SET);
    return process_find_helper("vitrine-host", &program, err) &&
           process_run(server->loop, argv, SPAN(""), request->spool_fd, inspected, request, err);
}

static bool remove_one(struct server *server, struct request *request, struct error *err) {
    const char *identity = request->params[0], *name = request->params[1];
    const json_t *record = extension_store_find(server, identity, name);
    if (!record)
        return error_set(err, ERR_NOT_FOUND,
                         "there is no such extension; `vitrine extension list` shows them");
    if (!put_on_record(request, "extension.remove", record, err))
        return false;
    request->state = json_pack("{ss sb}", "name", name, "deleted", true);
    if (server->fleet)
        config_sync_change(server->fleet, shared_set_extension, change_of(request, NULL), turns_end,
                           request);
    else
        extension_store_set(
            server, identity,
            extension_store_with(extension_store_list(server, identity), name, NULL), turns_end,
            request);
    return true;
}

static bool remove_in_turn(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)err;
    turns_wait(request, remove_one);
    return true;
}

const struct route extension_routes[] = {
    {"GET", "/v1/identities/*/extensions", STAFF, list, NULL},
    {"PUT", "/v1/identities/*/extensions/*", ROLE_ADMIN, put, prepare},
    {"DELETE", "/v1/identities/*/extensions/*", ROLE_ADMIN, remove_in_turn, NULL},
    {0},
};
