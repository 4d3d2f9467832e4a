#include "orchestrator/server/access/identities.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/redact.h"
#include "identity/secrets/client_certificate.h"
#include "orchestrator/server/access/config_editor.h"
#include "orchestrator/store/secret_box.h"

#include <search.h>

#define LOGGED_POLICY_LIMIT (128 * KIB) /* of a longer one, the audit log gets only the hash */

struct identities {
    struct config_editor editor;
    const struct data_folder *data;
    const json_t *allow;
    struct subscribers subscribers;
    void *by_name;         /* a tree, which holds one reference to each identity */
    json_t *unenforceable; /* by identity: why its stored policy is not in force */
};

static bool is_default(const char *name) {
    return text_equals(name, CONFIG_DEFAULT_IDENTITY);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct identity *)a)->name, ((const struct identity *)b)->name);
}

struct identity *identities_find(const struct identities *identities, const char *name) {
    struct identity wanted;
    if (!span_copy(span_of(name), wanted.name, sizeof wanted.name))
        return NULL;
    struct identity **found = tfind(&wanted, &identities->by_name, compare_names);
    return found ? *found : NULL;
}

struct identity *identities_require(const struct identities *identities, const char *name,
                                    struct error *err) {
    struct identity *identity = identities_find(identities, name);
    if (!identity)
        config_no_such_identity(name, err);
    return identity;
}

/* Takes `next`, which is NULL if the identity is gone. */
static void replace(struct identities *identities, const char *name, struct identity *next) {
    struct identity *last = identities_find(identities, name);
    const json_t *before = last ? last->extensions : NULL, *after = next ? next->extensions : NULL;
    bool keeps_extensions = before == after || json_equal(before, after);
    if (last)
        tdelete(last, &identities->by_name, compare_names);
    if (next && !tsearch(next, &identities->by_name, compare_names))
        abort(); /* as memory_new does */
    identity_unref(last);
    if (!keeps_extensions)
        SUBSCRIBERS_EMIT(&identities->subscribers, identity_events, on_extensions_changed, name);
    SUBSCRIBERS_EMIT(&identities->subscribers, identity_events, on_changed, name);
}

/* A newer node may have stored a rule that this one does not know. The identity then stays as it
 * was, and the default, which must exist, is the built-in one if it had no earlier form. */
static void note_unenforceable(struct identities *identities, const char *name, struct error *err) {
    error_set(err, ERR_UNAVAILABLE,
              "this node cannot enforce the policy of the identity %s, so it starts no sessions; "
              "upgrade it, or apply a policy that it knows (%s)",
              name, err->message);
    log_error("%s", err->message);
    json_object_set_new(identities->unenforceable, name, json_clean(err->message));
}

/* A pause holds also on a node that cannot enforce the identity's latest policy. */
static void note_pause(struct identities *identities, const char *name, const json_t *pause) {
    const struct identity *last = identities_find(identities, name);
    if (json_int_or(pause, "count", 0) > json_int_or(last ? last->pause : NULL, "count", 0))
        SUBSCRIBERS_EMIT(&identities->subscribers, identity_events, on_paused, name,
                         json_text_at(pause, "key"));
}

static void on_identity_changed(void *user, const char *name) {
    struct identities *identities = user;
    const json_t *entry = config_identity(identities->editor.store->content, name);
    note_pause(identities, name, json_at(entry, "pause"));
    json_object_del(identities->unenforceable, name);
    if (!json_at(entry, "policy") && !is_default(name)) {
        replace(identities, name, NULL);
        return;
    }
    struct error err;
    struct identity *identity = identity_new(name, entry, identities->allow, &err);
    if (identity)
        replace(identities, name, identity);
    else
        note_unenforceable(identities, name, &err);
}

static void on_identity_deleted(void *user, const char *name, const char *by) {
    struct identities *identities = user;
    SUBSCRIBERS_EMIT(&identities->subscribers, identity_events, on_deleted, name, by);
}

static void on_packages_fetched(void *user) {
    struct identities *identities = user;
    SUBSCRIBERS_EMIT(&identities->subscribers, identity_events, on_packages_arrived);
}

