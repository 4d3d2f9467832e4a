#include "orchestrator/fleet/import/import_config.h"

#include "base/clock.h"
#include "base/memory.h"
#include "identity/policy/policy.h"
#include "orchestrator/fleet/config/config_document.h"
#include "orchestrator/fleet/config/packages.h"
#include "orchestrator/store/package_folder.h"
#include "orchestrator/store/secret_box.h"

#define NAMED_CLASHES 4

struct change {
    const struct import_job *job;
    const json_t *plan;
    json_t *packages;
};

json_t *import_config_entry(const json_t *config, const struct source *source) {
    return json_object_get(json_at(config, "imports"), source->instance);
}

static bool is_default(const char *identity) {
    return text_equals(identity, CONFIG_DEFAULT_IDENTITY);
}

static bool check_renames(const struct import_job *job, struct error *err) {
    const char *old;
    json_t *new;
    json_object_foreach (json_at(job->renamed, "identities"), old, new) {
        if (!is_default(old) && !config_identity(job->source->config, old))
            return error_set(err, ERR_NOT_FOUND,
                             "--rename-identity: the server has no identity \"%s\"", old);
        if (is_default(json_string_value(new)))
            return error_set(err, ERR_INVALID,
                             "--rename-identity: \"default\" is built in; choose another name");
    }
    json_object_foreach (json_at(job->renamed, "keys"), old, new) {
        if (!config_key(job->source->config, old))
            return error_set(err, ERR_NOT_FOUND, "--rename-key: the server has no key \"%s\"", old);
        if (text_has_word(CONFIG_ADMIN_KEY " " CONFIG_TEMPORARY_KEY, json_string_value(new)))
            return error_set(err, ERR_INVALID,
                             "--rename-key: \"%s\" is built in; choose another name",
                             json_string_value(new));
    }
    return true;
}

static bool add_once(json_t *table, const char *name, json_t *entry, struct error *err) {
    if (json_object_get(table, name))
        return error_set(err, ERR_CONFLICT, "two of the server's names would both become \"%s\"",
                         name);
    return json_object_set(table, name, entry) == 0;
}

static bool plan_identity(const struct import_job *job, const char *old, const json_t *stored,
                          json_t *identities, struct error *err) {
    const char *name = import_name(job, "identities", old), *secret;
    json_auto_t *identity = json_deep_copy(stored) ?: json_pack("{s{}}", "secrets");
    json_t *box;
    json_object_del(identity, "name");
    if (!text_equals(name, old)) {
        if (!json_at(identity, "policy"))
            json_put(identity, "policy", policy_default());
        json_put(identity, "policy.name", json_string(name));
        if (!policy_check(json_at(identity, "policy"), err))
            return error_prefix(err, "the identity %s", name);
    }
    json_object_foreach (json_at(stored, "secrets"), secret, box) {
        json_auto_t *value = secret_box_open(&job->source->data, old, secret, box);
        if (!value)
            return error_set(err, ERR_CONFLICT,
                             "the secret %s of the identity %s is damaged; start the server, and "
                             "set it again or delete it",
                             secret, old);
        json_object_set_new(json_at(identity, "secrets"), secret,
                            secret_box_seal(job->node->data, name, secret, json_span(value)));
    }
    return add_once(identities, name, identity, err);
}

/* A fleet's own admin key comes from its secrets, so the server's becomes an ordinary one. */
static bool plan_key(const struct import_job *job, const char *old, const json_t *stored,
                     json_t *keys, struct error *err) {
    json_auto_t *key = json_deep_copy(stored);
    json_t *identity;
    size_t index;
    import_rename(job, "keys", key, "name");
    import_rename(job, "keys", key, "issuer");
    if (text_equals(json_text_at(key, "name"), CONFIG_ADMIN_KEY))
        json_put(key, "name", json_sprintf(CONFIG_ADMIN_KEY "-%.8s", job->source->instance));
    if (text_equals(old, CONFIG_ADMIN_KEY))
        json_object_set(job->report, "adminKey", json_at(key, "name"));
    json_array_foreach (json_at(stored, "identities"), index, identity)
        json_string_set(json_array_get(json_at(key, "identities"), index),
                        import_name(job, "identities", json_string_value(identity)));
    return add_once(keys, json_text_at(key, "name"), key, err);
}

json_t *import_config_plan(const struct import_job *job, const char *admin_key, struct error *err) {
    const json_t *config = job->source->config;
    json_auto_t *plan = json_pack("{s{} s{}}", "identities", "keys");
    json_t *identities = json_at(plan, "identities"), *stored;
    struct digest admin_hash = crypto_digest(span_of(admin_key));
    const char *name;
    if (!check_renames(job, err))
        return NULL;
    json_object_foreach (json_at(config, "identities"), name, stored)
        if (!plan_identity(job, name, stored, identities, err))
            return NULL;
    if (!config_identity(config, CONFIG_DEFAULT_IDENTITY) &&
        !is_default(import_name(job, "identities", CONFIG_DEFAULT_IDENTITY)) &&
        !plan_identity(job, CONFIG_DEFAULT_IDENTITY, NULL, identities, err))
        return NULL;
    json_object_foreach (json_at(config, "keys"), name, stored)
        if (!text_equals(json_text_at(stored, "hash"), admin_hash.hex) &&
            !plan_key(job, name, stored, json_at(plan, "keys"), err))
            return NULL;
    return json_incref(plan);
}

