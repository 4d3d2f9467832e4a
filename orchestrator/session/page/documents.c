#include "orchestrator/session/page/documents.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <sys/param.h>

#define MAX_MARKS 2000
#define MAX_DEPTH 100
#define KEEP_REMOVED_MS 15000

struct documents {
    struct session *session;
    const struct masking *masking;
    LIST_HEAD(, document) all;
    struct subscribers subscribers;
};

struct document *documents_next(const struct documents *documents, struct document *after) {
    return after ? LIST_NEXT(after, link) : LIST_FIRST(&documents->all);
}

struct document *documents_find(const struct documents *documents, const char *frame) {
    struct document *document;
    LIST_FOREACH (document, &documents->all, link)
        if (text_equals(document->frame, frame))
            break;
    return document;
}

bool documents_is_within(const struct documents *documents, const struct document *document,
                         const char *frame) {
    for (int depth = 0; document && depth < MAX_DEPTH; depth++) {
        if (text_equals(document->frame, frame))
            return true;
        document = documents_find(documents, document->parent);
    }
    return false;
}

static struct document *find_or_add(struct documents *documents, struct span id) {
    char frame[CDP_ID_SIZE];
    if (!cdp_string(id, frame, sizeof frame) || !*frame)
        return NULL;
    struct document *document = documents_find(documents, frame);
    if (document)
        return document;
    document = memory_new(sizeof *document);
    TEXT_SET(document->frame, frame);
    document->marks = json_object();
    LIST_INSERT_HEAD(&documents->all, document, link);
    return document;
}

static int64_t id_at(struct span params, const char *path) {
    double id = 0;
    return cdp_number(cdp_find(params, path), &id) && id > 0 && id < INT32_MAX ? (int64_t)id : 0;
}

static struct document *find_context(const struct documents *documents,
                                     const struct cdp_message *event) {
    int64_t context = id_at(event->params, "executionContextId");
    struct document *document;
    LIST_FOREACH (document, &documents->all, link)
        if (context && document->context == context &&
            text_equals(document->session, event->session))
            break;
    return document;
}

/* The frame's document has gone, and the next one has not reported yet. */
static void leave(struct document *document) {
    if (document->shows_marked)
        document->vanished_ms = clock_wall_ms();
    json_object_clear(document->marks);
    document->context = document->painted_ms = 0;
    document->is_silent = document->is_watched = false;
    document->has_too_many = document->shows_marked = false;
}

static void drop(struct document *document) {
    LIST_REMOVE(document, link);
    json_decref(document->marks);
    free(document);
}

/* Pictures that are on their way may still show the frame, so it is remembered for a while. */
static void remove_frame(struct documents *documents, const char *frame) {
    struct document *document;
    int64_t now = clock_wall_ms();
    for (struct document *each = LIST_FIRST(&documents->all), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->is_removed && each->painted_ms < now - KEEP_REMOVED_MS)
            drop(each);
    }
    LIST_FOREACH (document, &documents->all, link) {
        if (document->is_removed || !documents_is_within(documents, document, frame))
            continue;
        leave(document);
        document->is_removed = true;
        document->painted_ms = now + DOCUMENTS_LAG_MS;
    }
}

struct owner_search {
    struct documents *documents;
    char frame[CDP_ID_SIZE];
};

/* NULL if the frame or its parent's document has gone. */
static const struct document *parent_of(const struct owner_search *search) {
    const struct document *child = documents_find(search->documents, search->frame);
    const struct document *parent = child ? documents_find(search->documents, child->parent) : NULL;
    return parent && parent->context ? parent : NULL;
}

/* Takes `search` and `params`. */
static void ask_parent(struct owner_search *search, const char *method, json_t *params,
                       cdp_reply_fn *on_reply) {
    const struct document *parent = parent_of(search);
    json_auto_t *owned = params;
    if (!parent || !cdp_call(search->documents->session->pipe, parent->session, method,
                             json_incref(owned), on_reply, search))
        free(search);
}

static void on_owner_followed(void *user, const struct cdp_message *reply) {
    AUTO_FREE struct owner_search *search = user;
    struct document *child = documents_find(search->documents, search->frame);
    if (child && span_equals(cdp_find(reply->result, "result.value"), "true"))
        child->owner_known_ms = clock_wall_ms();
}

