#include "orchestrator/fleet/profiles/contexts.h"

#include "base/clock.h"
#include "base/text.h"
#include "profiles/context.h"

#define INDEX "_contexts.json" /* no context can have this name */

struct change {
    const char *context, *name;
};

static bool check_room(const json_t *index, const char *context, struct error *err) {
    return json_object_get(index, context) ||
           json_object_size(index) < PROFILE_FOLDER_MAX_CONTEXTS || profile_folder_is_full(err);
}

static bool enter(void *user, json_t *index, struct error *err) {
    (void)err;
    const struct change *change = user;
    if (!json_object_get(index, change->context))
        json_object_set_new(index, change->context, json_pack("{ss*}", "name", change->name));
    return true;
}

static bool enter_new(void *user, json_t *index, struct error *err) {
    const struct change *change = user;
    const char *other;
    json_t *entry;
    json_object_foreach (index, other, entry)
        if (!text_equals(other, change->context) &&
            !context_check_name(other, entry, change->name, err))
            return false;
    return check_room(index, change->context, err) && enter(user, index, err);
}

static bool strike(void *user, json_t *index, struct error *err) {
    (void)err;
    json_object_del(index, ((const struct change *)user)->context);
    return true;
}

static bool change_index(const struct profile_place *place, struct purges *purges,
                         bool (*edit)(void *user, json_t *index, struct error *err),
                         const char *name, struct error *err) {
    AUTO_DOCUMENT struct signed_document index = {0};
    struct head_key key = head_identity_key(place, INDEX);
    if (!signed_document_change(place->fleet, key.text, edit,
                                &(struct change){place->store.context, name}, &index, err))
        return head_blame_bucket(err);
    if (*index.object.version)
        purges_order(purges, json_pack("[s]", key.text), true);
    return true;
}

/* The head comes first, so that a name is never taken by a context that cannot be deleted. */
bool contexts_create(const struct profile_place *place, struct purges *purges, const json_t *note,
                     struct error *err) {
    json_auto_t *head = json_pack("{so}", "context", json_deep_copy(note));
    json_put(head, "context.createdAt", json_string(clock_format(clock_wall_ms()).text));
    if (!signed_document_write(place->fleet, head_key(place, HEAD_NAME).text, head, err))
        return head_blame_bucket(err);
    if (change_index(place, purges, enter_new, json_text_at(note, "name"), err))
        return true;
    if (err->kind == ERR_CONFLICT)
        purges_order(purges, json_pack("[s]", head_key(place, "").text), false);
    return false;
}

json_t *contexts_describe(const struct profile_place *place, struct error *err) {
    AUTO_DOCUMENT struct signed_document head = {0};
    if (!head_read(place, &head, err) ||
        (!head_has_context(head.content) && !context_not_found(&place->store, err)))
        return NULL;
    json_auto_t *versions = head_notes(head.content);
    json_t *note = json_deep_copy(json_at(head.content, "context")) ?: json_object();
    context_add_times(note, versions);
    return note;
}

bool contexts_have_room(const struct profile_place *place, struct error *err) {
    AUTO_DOCUMENT struct signed_document index = {0};
    if (signed_document_read(place->fleet, head_identity_key(place, INDEX).text, &index, err))
        return check_room(index.content, place->store.context, err);
    return err->kind == ERR_NOT_FOUND || head_blame_bucket(err);
}

bool contexts_enter(const struct profile_place *place, struct purges *purges, struct error *err) {
    return change_index(place, purges, enter, NULL, err);
}

bool contexts_strike(const struct profile_place *place, struct purges *purges, struct error *err) {
    return change_index(place, purges, strike, NULL, err);
}
