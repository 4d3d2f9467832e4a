#include "orchestrator/session/storage/context_storage.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/storage/change_times.h"
#include "orchestrator/session/storage/storage_queue.h"

#define HELD_LIMIT (256 * MIB) /* of requests that wait; further ones fail */
#define LAST_SAVE_MS 30000     /* so that the session's end has time left to save the rest */

#define TRACK_DATABASES "Storage.trackIndexedDBForStorageKey"

struct context_storage {
    struct session *session;
    struct tabs *tabs;
    struct storage_queue *queue;
    TAILQ_HEAD(, client_context) contexts; /* the oldest first */
    struct origin_table stored; /* the origins that may have data in the default context */
    size_t held_bytes;
    bool has_imports;
    bool is_watching; /* the browser reports each change to storage */
};

static bool has_stored_files(const struct context_storage *storage) {
    return storage->session->plan.settings.has_profile;
}

static struct client_context *find_context(const struct context_storage *storage, const char *id) {
    struct client_context *context;
    TAILQ_FOREACH (context, &storage->contexts, link)
        if (!context->is_closed && text_equals(context->id, id))
            break;
    return context;
}

static void context_free(struct context_storage *storage, struct client_context *context) {
    TAILQ_REMOVE(&storage->contexts, context, link);
    origin_table_clear(&context->origins);
    free(context);
}

void context_storage_note_import(struct context_storage *storage, const char *origin) {
    storage->has_imports = true;
    origin_table_add(&storage->stored, origin);
}

void context_storage_add(struct context_storage *storage, const char *id) {
    bool saves = session_writes_profile(storage->session);
    if (!saves && !has_stored_files(storage) && !storage->has_imports)
        return;
    struct client_context *context = memory_new(sizeof *context);
    TEXT_SET(context->id, id);
    origin_table_init(&context->origins);
    TAILQ_INSERT_TAIL(&storage->contexts, context, link);
    /* The watching begins only when it is needed, since each event carries the whole value. */
    if (saves && !storage->is_watching) {
        storage->is_watching = true;
        tabs_call_all(storage->tabs, "DOMStorage.enable", NULL);
    }
}

/* Origins with a known change go first. The others are read too, because a page that stores
 * something and leaves at once is gone before its event. */
static void merge_context(struct context_storage *storage, struct client_context *context) {
    struct origin_state *state;
    if (context->is_closed || !session_writes_profile(storage->session))
        return;
    STAILQ_FOREACH(state, &context->origins.origins, link)
    if (state->was_visited && json_object_size(state->times))
        storage_queue_merge(storage->queue, context, state);
    STAILQ_FOREACH(state, &context->origins.origins, link)
    if (state->was_visited && !json_object_size(state->times))
        storage_queue_merge(storage->queue, context, state);
}

void context_storage_save(struct context_storage *storage, void (*on_done)(void *user),
                          void *user) {
    if (storage->session->state == SESSION_ENDING)
        storage_queue_set_deadline(storage->queue, LAST_SAVE_MS);
    struct client_context *context;
    TAILQ_FOREACH (context, &storage->contexts, link)
        merge_context(storage, context);
    if (storage_queue_is_empty(storage->queue))
        on_done(user);
    else
        storage_queue_then(storage->queue, on_done, user);
}

struct closing {
    struct context_storage *storage;
    char id[CDP_ID_SIZE];
    struct client_context *context; /* NULL if it had no storage to look after */
    void (*on_done)(void *user);
    void *user;
};

static void on_context_unused(void *user) {
    AUTO_FREE struct closing *closing = user;
    if (closing->context)
        context_free(closing->storage, closing->context);
}

/* Work on the context may have joined the queue meanwhile, so it is freed behind that work. */
static void on_merged_for_closing(void *user) {
    struct closing *closing = user;
    closing->context = find_context(closing->storage, closing->id);
    if (closing->context)
        closing->context->is_closed = true;
    storage_queue_then(closing->storage->queue, on_context_unused, closing);
    closing->on_done(closing->user);
}

void context_storage_close(struct context_storage *storage, const char *id,
                           void (*on_done)(void *user), void *user) {
    struct client_context *context = find_context(storage, id);
    struct closing *closing = memory_new(sizeof *closing);
    *closing = (struct closing){.storage = storage, .on_done = on_done, .user = user};
    TEXT_SET(closing->id, id);
    if (context)
        merge_context(storage, context);
    storage_queue_then(storage->queue, on_merged_for_closing, closing);
}

const char *context_storage_first_loss(const struct context_storage *storage) {
    return storage_queue_first_loss(storage->queue);
}

static bool may_have_stored_data(const struct context_storage *storage, const char *origin) {
    return has_stored_files(storage) || origin_table_find(&storage->stored, origin) ||
           storage->stored.count == ORIGIN_TABLE_LIMIT;
}

/* Begins the copy if this is the origin's first page. Returns whether the page has to wait. */
static bool await_copy(struct context_storage *storage, struct client_context *context,
                       const struct url *url, bool is_top_frame) {
    struct origin_state *state = origin_table_add_page(&context->origins, url, is_top_frame);
    if (!state)
        return false;
    if (state->copy == COPY_NOT_BEGUN) {
        state->copy = may_have_stored_data(storage, state->origin) ? COPY_WAITING : COPY_DONE;
        if (state->copy == COPY_WAITING)
            storage_queue_copy(storage->queue, context, state);
    }
    return state->copy == COPY_WAITING;
}