static void on_owner_resolved(void *user, const struct cdp_message *reply) {
    struct owner_search *search = user;
    char object[2 * CDP_ID_SIZE];
    CDP_GET(reply->result, "object.objectId", object);
    json_t *function =
        json_sprintf("function (id) { return " DOCUMENTS_GLOBAL "%s.followFrame(id, this); }",
                     search->documents->session->world);
    ask_parent(search, "Runtime.callFunctionOn",
               json_pack("{ss so s[{ss}]}", "objectId", object, "functionDeclaration", function,
                         "arguments", "value", search->frame),
               on_owner_followed);
}

static void on_owner_found(void *user, const struct cdp_message *reply) {
    const struct document *parent = parent_of(user);
    ask_parent(user, "DOM.resolveNode",
               json_pack("{sI sI}", "backendNodeId",
                         (json_int_t)id_at(reply->result, "backendNodeId"), "executionContextId",
                         (json_int_t)(parent ? parent->context : 0)),
               on_owner_resolved);
}

/* A frame cannot see where it is, so each document around it follows the element that holds it. */
static void watch(struct documents *documents, struct document *document) {
    document->is_watched = true;
    for (; document && *document->parent && !document->owner_is_asked;
         document = documents_find(documents, document->parent)) {
        struct owner_search *search = memory_new(sizeof *search);
        search->documents = documents;
        TEXT_SET(search->frame, document->frame);
        document->owner_is_asked = true;
        ask_parent(search, "DOM.getFrameOwner", json_pack("{ss}", "frameId", document->frame),
                   on_owner_found);
    }
}

static void mark_parts(struct documents *documents, struct document *document,
                       const json_t *field) {
    size_t index;
    json_t *part;
    /* An editor may draw its text long after the last event that says so. */
    if (masking_reason(documents->masking, field) ||
        text_equals(json_text_at(field, "kind"), "editor"))
        watch(documents, document);
    json_array_foreach (json_at(field, "parts"), index, part) {
        AUTO_FREE char *id = memory_format("%lld", (long long)json_int_or(part, "id", 0));
        enum field_mark mark = MARK_UNTIL_EMPTY;
        if (json_int_or(document->marks, id, MARK_NONE) != MARK_UNTIL_EMPTY)
            mark = field_mark_for(documents->masking, &documents->session->secrets, field,
                                  json_at(part, "text"));
        json_object_del(document->marks, id);
        if (mark == MARK_NONE)
            continue;
        watch(documents, document);
        document->shows_marked |= json_bool_or(part, "shows", true);
        if (json_object_size(document->marks) < MAX_MARKS)
            json_object_set_new(document->marks, id, json_integer(mark));
        else
            document->has_too_many = true;
    }
}

/* False if the report is not from documents.js. One that cannot be read covers the whole document.
 */
static bool take_report(struct documents *documents, const struct cdp_message *event) {
    struct span payload = cdp_find(event->params, "payload");
    struct document *document = find_context(documents, event);
    if (!document || !span_starts(payload, "\"{\\\"type\\\":\\\"picture."))
        return false;
    struct error err;
    size_t index;
    json_t *id;
    json_auto_t *written = cdp_parse(payload, &err);
    json_auto_t *report = cdp_parse(json_span(written), &err);
    const char *type = json_text_at(report, "type");
    int64_t age_ms = json_int_or(report, "ageMs", 0);
    if (!report) {
        watch(documents, document);
        document->has_too_many = true;
    } else if (text_equals(type, "picture.painted")) {
        document->painted_ms = clock_wall_ms() - (age_ms > 0 && age_ms < INT32_MAX ? age_ms : 0);
    } else if (text_equals(type, "picture.field")) {
        mark_parts(documents, document, report);
    }
    json_array_foreach (json_at(report, "ids"), index, id) {
        AUTO_FREE char *key = memory_format("%lld", (long long)json_integer_value(id));
        json_object_del(document->marks, key);
    }
    return true;
}

