#include "orchestrator/fleet/profiles/bucket_lease.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/fleet/profiles/bucket_contexts.h"
#include "profiles/context.h"

#define FORMAT 1

struct edit {
    const struct bucket_lease *lease;
    const json_t *wanted, *entries;
    json_t *seen;    /* the head that the node saw when it decided to take the lease */
    json_t *retired; /* entries that leave the head */
    bool refused;
};

static char *marker_name(const struct profile_folder *folder) {
    return memory_format("%s %s.json", folder->identity, folder->context);
}

static bool write_marker(const struct bucket_lease *lease, struct error *err) {
    const struct profile_folder *folder = &lease->place.folder;
    json_auto_t *marker =
        json_pack("{si ss ss sI ss sI}", "formatVersion", FORMAT, "identity", folder->identity,
                  "context", folder->context, "generation", (json_int_t)lease->place.generation,
                  "token", lease->token, "base", (json_int_t)lease->base);
    AUTO_FREE char *name = marker_name(folder), *text = json_pretty(marker);
    return file_replace(lease->markers_fd, name, span_of(text), 0600, err);
}

bool bucket_lease_load(struct bucket_lease *lease, const char *marker, struct error *err) {
    struct profile_folder *folder = &lease->place.folder;
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    if (!file_read(lease->markers_fd, marker, &text, err))
        return false;
    json_auto_t *read = json_read_document(bytes_span(&text), err);
    TEXT_SET(folder->identity, json_text_or(read, "identity", ""));
    TEXT_SET(folder->context, json_text_or(read, "context", ""));
    lease->place.generation = json_int_or(read, "generation", -1);
    TEXT_SET(lease->token, json_text_or(read, "token", ""));
    lease->base = json_int_or(read, "base", 0);
    bool has_names = text_is_name(folder->identity) && text_is_name(folder->context) &&
                     text_is_name(lease->token);
    bool is_known = json_int_or(read, "formatVersion", 0) == FORMAT;
    return (is_known && has_names && lease->place.generation >= 0) ||
           error_set(err, ERR_CONFLICT,
                     "leases/%s in the data folder is damaged, or from a newer Vitrine; upgrade, "
                     "or remove it and lose what that profile has not sent",
                     marker);
}

static void let_go(struct bucket_lease *lease) {
    AUTO_FREE char *name = marker_name(&lease->place.folder);
    unlinkat(lease->markers_fd, name, 0); /* if it stays, the next start finds it stale */
    lease->token[0] = '\0';
    lease->confirmed = false;
}

json_t *bucket_lease_describe(const struct bucket_lease *lease, const char *token) {
    const struct node *node = lease->place.node;
    return json_pack("{ss ss ss}", "node", node->name, "instance", node->instance, "token", token);
}

static bool is_held(const struct bucket_lease *lease, const json_t *head) {
    return text_equals(json_text_at(head, "lease.token"), lease->token);
}

static bool refuse(struct edit *edit, struct error *err) {
    edit->refused = true;
    return error_set(err, ERR_CONFLICT, "another node has taken the profile; try again");
}

static bool change_head(struct bucket_lease *lease, bool (*how)(void *, json_t *, struct error *),
                        struct edit *edit, struct error *err) {
    edit->lease = lease;
    return signed_document_change(&lease->place.node->documents,
                                  head_key(&lease->place, HEAD_NAME).text, how, edit, &lease->head,
                                  err) ||
           head_blame_bucket(err);
}

static bool take(void *user, json_t *head, struct error *err) {
    struct edit *edit = user;
    if (is_held(edit->lease, head))
        return true;
    if (!json_equal(head, edit->seen))
        return refuse(edit, err);
    json_object_del(head, "fence");
    json_put(head, "lease", bucket_lease_describe(edit->lease, edit->lease->token));
    return true;
}

bool bucket_lease_take(struct bucket_lease *lease, struct error *err) {
    json_auto_t *seen = json_incref(lease->head.content) ?: json_object();
    struct edit edit = {.seen = seen};
    if (!head_has_context(seen) && !bucket_contexts_have_room(&lease->place, err))
        return false;
    crypto_random_hex(lease->token, sizeof lease->token - 1);
    lease->base = head_latest(seen);
    if (!write_marker(lease, err)) {
        let_go(lease);
        return false;
    }
    lease->confirmed = change_head(lease, take, &edit, err);
    if (edit.refused)
        let_go(lease);
    return lease->confirmed || edit.refused;
}

/* A request for the lease that got no answer may still be on its way. It is conditional, so any
 * write to the head makes it fail. */
static bool fence(struct edit *edit, json_t *head, struct error *err) {
    const struct bucket_lease *lease = edit->lease;
    if (lease->confirmed ||
        (!head_has_context(head) && context_is_generated(lease->place.folder.context)))
        return refuse(edit, err);
    edit->refused = true;
    json_put(head, "fence", json_string(lease->token));
    return true;
}

