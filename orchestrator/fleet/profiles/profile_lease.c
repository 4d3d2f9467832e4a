#include "orchestrator/fleet/profiles/profile_lease.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/fleet/profiles/contexts.h"
#include "profiles/context.h"

#define FORMAT 1

struct edit {
    const struct profile_lease *holding;
    const json_t *lease, *entries;
    json_t *seen;    /* the head that a taking rests on */
    json_t *retired; /* entries that leave the head */
    bool refused;
};

static char *marker_name(const struct profile_folder *store) {
    return memory_format("%s %s.json", store->identity, store->context);
}

static bool write_marker(const struct profile_lease *holding, struct error *err) {
    const struct profile_folder *store = &holding->place.store;
    json_auto_t *marker =
        json_pack("{si ss ss sI ss sI}", "formatVersion", FORMAT, "identity", store->identity,
                  "context", store->context, "generation", (json_int_t)holding->place.generation,
                  "token", holding->token, "base", (json_int_t)holding->base);
    AUTO_FREE char *name = marker_name(store), *text = json_pretty(marker);
    return file_replace(holding->markers_fd, name, span_of(text), 0600, err);
}

bool profile_lease_load(struct profile_lease *holding, const char *marker, struct error *err) {
    struct profile_folder *store = &holding->place.store;
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    if (!file_read(holding->markers_fd, marker, &text, err))
        return false;
    json_auto_t *read = json_read_document(bytes_span(&text), err);
    TEXT_SET(store->identity, json_text_or(read, "identity", ""));
    TEXT_SET(store->context, json_text_or(read, "context", ""));
    holding->place.generation = json_int_or(read, "generation", -1);
    TEXT_SET(holding->token, json_text_or(read, "token", ""));
    holding->base = json_int_or(read, "base", 0);
    return (json_int_or(read, "formatVersion", 0) == FORMAT && text_is_name(store->identity) &&
            text_is_name(store->context) && holding->place.generation >= 0 &&
            text_is_name(holding->token)) ||
           error_set(err, ERR_CONFLICT,
                     "leases/%s in the data folder is damaged, or from a newer Vitrine; upgrade, "
                     "or remove it and lose what that profile has not sent",
                     marker);
}

static void let_go(struct profile_lease *holding) {
    AUTO_FREE char *name = marker_name(&holding->place.store);
    unlinkat(holding->markers_fd, name, 0); /* one that stays is found to be stale */
    holding->token[0] = '\0';
    holding->confirmed = false;
}

json_t *profile_lease_lease(const struct profile_lease *holding, const char *token) {
    const struct fleet *fleet = holding->place.fleet;
    return json_pack("{ss ss ss}", "node", fleet->node, "instance", fleet->instance, "token",
                     token);
}

static bool is_held(const struct profile_lease *holding, const json_t *head) {
    return text_equals(json_text_at(head, "lease.token"), holding->token);
}

static bool refuse(struct edit *edit, struct error *err) {
    edit->refused = true;
    return error_set(err, ERR_CONFLICT, "another node has taken the profile; try again");
}

static bool change(struct profile_lease *holding, bool (*how)(void *, json_t *, struct error *),
                   struct edit *edit, struct error *err) {
    edit->holding = holding;
    return signed_document_change(holding->place.fleet, head_key(&holding->place, HEAD_NAME).text,
                                  how, edit, &holding->head, err) ||
           head_blame_bucket(err);
}

static bool take(void *user, json_t *head, struct error *err) {
    struct edit *edit = user;
    if (is_held(edit->holding, head))
        return true;
    if (!json_equal(head, edit->seen))
        return refuse(edit, err);
    json_object_del(head, "fence");
    json_put(head, "lease", profile_lease_lease(edit->holding, edit->holding->token));
    return true;
}

bool profile_lease_take(struct profile_lease *holding, struct error *err) {
    json_auto_t *seen = json_incref(holding->head.content) ?: json_object();
    struct edit edit = {.seen = seen};
    if (!head_has_context(seen) && !contexts_have_room(&holding->place, err))
        return false;
    crypto_random_hex(holding->token, sizeof holding->token - 1);
    holding->base = head_latest(seen);
    if (!write_marker(holding, err)) {
        let_go(holding);
        return false;
    }
    holding->confirmed = change(holding, take, &edit, err);
    if (edit.refused)
        let_go(holding);
    return holding->confirmed || edit.refused;
}

/* A request for the lease that got no answer may be on its way still. Any write stops it. */
static bool fence(struct edit *edit, json_t *head, struct error *err) {
    const struct profile_lease *holding = edit->holding;
    if (holding->confirmed ||
        (!head_has_context(head) && context_is_generated(holding->place.store.context)))
        return refuse(edit, err);
    edit->refused = true;
    json_put(head, "fence", json_string(holding->token));
    return true;
}

