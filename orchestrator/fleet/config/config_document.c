#include "orchestrator/fleet/config/config_document.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define KEY "settings.json"
#define FORMAT 1

static bool check_format(const json_t *content, struct error *err) {
    if (!json_object_size(content))
        return error_set(err, ERR_CONFLICT,
                         KEY ", with the fleet's keys and identities, is gone from the bucket; "
                             "restore it");
    return json_int_or(content, "formatVersion", 0) == FORMAT ||
           error_set(err, ERR_CONFLICT,
                     KEY " in the bucket is from a newer Vitrine; upgrade this node");
}

static void found(json_t *content, const char *signing_key) {
    json_object_update_new(content, json_pack("{si ss s{}}", "formatVersion", FORMAT, "signingKey",
                                              signing_key, "packages"));
    json_object_update_new(content, config_new(clock_format(clock_wall_ms()).text));
}

struct joining {
    const struct fleet_secrets *secrets;
    const char *signing_key;
    bool may_found, rotates;
};

/* Nodes that still run on the secrets from before a rotation learn the new public key from here. */
static bool join(void *user, json_t *content, struct error *err) {
    struct joining *joining = user;
    if (!json_object_size(content) && joining->may_found)
        found(content, joining->signing_key);
    if (!check_format(content, err))
        return false;
    const char *newest = json_text_or(content, "signingKey", "");
    joining->rotates =
        !text_equals(newest, joining->signing_key) && fleet_secrets_list(joining->secrets, newest);
    if (joining->rotates)
        json_put(content, "signingKey", json_string(joining->signing_key));
    return true;
}

bool config_document_join(const struct node *node, const struct fleet_secrets *secrets,
                          struct audit_log *audit, bool may_found, struct signed_document *document,
                          struct error *err) {
    const struct minisign_public *public = &node->data->signing.public;
    AUTO_FREE char *signing_key = minisign_public_write(public);
    struct joining joining = {secrets, signing_key, may_found, false};
    if (!signed_document_change(&node->documents, KEY, join, &joining, document, err))
        return false;
    if (!joining.rotates)
        return true;
    return audit_write(
        audit, NULL, "signing.rotate",
        json_pack("{ss ss}", "to", minisign_id(public).text, "publicKey", signing_key), err);
}

bool config_document_read(const struct node *node, struct signed_document *document,
                          struct error *err) {
    if (signed_document_read(&node->documents, KEY, document, err))
        return check_format(document->content, err);
    return err->kind == ERR_NOT_FOUND && check_format(NULL, err);
}

struct editing {
    config_edit_fn *edit;
    const struct config_change *change;
    json_t *package;
    bool was_refused; /* by `edit` */
};

static void drop_unused_packages(json_t *content) {
    json_t *used = json_object(), *identity, *record;
    const char *name;
    size_t index;
    json_object_foreach (json_at(content, "identities"), name, identity) {
        json_array_foreach (json_at(identity, "extensions"), index, record) {
            const char *sha256 = json_text_at(record, "sha256");
            json_object_set(used, sha256, json_object_get(json_at(content, "packages"), sha256));
        }
    }
    json_put(content, "packages", used);
}

static bool edit_content(void *user, json_t *content, struct error *err) {
    struct editing *editing = user;
    if (!check_format(content, err))
        return false;
    editing->was_refused = !config_edit(content, editing->edit, editing->change, err);
    if (editing->was_refused)
        return false;
    if (editing->package)
        json_object_set(json_at(content, "packages"), json_text_at(editing->package, "sha256"),
                        editing->package);
    drop_unused_packages(content);
    return true;
}

bool config_document_edit(const struct node *node, config_edit_fn *edit,
                          const struct config_change *change, json_t *package,
                          struct signed_document *document, struct error *err) {
    struct editing editing = {edit, change, package, false};
    if (signed_document_change(&node->documents, KEY, edit_content, &editing, document, err))
        return true;
    if (editing.was_refused || err->kind == ERR_TOO_LARGE)
        return false;
    if (err->kind == ERR_UNAVAILABLE)
        return error_prefix(err, "the fleet's bucket did not confirm the change, which may or may "
                                 "not take effect; make it again");
    err->kind = ERR_UNAVAILABLE; /* What is wrong with the bucket is no fault of the request. */
    return error_prefix(err, "nothing was changed");
}

bool config_document_read_if_founded(const struct node *node, struct signed_document *document,
                                     struct error *err) {
    if (signed_document_read(&node->documents, KEY, document, err))
        return check_format(document->content, err);
    return err->kind == ERR_NOT_FOUND;
}

struct changing {
    const char *signing_key;
    bool (*edit)(void *user, json_t *content, struct error *err);
    void *user;
};

static bool change_content(void *user, json_t *content, struct error *err) {
    const struct changing *changing = user;
    if (!json_object_size(content))
        found(content, changing->signing_key);
    if (!check_format(content, err) || !changing->edit(changing->user, content, err))
        return false;
    drop_unused_packages(content);
    return true;
}

bool config_document_change(const struct node *node,
                            bool (*edit)(void *user, json_t *content, struct error *err),
                            void *user, struct signed_document *document, struct error *err) {
    AUTO_FREE char *signing_key = minisign_public_write(&node->data->signing.public);
    return signed_document_change(&node->documents, KEY, change_content,
                                  &(struct changing){signing_key, edit, user}, document, err);
}