static bool update_head(void *user, json_t *head, struct error *err) {
    struct edit *edit = user;
    edit->refused = false;
    if (!is_held(edit->lease, head))
        return fence(edit, head, err);
    if (!json_at(head, "versions"))
        json_put(head, "versions", json_array());
    size_t index;
    json_t *entry, *versions = json_at(head, "versions");
    json_array_foreach (edit->entries, index, entry)
        if (json_int_or(entry, "note.version", 0) > head_latest(head))
            json_array_insert(versions, 0, entry);
    while (json_array_size(versions) > PROFILE_FOLDER_KEPT_VERSIONS) {
        json_array_append(edit->retired, json_array_get(versions, PROFILE_FOLDER_KEPT_VERSIONS));
        json_array_remove(versions, PROFILE_FOLDER_KEPT_VERSIONS);
    }
    if (edit->wanted)
        json_put(head, "lease", json_deep_copy(edit->wanted));
    else
        json_object_del(head, "lease");
    return true;
}

/* The last write may have landed though its answer did not, so the head says what is missing. */
static bool drop_strays(struct bucket_lease *lease) {
    const struct profile_folder *folder = &lease->place.folder;
    json_auto_t *strays =
        head_strays(&lease->place, lease->head.content, lease->token, lease->base);
    size_t index;
    json_t *stray;
    json_array_foreach (strays, index, stray)
        log_event(
            "error",
            json_pack("{ss ss ss sO*}", "event", "profile.dropped", "identity", folder->identity,
                      "context", folder->context, "session", json_at(stray, "note.session")),
            "this node lost the lease on the profile %s/%s, so its version %lld is dropped",
            folder->identity, folder->context, (long long)json_int_or(stray, "note.version", 0));
    purges_order(lease->place.purges, head_unused_keys(lease->head.content, strays), false);
    return json_array_size(strays) > 0;
}

static json_t *upload_new(struct bucket_lease *lease, struct error *err) {
    if (!head_read(&lease->place, &lease->head, err))
        return NULL;
    const json_t *head = lease->head.content;
    json_auto_t *entries =
        is_held(lease, head) ? head_upload(&lease->place, head, lease->token, err) : json_array();
    bool is_first = json_array_size(entries) && !head_has_context(head);
    return !is_first || bucket_contexts_add(&lease->place, err) ? json_incref(entries) : NULL;
}

static void purge_earlier_heads(struct bucket_lease *lease) {
    if (*lease->head.object.version)
        purges_order(lease->place.purges, json_pack("[s]", head_key(&lease->place, HEAD_NAME).text),
                     true);
}

bool bucket_lease_push(struct bucket_lease *lease, const json_t *wanted, bool upload, bool *dropped,
                       struct error *err) {
    json_auto_t *entries = upload ? upload_new(lease, err) : json_array();
    json_auto_t *retired = json_array();
    struct edit edit = {.wanted = wanted, .entries = entries, .retired = retired};
    if (!entries)
        return false;
    /* A write that lands unanswered retires versions too, and the next read no longer has them. */
    json_array_extend(retired, json_at(lease->head.content, "versions"));
    if (!change_head(lease, update_head, &edit, err) &&
        !(edit.refused && err->kind == ERR_CONFLICT))
        return false;
    purges_order(lease->place.purges, head_unused_keys(lease->head.content, retired), false);
    *dropped = edit.refused && drop_strays(lease);
    lease->confirmed = is_held(lease, lease->head.content);
    if (!lease->confirmed) {
        let_go(lease);
        purge_earlier_heads(lease);
    }
    return true;
}

static bool clear_head(void *user, json_t *head, struct error *err) {
    struct edit *edit = user;
    if (!is_held(edit->lease, head))
        return refuse(edit, err);
    json_array_extend(edit->retired, json_at(head, "versions"));
    return json_object_clear(head) == 0;
}

static bool remove_copy(const struct profile_folder *folder, struct error *err) {
    return context_remove(folder, err) || err->kind == ERR_NOT_FOUND;
}

/* The local copy goes first, or its versions would count as unsent. The head of a chosen name stays
 * and is emptied, because the name may be used again at once and a purge would take the new head.
 */
bool bucket_lease_erase(struct bucket_lease *lease, struct error *err) {
    const struct profile_place *place = &lease->place;
    json_auto_t *retired = json_array();
    if (!remove_copy(&place->folder, err) || !bucket_contexts_remove(place, err) ||
        !change_head(lease, clear_head, &(struct edit){.retired = retired}, err))
        return false;
    if (context_is_generated(place->folder.context)) {
        purges_order(lease->place.purges, json_pack("[s]", head_key(place, "").text), false);
    } else {
        purges_order(lease->place.purges, head_unused_keys(NULL, retired), false);
        purge_earlier_heads(lease);
    }
    let_go(lease);
    return true;
}

bool bucket_lease_abandon(struct bucket_lease *lease, struct error *err) {
    if (*lease->token) /* what it sent may have come after the identity's purge */
        purges_order_generations(lease->place.purges, lease->place.folder.identity,
                                 lease->place.generation + 1);
    let_go(lease);
    signed_document_clear(&lease->head);
    return remove_copy(&lease->place.folder, err);
}