/* The request of a frame inside its parent's process does not say whose it is, so then every
 * context gets the copy. */
static bool await_copies(struct context_storage *storage, const struct paused_request *paused) {
    const struct target *frame = tabs_find(storage->tabs, json_text_at(paused->params, "frameId"));
    struct url url = url_split(span_of(paused->url));
    bool has_to_wait = false;
    struct client_context *context;
    TAILQ_FOREACH (context, &storage->contexts, link)
        if (!context->is_closed && (!frame || text_equals(frame->context, context->id)))
            has_to_wait |= await_copy(storage, context, &url, frame && frame->is_tab);
    return has_to_wait;
}

struct held_request {
    struct context_storage *storage;
    struct paused_request *paused;
};

static void on_copies_done(void *user) {
    AUTO_FREE struct held_request *held = user;
    held->storage->held_bytes -= held->paused->size;
    paused_request_pass(held->paused);
}

static void on_request(void *user, struct paused_request *paused) {
    struct context_storage *storage = user;
    if (!paused->is_navigation || !await_copies(storage, paused)) {
        paused_request_pass(paused);
        return;
    }
    if (paused->size > HELD_LIMIT - storage->held_bytes) {
        paused_request_fail(paused);
        return;
    }
    struct held_request *held = memory_new(sizeof *held);
    *held = (struct held_request){storage, paused};
    storage->held_bytes += paused->size;
    storage_queue_then(storage->queue, on_copies_done, held);
}

static void on_navigated(struct context_storage *storage, const struct target *target,
                         struct span params) {
    char address[512];
    CDP_GET(params, "frame.securityOrigin", address);
    struct url url = url_split(span_of(address));
    AUTO_FREE char *origin = origin_of_url(&url);
    if (!origin)
        return;
    json_auto_t *key = json_pack("{so}", "storageKey", json_sprintf("%s/", origin));
    if (storage->is_watching)
        cdp_call(storage->session->pipe, target->session, TRACK_DATABASES, json_incref(key), NULL,
                 NULL);
    if (!target->context[0])
        origin_table_add(&storage->stored, origin);
    struct client_context *context = find_context(storage, target->context);
    if (!context)
        return;
    bool is_top_frame = !cdp_find(params, "frame.parentId").data;
    struct origin_state *state = origin_table_add_page(&context->origins, &url, is_top_frame);
    if (!state && is_top_frame)
        storage_queue_log_unsaved(storage->queue, origin,
                                  "the context has been to more than 2,000 origins");
    if (!state || state->was_visited)
        return;
    state->was_visited = true;
    /* Other tabs may have been at this origin since before the watching began. */
    tabs_call_all(storage->tabs, TRACK_DATABASES, key);
}

static void note_change(struct context_storage *storage, const struct target *target,
                        const struct cdp_message *event) {
    AUTO_FREE char *origin = change_times_origin(event);
    if (!origin)
        return;
    struct origin_table *table = &storage->stored;
    if (target->context[0]) {
        struct client_context *context = find_context(storage, target->context);
        table = context ? &context->origins : NULL;
    } else if (text_starts(event->method, "Storage.") &&
               storage_queue_is_merging(storage->queue, origin)) {
        return; /* a merge would make each record of a store that it writes look newer than it is */
    }
    struct origin_state *state = table ? origin_table_add(table, origin) : NULL;
    if (state)
        change_times_note(state->times, event, clock_steady_ms());
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct context_storage *storage = user;
    if (!session_writes_profile(storage->session))
        return;
    if (text_equals(event->method, "Page.frameNavigated"))
        on_navigated(storage, target, event->params);
    else if (storage->is_watching)
        note_change(storage, target, event);
}

static void on_target_attached(void *user, const struct target *target) {
    struct context_storage *storage = user;
    if (storage->is_watching && !target->is_worker)
        cdp_call(storage->session->pipe, target->session, "DOMStorage.enable", NULL, NULL, NULL);
}

struct context_storage *context_storage_new(struct session *session, struct tabs *tabs,
                                            struct storage_tab *tab) {
    static const struct tabs_events events = {.on_attached = on_target_attached,
                                              .on_target_event = on_target_event};
    struct context_storage *storage = memory_new(sizeof *storage);
    *storage = (struct context_storage){.session = session, .tabs = tabs};
    TAILQ_INIT(&storage->contexts);
    origin_table_init(&storage->stored);
    storage->queue = storage_queue_new(session, tab, &storage->stored);
    tabs_subscribe(tabs, &events, storage);
    return storage;
}

static void destroy(void *user) {
    struct context_storage *storage = user;
    storage_queue_free(storage->queue);
    for (struct client_context *each = TAILQ_FIRST(&storage->contexts), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        context_free(storage, each);
    }
    origin_table_clear(&storage->stored);
    free(storage);
}

const struct part context_storage_part = {.free = destroy};
const struct request_handler context_storage_requests = {.on_request = on_request};
