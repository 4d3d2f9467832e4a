#include "orchestrator/server/access/signing_keys.h"

#include "base/memory.h"

struct signing_keys {
    const struct config_store *store;
    struct audit_log *audit;
    struct data_folder *data;
};

struct signing_keys *signing_keys_new(const struct config_store *store, struct audit_log *audit,
                                      struct data_folder *data) {
    struct signing_keys *keys = memory_new(sizeof *keys);
    *keys = (struct signing_keys){store, audit, data};
    return keys;
}

json_t *signing_keys_list(const struct signing_keys *keys, const struct principal *asker,
                          struct error *err) {
    if (!principal_check(asker, STAFF, NULL, err))
        return NULL;
    AUTO_FREE char *folder = memory_format("/proc/self/fd/%d", keys->data->fd);
    struct trust trust = {0};
    if (!trust_add_data_folder(&trust, folder, err))
        return NULL;
    json_t *list = json_array();
    for (size_t i = 0; i < trust.count; i++) {
        AUTO_FREE char *file = minisign_public_write(&trust.keys[i]);
        json_array_append_new(list, json_pack("{ss sb ss}", "id", minisign_id(&trust.keys[i]).text,
                                              "current", i == 0, "publicKey", file));
    }
    return list;
}

/* The entry comes first, so the old key signs the entry that names the new one. */
json_t *signing_keys_rotate(struct signing_keys *keys, const struct principal *asker,
                            struct error *err) {
    if (!principal_check(asker, ROLE_ADMIN, NULL, err) ||
        !keys->store->ops->check_may_rotate(keys->store, err))
        return NULL;
    unsigned char seed[crypto_sign_SEEDBYTES];
    struct minisign_secret next;
    randombytes_buf(seed, sizeof seed);
    minisign_from_seed(seed, &next);
    AUTO_FREE char *file = minisign_public_write(&next.public);
    json_t *fields = json_pack("{ss ss}", "to", minisign_id(&next.public).text, "publicKey", file);
    if (!audit_write(keys->audit, asker->name, "signing.rotate", fields, err))
        return NULL;
    if (!data_folder_rotate(keys->data, seed, false, err))
        return NULL;
    return signing_keys_list(keys, asker, err);
}
