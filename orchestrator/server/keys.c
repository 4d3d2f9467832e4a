#include "orchestrator/server/keys.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/server/audit.h"

struct key_text keys_generate(void) {
    struct key_text key = {"vk_"};
    crypto_random_hex(key.text + 3, 48);
    return key;
}

static bool make_admin_key(struct server *server, struct error *err) {
    struct key_text key = keys_generate();
    AUTO_FREE char *line = memory_format("%s\n", key.text);
    /* The catalog first: a crash between the two leaves no file, and the next start tries again. */
    json_auto_t *rows = catalog_run_now(
        server->catalog,
        "INSERT OR REPLACE INTO keys VALUES ('admin', ?, 'admin', '[]', ?, NULL, NULL)",
        json_pack("[ss]", crypto_digest(span_of(key.text)).hex, clock_format(clock_wall_ms()).text),
        err);
    return rows &&
           audit_write(server, NULL, "key.create",
                       json_pack("{ss ss s[]}", "name", "admin", "role", "admin", "identities"),
                       err) &&
           file_replace(server->data.fd, DATA_ADMIN_KEY, span_of(line), 0600, err);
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

struct key_text keys_make_temporary(struct server *server) {
    struct key_text key = keys_generate();
    json_object_set_new(server->keys, crypto_digest(span_of(key.text)).hex,
                        json_pack("{ss ss s[s]}", "name", KEY_TEMPORARY_NAME, "role", "agent",
                                  "identities", "default"));
    return key;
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