static bool was_made_by(const json_t *entry, const json_t *config, const char *identity) {
    const json_t *generation = json_object_get(json_at(entry, "identities"), identity);
    return generation && json_integer_value(generation) == config_generation(config, identity);
}

static void add_clash(size_t *count, const char *kind, const char *name, struct error *err) {
    if (++*count == 1)
        error_set(err, ERR_CONFLICT, "the fleet already has the %s \"%s\"", kind, name);
    else if (*count <= NAMED_CLASHES)
        error_set(err, ERR_CONFLICT, "%s, the %s \"%s\"", err->message, kind, name);
}

static bool check_names(const struct change *change, const json_t *config, struct error *err) {
    const json_t *entry = import_config_entry(config, change->job->source);
    const char *name;
    json_t *value;
    size_t count = 0;
    json_object_foreach (json_at(change->plan, "identities"), name, value)
        if (config_identity(config, name) && !was_made_by(entry, config, name))
            add_clash(&count, "identity", name, err);
    json_object_foreach (json_at(change->plan, "keys"), name, value)
        if (config_key(config, name))
            add_clash(&count, "key", name, err);
    if (count > NAMED_CLASHES)
        error_set(err, ERR_CONFLICT, "%s and %zu more", err->message, count - NAMED_CLASHES);
    return !count || error_set(err, ERR_CONFLICT,
                               "%s; give the server's other names with --rename-identity OLD=NEW "
                               "and --rename-key OLD=NEW",
                               err->message);
}

bool import_config_check(const struct import_job *job, const json_t *plan, struct error *err) {
    return check_names(&(struct change){job, plan, NULL}, job->config, err);
}

static bool send_packages(const struct change *change, struct error *err) {
    const struct import_job *job = change->job;
    const char *name;
    json_t *identity, *record;
    size_t index;
    json_object_foreach (json_at(change->plan, "identities"), name, identity) {
        json_array_foreach (json_at(identity, "extensions"), index, record) {
            const char *sha256 = json_text_or(record, "sha256", "");
            if (json_object_get(change->packages, sha256))
                continue;
            AUTO_FD int fd = package_folder_open(job->source->data.extensions_fd,
                                                 json_text_or(record, "name", ""), sha256, err);
            json_t *stored = fd < 0 ? NULL : packages_put(job->node, fd, sha256, err);
            if (!stored)
                return error_prefix(err, "an extension of the identity %s", name);
            json_object_set_new(change->packages, sha256, stored);
        }
    }
    return true;
}

static json_t *public_keys(const struct trust *trust) {
    json_t *keys = json_array();
    for (size_t i = 0; i < trust->count; i++) {
        AUTO_FREE char *text = minisign_public_write(&trust->keys[i]);
        json_array_append_new(keys, json_string(text));
    }
    return keys;
}

static bool add_identities(void *user, json_t *config, struct error *err) {
    const struct change *change = user;
    const struct source *source = change->job->source;
    AUTO_FREE char *path = memory_format("imports.%s.publicKeys", source->instance);
    const char *name;
    json_t *identity;
    if (!check_names(change, config, err))
        return false;
    json_put(config, path, public_keys(&source->trust));
    json_t *entry = import_config_entry(config, source);
    if (!json_at(entry, "identities"))
        json_put(entry, "identities", json_object());
    json_object_foreach (json_at(change->plan, "identities"), name, identity) {
        json_object_set_new(json_at(config, "identities"), name, json_deep_copy(identity));
        json_object_set_new(json_at(entry, "identities"), name,
                            json_integer(config_generation(config, name)));
    }
    return json_object_update(json_at(config, "packages"), change->packages) == 0;
}

bool import_config_begin(const struct import_job *job, const json_t *plan,
                         struct signed_document *document, struct error *err) {
    json_auto_t *packages = json_object();
    struct change change = {job, plan, packages};
    return send_packages(&change, err) &&
           config_document_change(job->node, add_identities, &change, document, err);
}

static bool add_keys(void *user, json_t *config, struct error *err) {
    const struct change *change = user;
    json_t *entry = import_config_entry(config, change->job->source);
    if (!entry)
        return error_set(err, ERR_CONFLICT, "settings.json has lost the import's first step");
    if (!check_names(change, config, err))
        return false;
    json_object_update(json_at(config, "keys"), json_at(change->plan, "keys"));
    json_put(entry, "keys", json_names(json_at(change->plan, "keys")));
    json_object_set(entry, "renamed", change->job->renamed);
    json_put(entry, "finishedAt", json_string(clock_format(clock_wall_ms()).text));
    return true;
}

bool import_config_finish(const struct import_job *job, const json_t *plan, struct error *err) {
    AUTO_DOCUMENT struct signed_document document = {0};
    if (!config_document_change(job->node, add_keys, &(struct change){job, plan, NULL}, &document,
                                err))
        return false;
    const json_t *entry = import_config_entry(document.content, job->source);
    const char *name;
    json_t *generation;
    if (config_identity(plan, CONFIG_DEFAULT_IDENTITY))
        import_warn(job, json_string("The fleet's identity \"default\" is now the server's."));
    json_object_foreach (json_at(entry, "identities"), name, generation)
        if (!config_identity(plan, name) && was_made_by(entry, document.content, name))
            import_warn(job,
                        json_sprintf("An earlier attempt made the identity %s, and this one "
                                     "did not; delete it from the fleet if you do not want it.",
                                     name));
    return true;
}
