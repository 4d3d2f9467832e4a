/* Makes the server's maps say what settings.json says, with the effects of a local change. */
#include "orchestrator/fleet/config/config_state.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/policy/policy.h"
#include "orchestrator/data/fleet_secrets.h"
#include "orchestrator/fleet/config/packages.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/sessions/pool.h"

#define MEMORY "endings.json" /* in the data folder: {formatVersion, endings} */
#define MEMORY_FORMAT 1

/* Open requests hold a key's object, so one that stays valid stays the same object. */
static void apply_keys(struct server *server, json_t *keys) {
    const char *name, *hash;
    json_t *key;
    void *next;
    json_object_foreach_safe (server->keys, next, hash, key) {
        const json_t *stored = json_object_get(keys, key_name(key));
        if (!keys_is_own_name(key_name(key)) &&
            (!text_equals(json_text_at(stored, "hash"), hash) || json_text_at(stored, "revokedAt")))
            keys_withdraw(server, hash);
    }
    json_object_foreach (keys, name, key) {
        hash = json_text_or(key, "hash", "");
        if (!json_text_at(key, "revokedAt") && !json_object_get(server->keys, hash))
            json_object_set_new(server->keys, hash, json_deep_copy(key));
    }
}

/* Returns whether that changed anything. */
static bool mirror(json_t *map, const char *name, const json_t *value) {
    if (!value)
        return json_object_del(map, name) == 0;
    return !json_equal(json_object_get(map, name), value) &&
           json_object_set_new(map, name, json_deep_copy(value)) == 0;
}

static void apply_identity(struct shared *shared, const char *name, const json_t *identity) {
    struct server *server = shared->fleet->server;
    json_t *policy = json_at(identity, "policy");
    struct error err;
    if (policy && !json_equal(policy, json_object_get(server->identities, name)) &&
        !policy_check(policy, &err)) {
        error_set(&shared->unenforceable, ERR_UNAVAILABLE,
                  "this node cannot enforce the policy of the identity %s, so it starts no "
                  "sessions; upgrade it, or apply a policy that it knows (%s)",
                  name, err.message);
        log_error("%s", shared->unenforceable.message);
        return;
    }
    mirror(server->identities, name, policy);
    mirror(server->secrets, name, json_at(identity, "secrets"));
    mirror(server->applied, name, json_at(identity, "applied"));
    if (mirror(server->data.extensions, name, json_at(identity, "extensions")) && server->pool)
        pool_forget(server->pool, name);
}

void shared_apply(struct shared *shared) {
    struct server *server = shared->fleet->server;
    const json_t *content = shared->document.content;
    json_t *identities = json_at(content, "identities"), *value;
    json_auto_t *names = json_copy(server->secrets); /* which has every identity in force */
    const char *name;
    struct error err;
    apply_keys(server, json_at(content, "keys"));
    shared->unenforceable.kind = 0;
    json_object_update(names, identities);
    json_object_foreach (names, name, value)
        apply_identity(shared, name, json_object_get(identities, name));
    packages_want(shared->fleet, json_at(content, "packages"));
    if (!fleet_secrets_trust_one(json_text_or(content, "signingKey", ""), &server->data, &err))
        log_error("the fleet's newest signing key: %s", err.message);
    if (server->pool)
        pool_refill(server->pool);
}

struct note {
    int data_fd;
    int64_t endings;
};

static bool write_note(void *user, struct error *err) {
    const struct note *note = user;
    json_auto_t *memory =
        json_pack("{si sI}", "formatVersion", MEMORY_FORMAT, "endings", (json_int_t)note->endings);
    AUTO_FREE char *text = json_pretty(memory);
    return file_replace(note->data_fd, MEMORY, span_of(text), 0600, err);
}

static void noted(void *note, const struct error *failure) {
    if (failure)
        log_error("%s", failure->message);
    free(note);
}

void shared_apply_endings(struct shared *shared) {
    struct server *server = shared->fleet->server;
    const json_t *content = shared->document.content;
    const char *name;
    json_t *each;
    if (json_int_or(content, "endings", 0) == shared->endings)
        return;
    json_object_foreach (json_at(content, "keys"), name, each)
        if (json_int_or(each, "ending", 0) > shared->endings)
            keys_end_sessions(server, name, json_text_at(each, "revokedBy"));
    json_object_foreach (json_at(content, "deleted"), name, each)
        if (json_int_or(each, "ending", 0) > shared->endings)
            identities_end(server, name, json_text_at(each, "by"));
    shared->endings = json_int_or(content, "endings", 0);
    struct note *note = memory_new(sizeof *note);
    *note = (struct note){server->data.fd, shared->endings};
    serial_run(server->profile_work, write_note, noted, note); /* after the profiles are removed */
}

bool shared_recall(struct shared *shared, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    shared->endings = -1;
    if (!file_read(shared->fleet->server->data.fd, MEMORY, &text, err))
        return err->kind == ERR_NOT_FOUND;
    json_auto_t *memory = json_read_document(bytes_span(&text), err);
    shared->endings = json_int_or(memory, "endings", -1);
    return (json_int_or(memory, "formatVersion", 0) == MEMORY_FORMAT && shared->endings >= 0) ||
           error_set(err, ERR_CONFLICT,
                     MEMORY " in the data folder is damaged, or from a newer Vitrine; remove it, "
                            "or upgrade");
}

/* A new node has nothing to end, and a restored document may count fewer than were seen. */
bool shared_remember(struct shared *shared, struct error *err) {
    int64_t endings = json_int_or(shared->document.content, "endings", 0);
    if (shared->endings >= 0 && shared->endings <= endings)
        return true;
    shared->endings = endings;
    return write_note(&(struct note){shared->fleet->server->data.fd, endings}, err);
}
