#include "orchestrator/fleet/profiles/bucket_contexts.h"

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

static bool add_entry(void *user, json_t *index, struct error *err) {
    (void)err;
    const struct change *change = user;
    if (!json_object_get(index, change->context))
        json_object_set_new(index, change->context, json_pack("{ss*}", "name", change->name));
    return true;
}

static bool add_new_entry(void *user, json_t *index, struct error *err) {
    const struct change *change = user;
    const char *other;
    json_t *entry;
    json_object_foreach (index, other, entry)
        if (!text_equals(other, change->context) &&
            !context_check_name(other, entry, change->name, err))
            return false;
    return check_room(index, change->context, err) && add_entry(user, index, err);
}

static bool remove_entry(void *user, json_t *index, struct error *err) {
    (void)err;
    json_object_del(index, ((const struct change *)user)->context);
    return true;
}

static bool change_index(const struct profile_place *place,
                         bool (*edit)(void *user, json_t *index, struct error *err),
                         const char *name, struct error *err) {
    AUTO_DOCUMENT struct signed_document index = {0};
    struct head_key key = head_identity_key(place, INDEX);
    if (!signed_document_change(&place->node->documents, key.text, edit,
                                &(struct change){place->folder.context, name}, &index, err))
        return head_blame_bucket(err);
    if (*index.object.version)
        purges_order(place->purges, json_pack("[s]", key.text), true);
    return true;
}

/* The head comes first, so that a name is never taken by a context that cannot be deleted. */
bool bucket_contexts_create(const struct profile_place *place, const json_t *description,
                            struct error *err) {
    json_auto_t *head = json_pack("{so}", "context", json_deep_copy(description));
    json_put(head, "context.createdAt", json_string(clock_format(clock_wall_ms()).text));
    if (!signed_document_write(&place->node->documents, head_key(place, HEAD_NAME).text, head, err))
        return head_blame_bucket(err);
    if (change_index(place, add_new_entry, json_text_at(description, "name"), err))
        return true;
    if (err->kind == ERR_CONFLICT)
        purges_order(place->purges, json_pack("[s]", head_key(place, "").text), false);
    return false;
}

json_t *bucket_contexts_describe(const struct profile_place *place, struct error *err) {
    AUTO_DOCUMENT struct signed_document head = {0};
    if (!head_read(place, &head, err))
        return NULL;
    if (!head_has_context(head.content)) {
        context_not_found(&place->folder, err);
        return NULL;
    }
    json_auto_t *versions = head_notes(head.content);
    json_t *description = json_deep_copy(json_at(head.content, "context")) ?: json_object();
    context_add_times(description, versions);
    return description;
}

bool bucket_contexts_check_begun(const struct profile_place *place, struct error *err) {
    AUTO_DOCUMENT struct signed_document head = {0};
    if (!head_read(place, &head, err))
        return false;
    return head_has_context(head.content) || json_at(head.content, "lease") ||
           context_not_found(&place->folder, err);
}

bool bucket_contexts_have_room(const struct profile_place *place, struct error *err) {
    AUTO_DOCUMENT struct signed_document index = {0};
    if (signed_document_read(&place->node->documents, head_identity_key(place, INDEX).text, &index,
                             err))
        return check_room(index.content, place->folder.context, err);
    return err->kind == ERR_NOT_FOUND || head_blame_bucket(err);
}

bool bucket_contexts_add(const struct profile_place *place, struct error *err) {
    return change_index(place, add_entry, NULL, err);
}

bool bucket_contexts_remove(const struct profile_place *place, struct error *err) {
    return change_index(place, remove_entry, NULL, err);
}

static bool add_entries(void *contexts, json_t *index, struct error *err) {
    const char *context;
    json_t *entry;
    json_object_foreach (contexts, context, entry)
        if (!add_new_entry(&(struct change){context, json_text_at(entry, "name")}, index, err))
            return false;
    return true;
}

bool bucket_contexts_check_all(const struct profile_place *place, json_t *contexts,
                               struct error *err) {
    AUTO_DOCUMENT struct signed_document index = {0};
    if (signed_document_read(&place->node->documents, head_identity_key(place, INDEX).text, &index,
                             err))
        return add_entries(contexts, index.content, err);
    return err->kind == ERR_NOT_FOUND;
}

bool bucket_contexts_add_all(const struct profile_place *place, json_t *contexts,
                             struct error *err) {
    AUTO_DOCUMENT struct signed_document index = {0};
    return signed_document_change(&place->node->documents, head_identity_key(place, INDEX).text,
                                  add_entries, contexts, &index, err);
}