static bool point(void *user, json_t *head, struct error *err) {
    struct edit *edit = user;
    edit->refused = false;
    if (!is_held(edit->holding, head))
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
    if (edit->lease)
        json_put(head, "lease", json_deep_copy(edit->lease));
    else
        json_object_del(head, "lease");
    return true;
}

/* The last write may have landed though its answer did not, so the head says what is missing. */
static bool drop_strays(struct profile_lease *holding) {
    const struct profile_folder *store = &holding->place.store;
    json_auto_t *strays =
        head_strays(&holding->place, holding->head.content, holding->token, holding->base);
    size_t index;
    json_t *stray;
    json_array_foreach (strays, index, stray)
        log_event(
            "error",
            json_pack("{ss ss ss sO*}", "event", "profile.dropped", "identity", store->identity,
                      "context", store->context, "session", json_at(stray, "note.session")),
            "this node lost the lease on the profile %s/%s, so its version %lld is dropped",
            store->identity, store->context, (long long)json_int_or(stray, "note.version", 0));
    purges_order(holding->purges, head_unused_keys(holding->head.content, strays), false);
    return json_array_size(strays) > 0;
}

static json_t *upload_new(struct profile_lease *holding, struct error *err) {
    if (!head_read(&holding->place, &holding->head, err))
        return NULL;
    const json_t *head = holding->head.content;
    json_auto_t *entries = is_held(holding, head)
                               ? head_upload(&holding->place, head, holding->token, err)
                               : json_array();
    bool is_first = json_array_size(entries) && !head_has_context(head);
    return !is_first || contexts_enter(&holding->place, holding->purges, err) ? json_incref(entries)
                                                                              : NULL;
}

static void purge_earlier_heads(struct profile_lease *holding) {
    if (*holding->head.object.version)
        purges_order(holding->purges, json_pack("[s]", head_key(&holding->place, HEAD_NAME).text),
                     true);
}

bool profile_lease_push(struct profile_lease *holding, const json_t *lease, bool upload,
                        bool *dropped, struct error *err) {
    json_auto_t *entries = upload ? upload_new(holding, err) : json_array();
    json_auto_t *retired = json_array();
    struct edit edit = {.lease = lease, .entries = entries, .retired = retired};
    if (!entries)
        return false;
    /* A write that lands unanswered retires versions too, and the next read no longer has them. */
    json_array_extend(retired, json_at(holding->head.content, "versions"));
    if (!change(holding, point, &edit, err) && !(edit.refused && err->kind == ERR_CONFLICT))
        return false;
    purges_order(holding->purges, head_unused_keys(holding->head.content, retired), false);
    *dropped = edit.refused && drop_strays(holding);
    holding->confirmed = is_held(holding, holding->head.content);
    if (!holding->confirmed) {
        let_go(holding);
        purge_earlier_heads(holding);
    }
    return true;
}

static bool empty(void *user, json_t *head, struct error *err) {
    struct edit *edit = user;
    if (!is_held(edit->holding, head))
        return refuse(edit, err);
    json_array_extend(edit->retired, json_at(head, "versions"));
    return json_object_clear(head) == 0;
}

static bool remove_copy(const struct profile_folder *store, struct error *err) {
    return context_remove(store, err) || err->kind == ERR_NOT_FOUND;
}

/* The copy goes first, or it would count as unsent. A chosen name may be used again at once, so its
 * head stays, empty: a purge has no condition. */
bool profile_lease_erase(struct profile_lease *holding, struct error *err) {
    const struct profile_place *place = &holding->place;
    json_auto_t *retired = json_array();
    if (!remove_copy(&place->store, err) || !contexts_strike(place, holding->purges, err) ||
        !change(holding, empty, &(struct edit){.retired = retired}, err))
        return false;
    if (context_is_generated(place->store.context)) {
        purges_order(holding->purges, json_pack("[s]", head_key(place, "").text), false);
    } else {
        purges_order(holding->purges, head_unused_keys(NULL, retired), false);
        purge_earlier_heads(holding);
    }
    let_go(holding);
    return true;
}

bool profile_lease_abandon(struct profile_lease *holding, struct error *err) {
    if (*holding->token) /* what it sent may have come after the identity's purge */
        purges_order_generations(holding->purges, holding->place.store.identity,
                                 holding->place.generation + 1);
    let_go(holding);
    signed_document_clear(&holding->head);
    return remove_copy(&holding->place.store, err);
}