struct identities *identities_new(uv_loop_t *loop, struct config_store *store,
                                  struct audit_log *audit, const struct data_folder *data,
                                  const json_t *allow) {
    static const struct config_events events = {.on_identity_changed = on_identity_changed,
                                                .on_identity_deleted = on_identity_deleted,
                                                .on_packages_fetched = on_packages_fetched};
    struct identities *identities = memory_new(sizeof *identities);
    *identities = (struct identities){.editor = {loop, store, audit},
                                      .data = data,
                                      .allow = allow,
                                      .unenforceable = json_object()};
    const char *name;
    json_t *entry;
    struct error err;
    replace(identities, CONFIG_DEFAULT_IDENTITY,
            identity_new(CONFIG_DEFAULT_IDENTITY, NULL, allow, &err));
    json_object_foreach (json_at(store->content, "identities"), name, entry)
        on_identity_changed(identities, name);
    subscribers_add(&store->subscribers, &events, identities);
    return identities;
}

void identities_subscribe(struct identities *identities, const struct identity_events *events,
                          void *user) {
    subscribers_add(&identities->subscribers, events, user);
}

json_t *identities_names(const struct identities *identities, const struct principal *principal) {
    json_t *names = json_array(), *entry;
    const char *name;
    if (principal_opens(principal, CONFIG_DEFAULT_IDENTITY))
        json_array_append_new(names, json_string(CONFIG_DEFAULT_IDENTITY));
    json_object_foreach (json_at(identities->editor.store->content, "identities"), name, entry)
        if (!is_default(name) && principal_opens(principal, name) &&
            identities_find(identities, name))
            json_array_append_new(names, json_string(name));
    return names;
}

