#include "orchestrator/server/access/keys.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/server/sessions/sessions.h"

static bool write_admin_key(struct server *server, const char *key, struct error *err) {
    AUTO_FREE char *line = memory_format("%s\n", key);
    return audit_write(server, NULL, "key.create",
                       json_pack("{ss ss s[]}", "name", "admin", "role", "admin", "identities"),
                       err) &&
           file_replace(server->data.fd, DATA_ADMIN_KEY, span_of(line), 0600, err);
}

static bool make_admin_key(struct server *server, struct error *err) {
    struct key_text key = keys_generate();
    /* The catalog first: a crash between the two leaves no file, and the next start tries again. */
    json_auto_t *rows = catalog_run_now(
        server->catalog,
        "INSERT OR REPLACE INTO keys VALUES ('admin', ?, 'admin', '[]', ?, NULL, NULL)",
        json_pack("[ss]", crypto_digest(span_of(key.text)).hex, clock_format(clock_wall_ms()).text),
        err);
    return rows && write_admin_key(server, key.text, err);
}

bool keys_load(struct server *server, struct error *err) {
    json_auto_t *admin =
        catalog_run_now(server->catalog, "SELECT name FROM keys WHERE name = 'admin'", NULL, err);
    bool has_admin =
        json_array_size(admin) && faccessat(server->data.fd, DATA_ADMIN_KEY, F_OK, 0) == 0;
    if (!admin || (!has_admin && !make_admin_key(server, err)))
        return false;
    json_auto_t *rows = catalog_run_now(
        server->catalog,
        "SELECT hash, name, role, identities_json, issuer FROM keys WHERE revoked_at IS NULL", NULL,
        err);
    server->keys = json_object();
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        json_object_set(server->keys, json_text_or(row, "hash", ""), row);
    return rows != NULL;
}

/* Takes `identities`. */
static void add_own(struct server *server, const char *text, const char *name, const char *role,
                    json_t *identities) {
    struct digest hash = crypto_digest(span_of(text));
    json_object_set_new(server->keys, hash.hex,
                        json_pack("{ss ss ss so}", "hash", hash.hex, "name", name, "role", role,
                                  "identities", identities));
}

bool keys_load_given(struct server *server, const char *admin_key, struct error *err) {
    AUTO_BYTES struct bytes copy = {.limit = KIB};
    server->keys = json_object();
    add_own(server, admin_key, "admin", "admin", json_array());
    return (file_read(server->data.fd, DATA_ADMIN_KEY, &copy, err) &&
            span_equals(span_trim(bytes_span(&copy)), admin_key)) ||
           write_admin_key(server, admin_key, err);
}

struct key_text keys_make_temporary(struct server *server) {
    struct key_text key = keys_generate();
    add_own(server, key.text, KEY_TEMPORARY_NAME, "agent", json_pack("[s]", "default"));
    return key;
}

void keys_withdraw(struct server *server, const char *hash) {
    json_object_set_new(json_object_get(server->keys, hash), "revoked",
                        json_true()); /* for its open requests */
    json_object_del(server->keys, hash);
}

void keys_end_sessions(struct server *server, const char *name, const char *by) {
    sessions_end_matching(server->sessions, "key", name, "keyRevoked", by);
    sessions_tell_all(server->sessions, json_pack("{ss ss}", "type", "keyRevoked", "key", name));
}

bool keys_is_own_name(const char *name) {
    return text_equals(name, "admin") || text_equals(name, KEY_TEMPORARY_NAME);
}

bool keys_name_taken(const char *name, struct error *err) {
    return error_set(err, ERR_CONFLICT, "there is, or was, a key named \"%s\"; choose another name",
                     name);
}

bool keys_not_found(struct error *err) {
    return error_set(err, ERR_NOT_FOUND, "there is no such key; `vitrine key list` shows them");
}

json_t *keys_find(const struct server *server, const char *text) {
    return json_object_get(server->keys, crypto_digest(span_trim(span_of(text))).hex);
}

const char *const key_role_names[] = {"agent", "operator", "auditor", "admin", NULL};

enum role key_role(const json_t *key) {
    for (size_t i = 0; key_role_names[i] && !json_object_get(key, "revoked"); i++)
        if (text_equals(json_text_at(key, "role"), key_role_names[i]))
            return 1 << i;
    return 0;
}

const char *key_name(const json_t *key) {
    return json_text_at(key, "name");
}

bool key_opens(const json_t *key, const char *identity) {
    const json_t *identities = json_object_get(key, "identities");
    if (!json_array_size(identities))
        return key_role(key) != ROLE_AGENT || text_equals(identity, "default");
    return json_lists(identities, identity);
}