static void on_context_created(struct documents *documents, const struct cdp_message *event) {
    struct span context = cdp_find(event->params, "context");
    if (!cdp_string_equals(cdp_find(context, "name"), documents->session->world))
        return;
    struct document *document = find_or_add(documents, cdp_find(context, "auxData.frameId"));
    if (!document)
        return;
    leave(document);
    document->is_removed = false;
    document->context = id_at(context, "id");
    TEXT_SET(document->session, event->session);
}

static void on_contexts_cleared(struct documents *documents, const struct cdp_message *event) {
    struct document *document;
    LIST_FOREACH (document, &documents->all, link)
        if (document->context && text_equals(document->session, event->session))
            leave(document);
}

static void on_context_destroyed(struct documents *documents, const struct cdp_message *event) {
    struct document *document = find_context(documents, event);
    if (document)
        leave(document);
}

static void on_frame_attached(struct documents *documents, const struct cdp_message *event) {
    struct document *document = find_or_add(documents, cdp_find(event->params, "frameId"));
    if (document)
        CDP_GET(event->params, "parentFrameId", document->parent);
}

/* The browser does not always say that the frames of the document before have gone. */
static void on_frame_navigated(struct documents *documents, const struct cdp_message *event) {
    struct document *document = find_or_add(documents, cdp_find(event->params, "frame.id"));
    if (!document)
        return;
    document->painted_ms = 0;
    if (!*document->parent)
        CDP_GET(event->params, "frame.parentId", document->parent);
    for (struct document *each = LIST_FIRST(&documents->all); each;) {
        bool goes = !each->is_removed && text_equals(each->parent, document->frame);
        if (goes)
            remove_frame(documents, each->frame);
        each = goes ? LIST_FIRST(&documents->all) : LIST_NEXT(each, link);
    }
    /* The frames of the old document stay on show for as long as that document does. */
    for (struct document *each = NULL; (each = documents_next(documents, each));)
        if (each->vanished_ms > MAX(document->vanished_ms, clock_wall_ms() - KEEP_REMOVED_MS) &&
            documents_is_within(documents, each, document->frame))
            document->vanished_ms = each->vanished_ms;
}

static void on_frame_detached(struct documents *documents, const struct cdp_message *event) {
    char frame[CDP_ID_SIZE];
    if (CDP_GET(event->params, "frameId", frame) &&
        !cdp_string_equals(cdp_find(event->params, "reason"), "swap"))
        remove_frame(documents, frame);
}

static void on_target_detached(void *user, const struct target *target) {
    if (target->is_tab)
        remove_frame(user, target->id);
}

static bool on_cdp_event(void *user, const struct cdp_message *event) {
    static const struct {
        const char *method;
        void (*handle)(struct documents *documents, const struct cdp_message *event);
    } handlers[] = {
        {"Runtime.executionContextCreated", on_context_created},
        {"Runtime.executionContextDestroyed", on_context_destroyed},
        {"Runtime.executionContextsCleared", on_contexts_cleared},
        {"Inspector.targetCrashed", on_contexts_cleared},
        {"Page.frameAttached", on_frame_attached},
        {"Page.frameNavigated", on_frame_navigated},
        {"Page.frameDetached", on_frame_detached},
    };
    struct documents *documents = user;
    for (size_t i = 0; i < COUNT(handlers); i++)
        if (text_equals(event->method, handlers[i].method))
            handlers[i].handle(documents, event);
    if (!text_equals(event->method, "Runtime.bindingCalled") || !take_report(documents, event))
        return false;
    SUBSCRIBERS_EMIT(&documents->subscribers, documents_events, on_reported);
    return true;
}

void documents_subscribe(struct documents *documents, const struct documents_events *events,
                         void *user) {
    subscribers_add(&documents->subscribers, events, user);
}

struct documents *documents_new(struct session *session, const struct masking *masking,
                                struct tabs *tabs) {
    static const struct tabs_events events = {.on_detached = on_target_detached};
    struct documents *documents = memory_new(sizeof *documents);
    *documents = (struct documents){.session = session, .masking = masking};
    tabs_subscribe(tabs, &events, documents);
    return documents;
}

static void destroy(void *user) {
    struct documents *documents = user;
    for (struct document *each = LIST_FIRST(&documents->all), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        drop(each);
    }
    free(documents);
}

const struct part documents_part = {.on_cdp_event = on_cdp_event, .free = destroy};