static bool is_uuid(const char *text) {
    static const char pattern[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    size_t i = 0;
    while (pattern[i] && (pattern[i] == '-' ? text[i] == '-' : text_hex_digit(text[i]) >= 0))
        i++;
    return !pattern[i] && !text[i];
}

const char *identities_choose_project(const struct identities *identities,
                                      const struct principal *asker, const char *project,
                                      struct error *err) {
    if (!project || (is_uuid(project) && !identities_find(identities, project)))
        project = principal_own_identity(asker);
    if (!principal_opens(asker, project)) {
        error_set(err, ERR_DENIED,
                  "a project is an identity, and this key does not open \"%.80s\"; GET "
                  "/v1/projects lists those that it does",
                  project);
        return NULL;
    }
    return identities_require(identities, project, err) ? project : NULL;
}

const char *identities_built_in_date(const struct identities *identities) {
    return json_text_or(identities->editor.store->content, "createdAt", "");
}

bool identities_check_ready(const struct identities *identities, struct error *err) {
    const struct config_store *store = identities->editor.store;
    const json_t *why = json_object_iter_value(json_object_iter(identities->unenforceable));
    if (!store->ops->check_fresh(store, err))
        return false;
    return !why || error_set(err, ERR_UNAVAILABLE, "%s", json_string_value(why));
}

bool identities_check_packages(const struct identities *identities, const struct identity *identity,
                               struct error *err) {
    const struct config_store *store = identities->editor.store;
    size_t index;
    json_t *record;
    json_array_foreach (identity->extensions, index, record)
        if (!store->ops->check_package(store, json_text_or(record, "name", ""),
                                       json_text_or(record, "sha256", ""), err))
            return false;
    return true;
}

int identities_open_package(const struct identities *identities,
                            const struct launch_extension *extension, struct error *err) {
    const struct config_store *store = identities->editor.store;
    return store->ops->open_package(store, extension->name, extension->sha256, err);
}

json_t *identities_open_secrets(const struct identities *identities,
                                const struct identity *identity, struct error *err) {
    json_auto_t *values = json_object();
    const char *name;
    json_t *box;
    json_object_foreach (identity->secrets, name, box) {
        if (!policy_uses_secret(identity->policy, name))
            continue;
        json_t *value = secret_box_open(identities->data, identity->name, name, box);
        if (!value) {
            error_set(err, ERR_CONFLICT, "the stored secret \"%s\" cannot be opened; set it again",
                      name);
            return NULL;
        }
        json_object_set_new(values, name, value);
        if (json_string_length(value) > REDACT_MAX_SECRET) {
            error_set(err, ERR_CONFLICT,
                      "the secret \"%s\" is a client certificate; name it only in "
                      "browser.clientCertificates",
                      name);
            return NULL;
        }
    }
    return take_json(&values);
}

static json_t *open_certificate(const struct identities *identities,
                                const struct identity *identity, const char *name,
                                struct error *err) {
    json_auto_t *pem = secret_box_open(identities->data, identity->name, name,
                                       json_object_get(identity->secrets, name));
    json_t *packed = pem ? client_certificate_pack(json_span(pem), err) : NULL;
    if (!packed)
        error_set(err, ERR_CONFLICT,
                  "browser.clientCertificates needs the secret \"%s\" to hold a certificate and "
                  "its key; an admin can set it",
                  name);
    return packed;
}

bool identities_add_certificates(const struct identities *identities,
                                 const struct identity *identity, struct launch_settings *launch,
                                 struct error *err) {
    size_t index;
    json_t *rule;
    json_array_foreach (json_at(identity->policy->document, "browser.clientCertificates"), index,
                        rule) {
        const char *name = json_text_at(rule, "secret");
        json_t *packed = open_certificate(identities, identity, name, err);
        if (!packed)
            return false;
        json_object_set(packed, "origins", json_at(rule, "origins"));
        launch_settings_add_client_certificate(launch, packed,
                                               json_span(json_object_get(identity->secrets, name)));
    }
    return true;
}

bool identities_lack(const struct identities *identities, const char *name) {
    struct error err;
    if (!name)
        return false;
    const struct identity *identity = identities_find(identities, name);
    return !identity || !identities_check_packages(identities, identity, &err);
}

json_t *identities_list(const struct identities *identities, const struct principal *asker,
                        struct error *err) {
    if (!principal_check(asker, STAFF, NULL, err))
        return NULL;
    json_auto_t *names = identities_names(identities, asker);
    json_t *list = json_array(), *name;
    size_t index;
    json_array_foreach (names, index, name)
        json_array_append(list,
                          identities_find(identities, json_string_value(name))->policy->document);
    return list;
}

json_t *identities_show(const struct identities *identities, const struct principal *asker,
                        const char *name, struct error *err) {
    if (!principal_check(asker, STAFF, name, err))
        return NULL;
    const struct identity *identity = identities_require(identities, name, err);
    return identity ? json_incref(identity->policy->document) : NULL;
}

/* `credentials` gets those that were written inline, by the names of the secrets that they become.
 */
static json_t *read_policy(const struct principal *asker, const char *name, struct span text,
                           json_t **credentials, struct error *err) {
    if (!principal_check(asker, ROLE_ADMIN, name, err))
        return NULL;
    json_auto_t *document = json_read_document(text, err);
    *credentials = proxy_take_credentials(document);
    if (json_is_object(document) && !json_object_get(document, "name"))
        json_put(document, "name", json_string(name));
    if (!document || !policy_check(document, err)) {
        error_prefix(err, "the policy was refused");
        return NULL;
    }
    if (!text_equals(json_text_at(document, "name"), name)) {
        error_set(err, ERR_INVALID,
                  "the policy is named \"%s\", but the route names \"%s\"; make them agree",
                  json_text_at(document, "name"), name);
        return NULL;
    }
    return take_json(&document);
}

json_t *identities_check_policy(const struct identities *identities, const struct principal *asker,
                                const char *name, struct span text, struct error *err) {
    json_auto_t *credentials = NULL;
    json_auto_t *document = read_policy(asker, name, text, &credentials, err);
    if (!document)
        return NULL;
    const struct identity *identity = identities_find(identities, name);
    AUTO_POLICY const struct policy *policy = policy_new(document);
    if (identity && !extension_rules_check(policy, identity->extensions, err)) {
        error_prefix(err, CONFIG_POLICY_MISFIT);
        return NULL;
    }
    return take_json(&document);
}

json_t *identities_check_in_force(const struct identities *identities,
                                  const struct principal *asker, const char *name, struct span text,
                                  struct error *err) {
    json_auto_t *document = identities_check_policy(identities, asker, name, text, err);
    return document ? identity_policy_in_force(name, document, identities->allow) : NULL;
}

void identities_apply(struct identities *identities, struct principal *asker, const char *name,
                      struct span text, result_fn *on_result, void *user) {
    struct error err;
    json_auto_t *credentials = NULL;
    json_auto_t *document = read_policy(asker, name, text, &credentials, &err);
    if (!document) {
        callback_result(identities->editor.loop, on_result, user, NULL, &err);
        return;
    }
    json_t *boxes = json_object(), *value;
    const char *secret;
    json_object_foreach (credentials, secret, value)
        json_object_set_new(boxes, secret,
                            secret_box_seal(identities->data, name, secret, json_span(value)));
    AUTO_FREE char *pretty = json_pretty(document); /* as in a bundle's policy.json */
    json_t *logged = strlen(pretty) < LOGGED_POLICY_LIMIT ? document : NULL;
    struct audited_edit edit = {
        .edit = config_apply_policy,
        .change = {.by = asker->name,
                   .identity = name,
                   .value = json_pack("{sO so}", "policy", document, "secrets", boxes)},
        .audit_type = "policy.apply",
        .audit_fields = json_pack("{ss sO* ss}", "sha256", crypto_digest(span_of(pretty)).hex,
                                  "policy", logged, "identity", name),
        .result = identity_policy_in_force(name, document, identities->allow)};
    config_editor_submit(&identities->editor, &edit, on_result, user);
}

void identities_delete(struct identities *identities, struct principal *asker, const char *name,
                       result_fn *on_result, void *user) {
    struct error err;
    if (!principal_check(asker, ROLE_ADMIN, name, &err)) {
        callback_result(identities->editor.loop, on_result, user, NULL, &err);
        return;
    }
    struct audited_edit edit = {.edit = config_delete_identity,
                                .change = {.by = asker->name, .identity = name},
                                .audit_type = "policy.delete",
                                .audit_fields = json_pack("{ss}", "identity", name),
                                .result = json_pack("{ss sb}", "name", name, "deleted", true)};
    config_editor_submit(&identities->editor, &edit, on_result, user);
}

static void set_paused(struct identities *identities, struct principal *asker, const char *name,
                       bool is_paused, const char *reason, result_fn *on_result, void *user) {
    struct error err;
    if (!principal_check(asker, is_paused ? OPERATORS : ROLE_ADMIN, name, &err)) {
        callback_result(identities->editor.loop, on_result, user, NULL, &err);
        return;
    }
    struct audited_edit edit = {
        .edit = is_paused ? config_pause_identity : config_resume_identity,
        .change = {.by = asker->name, .identity = name, .value = json_string(reason)},
        .audit_type = is_paused ? "identity.pause" : "identity.resume",
        .audit_fields = json_pack("{ss ss*}", "identity", name, "reason", reason),
        .is_audited_after = is_paused,
        .result = json_pack("{ss sb}", "name", name, "paused", is_paused)};
    config_editor_submit(&identities->editor, &edit, on_result, user);
}

void identities_pause(struct identities *identities, struct principal *asker, const char *name,
                      const char *reason, result_fn *on_result, void *user) {
    set_paused(identities, asker, name, true, reason, on_result, user);
}

void identities_resume(struct identities *identities, struct principal *asker, const char *name,
                       result_fn *on_result, void *user) {
    set_paused(identities, asker, name, false, NULL, on_result, user);
}

json_t *identities_list_paused(const struct identities *identities, const struct principal *asker,
                               struct error *err) {
    if (!principal_check(asker, STAFF, NULL, err))
        return NULL;
    json_auto_t *names = identities_names(identities, asker);
    json_t *list = json_array(), *name;
    size_t index;
    json_array_foreach (names, index, name) {
        const struct identity *identity = identities_find(identities, json_string_value(name));
        if (!identity_is_paused(identity))
            continue;
        json_t *pause = json_pack("{sO}", "identity", name);
        json_object_update(pause, identity->pause);
        json_object_del(pause, "count");
        json_array_append_new(list, pause);
    }
    return list;
}
