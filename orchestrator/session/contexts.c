#include "orchestrator/session/contexts.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/session/edits.h"
#include "orchestrator/session/jar.h"
#include "orchestrator/session/profile.h"
#include "orchestrator/session/requests.h"
#include "orchestrator/session/storage_tab.h"
#include "orchestrator/session/tabs.h"

#include <sys/queue.h>

#define MAX_ORIGINS 2000       /* of one context; further ones are logged as skipped */
#define HELD_LIMIT (256 * MIB) /* of requests that wait; further ones fail */
#define LAST_SAVE_MS 30000     /* so that the session's end has time left to save the rest */

#define TRACK_DATABASES "Storage.trackIndexedDBForStorageKey"

/* A copy or a merge of one origin, or a call once the tasks before it are over. */
struct task {
    STAILQ_ENTRY(task) link;
    void (*begin)(struct contexts *contexts, struct task *task);
    char context[CDP_ID_SIZE];
    char *text;    /* the origin, or the parameters of a paused request */
    json_t *place; /* see `open` */
    void (*on_done)(void *user);
    void *user;
};

struct contexts {
    struct session *session;
    /* For each context: {"sites": those of its tabs, "places": for each origin {"times" (edits.h),
     * "copy": "waiting", "done" or "failed", "visited", "baseline" (storage_tab.js)}}. */
    json_t *open;
    json_t *stored; /* origins that may have data in the default context: {"times", "merged"} */
    STAILQ_HEAD(, task) tasks;
    struct timer *next, *last_save;
    size_t held_bytes;
    bool imported, watching, out_of_time;
    char *unsaved;
};

static const struct error late = {ERR_LIMIT, "the session's end had no time left for it"};

static bool saves(const struct contexts *contexts) {
    return profile_is_written(contexts->session->profile);
}

static bool has_files(const struct contexts *contexts) {
    return json_at(contexts->session->plan, "profile") != NULL;
}

/* Finds or adds it. NULL if there are too many. */
static json_t *entry_for(json_t *origins, const char *origin) {
    if (!json_object_get(origins, origin) && json_object_size(origins) < MAX_ORIGINS)
        json_object_set_new(origins, origin, json_pack("{s{}}", "times"));
    return json_object_get(origins, origin);
}

static void log_skip(struct contexts *contexts, const char *origin, bool saving, const char *why) {
    struct session *session = contexts->session;
    json_t *reason = session_text(session, span_of(why), 300);
    if (saving && !contexts->unsaved)
        contexts->unsaved = memory_format("what a client's context stored for %s may be lost: %s",
                                          origin, json_string_value(reason));
    session_log(session, &(struct action){"system", NULL, "relay", "profile.skip"},
                json_pack("{so ss so}", "origin", json_clean(origin), "step",
                          saving ? "save" : "restore", "reason", reason));
}

static void task_free(struct task *task) {
    json_decref(task->place);
    free(task->text);
    free(task);
}

static void begin_next(void *user) {
    struct contexts *contexts = user;
    struct task *task = STAILQ_FIRST(&contexts->tasks);
    task->begin(contexts, task);
}

static void enqueue(struct contexts *contexts, struct task wanted, const char *context) {
    struct task *task = memcpy(memory_new(sizeof wanted), &wanted, sizeof wanted);
    TEXT_SET(task->context, context);
    json_incref(task->place);
    if (STAILQ_EMPTY(&contexts->tasks))
        timer_start(contexts->next, 0);
    STAILQ_INSERT_TAIL(&contexts->tasks, task, link);
}

static void end_task(struct contexts *contexts) {
    struct task *task = STAILQ_FIRST(&contexts->tasks);
    STAILQ_REMOVE_HEAD(&contexts->tasks, link);
    if (!STAILQ_EMPTY(&contexts->tasks))
        timer_start(contexts->next, 0);
    if (task->on_done)
        task->on_done(task->user);
    task_free(task);
}

static void run(struct contexts *contexts, const char *context, const char *operation,
                json_t *input, storage_done_fn *on_done) {
    storage_tab_run(contexts->session->storage_tab,
                    (struct storage_job){context, STAILQ_FIRST(&contexts->tasks)->text, operation,
                                         input, on_done, contexts});
}

static void conclude(struct contexts *contexts, bool saving, const json_t *result,
                     const struct error *failure) {
    struct task *task = STAILQ_FIRST(&contexts->tasks);
    const char *why = failure ? failure->message : json_text_at(result, "skipped");
    if (why)
        log_skip(contexts, task->text, saving, why);
    json_object_set(task->place, "baseline", json_object_get(result, "baseline"));
    end_task(contexts);
}

static void copied(void *user, const json_t *result, const struct error *failure) {
    struct contexts *contexts = user;
    json_put(STAILQ_FIRST(&contexts->tasks)->place, "copy",
             json_string(failure ? "failed" : "done"));
    conclude(contexts, false, result, failure);
}

static void original_read(void *user, const json_t *result, const struct error *failure) {
    struct contexts *contexts = user;
    if (json_at(result, "entries"))
        run(contexts, STAILQ_FIRST(&contexts->tasks)->context, "fill",
            json_pack("{sO}", "entries", json_at(result, "entries")), copied);
    else
        copied(contexts, result, failure);
}

static void begin_copy(struct contexts *contexts, struct task *task) {
    if (contexts->session->state == SESSION_RUNNING &&
        json_object_get(contexts->open, task->context))
        run(contexts, NULL, "read", json_object(), original_read);
    else
        end_task(contexts);
}

static void merged(void *user, const json_t *result, const struct error *failure) {
    struct contexts *contexts = user;
    json_object_set(entry_for(contexts->stored, STAILQ_FIRST(&contexts->tasks)->text), "merged",
                    json_object_get(result, "merged"));
    conclude(contexts, true, result, failure);
}

static void changes_read(void *user, const json_t *result, const struct error *failure) {
    struct contexts *contexts = user;
    const struct task *task = STAILQ_FIRST(&contexts->tasks);
    if (!json_at(result, "entries")) {
        conclude(contexts, true, result, failure);
        return;
    }
    const json_t *stored = entry_for(contexts->stored, task->text);
    run(contexts, NULL, "merge",
        json_pack("{sO sO* sO so sO*}", "entries", json_at(result, "entries"), "baseline",
                  json_at(task->place, "baseline"), "times", json_at(task->place, "times"),
                  "ownTimes", stored ? json_incref(json_at(stored, "times")) : json_object(),
                  "merged", json_at(stored, "merged")),
        merged);
}

static void begin_merge(struct contexts *contexts, struct task *task) {
    /* Without the stored data, the site will have made a visitor's, which must not replace it. */
    static const struct error uncopied = {ERR_CONFLICT, "the stored data had not been restored"};
    if (!json_object_get(contexts->open, task->context))
        end_task(contexts);
    else if (text_equals(json_text_at(task->place, "copy"), "failed"))
        conclude(contexts, true, NULL, &uncopied);
    else if (contexts->out_of_time)
        conclude(contexts, true, NULL, &late);
    else
        run(contexts, task->context, "read",
            json_pack("{sO*}", "baseline", json_at(task->place, "baseline")), changes_read);
}

/* Origins with a known change go first. The others are read too, because a page that stores
 * something and leaves at once is gone before its event. */
static void enqueue_merges(struct contexts *contexts, const char *context) {
    json_t *places = json_at(json_object_get(contexts->open, context), "places"), *place;
    const char *origin;
    for (int pass = 0; pass < 2 && saves(contexts); pass++)
        json_object_foreach (places, origin, place)
            if (json_at(place, "visited") &&
                (json_object_size(json_at(place, "times")) == 0) == pass)
                enqueue(contexts,
                        (struct task){
                            .begin = begin_merge, .text = memory_text(origin), .place = place},
                        context);
}

static void begin_call(struct contexts *contexts, struct task *task) {
    (void)task;
    end_task(contexts);
}

static void time_is_up(void *user) {
    struct contexts *contexts = user;
    contexts->out_of_time = true;
    storage_tab_abort(contexts->session->storage_tab, &late);
}

void contexts_save(struct contexts *contexts, void (*on_done)(void *user), void *user) {
    const char *context;
    json_t *state;
    if (contexts->session->state == SESSION_ENDING)
        timer_start(contexts->last_save, LAST_SAVE_MS);
    json_object_foreach (contexts->open, context, state)
        enqueue_merges(contexts, context);
    if (STAILQ_EMPTY(&contexts->tasks))
        on_done(user);
    else
        enqueue(contexts, (struct task){.begin = begin_call, .on_done = on_done, .user = user}, "");
}

static void cookies_read(void *user, const struct error *failure) {
    (void)failure; /* the jar tries again */
    end_task(user);
}

static void begin_close(struct contexts *contexts, struct task *task) {
    json_object_del(contexts->open, task->context);
    jar_read(contexts->session->jar, cookies_read, contexts);
}

void contexts_close(struct contexts *contexts, const char *context, void (*on_done)(void *user),
                    void *user) {
    enqueue_merges(contexts, context);
    enqueue(contexts, (struct task){.begin = begin_close, .on_done = on_done, .user = user},
            context);
}

const char *contexts_unsaved(const struct contexts *contexts) {
    return contexts->unsaved;
}

/* NULL unless it is a web origin. */
static char *origin_of(const struct url *url) {
    if (!span_equals(url->scheme, "http") && !span_equals(url->scheme, "https"))
        return NULL;
    return memory_format("%.*s://%.*s%s%.*s", (int)url->scheme.len, url->scheme.data,
                         (int)url->host.len, url->host.data, url->port.len ? ":" : "",
                         (int)url->port.len, url->port.len ? url->port.data : "");
}

/* A frame has its origin's own storage only below a page of the same site. The last two labels
 * stand for the site: taking too many frames for such costs only time. */
static json_t *place_for(json_t *state, const struct url *url, const char *origin, bool is_top) {
    struct span site = url->host;
    for (size_t at = site.len, dots = 0; at > 0 && dots < 2; at--)
        if (url->host.data[at - 1] == '.' && ++dots == 2)
            site = span_from(url->host, at);
    json_t *sites = json_at(state, "sites");
    if (is_top && json_object_size(sites) < MAX_ORIGINS)
        json_object_setn_new(sites, site.data, site.len, json_true());
    return json_object_getn(sites, site.data, site.len)
               ? entry_for(json_at(state, "places"), origin)
               : NULL;
}

static void begin_resume(struct contexts *contexts, struct task *task) {
    contexts->held_bytes -= strlen(task->text);
    requests_event(
        contexts->session->requests,
        &(struct cdp_message){.method = "Fetch.requestPaused", .params = span_of(task->text)});
    end_task(contexts);
}

/* Whether the place waits for its copy. */
static bool copy_once(struct contexts *contexts, const char *context, json_t *place,
                      const char *origin) {
    if (place && !json_at(place, "copy")) {
        bool any = has_files(contexts) || json_object_get(contexts->stored, origin) ||
                   json_object_size(contexts->stored) == MAX_ORIGINS;
        json_put(place, "copy", json_string(any ? "waiting" : "done"));
        if (any)
            enqueue(contexts,
                    (struct task){.begin = begin_copy, .text = memory_text(origin), .place = place},
                    context);
    }
    return text_equals(json_text_at(place, "copy"), "waiting");
}

/* The request of a frame inside its parent's process does not say whose it is. */
static bool hold(struct contexts *contexts, struct span paused) {
    struct tabs *tabs = contexts->session->tabs;
    struct error err;
    if (!cdp_string_equals(cdp_find(paused, "resourceType"), "Document"))
        return false;
    json_auto_t *address = cdp_parse(cdp_find(paused, "request.url"), &err);
    struct url url = url_split(json_span(address));
    AUTO_FREE char *origin = origin_of(&url);
    char frame[CDP_ID_SIZE];
    CDP_GET(paused, "frameId", frame);
    const char *own = tabs_context(tabs, frame, NULL), *context;
    bool waits = false;
    json_t *state;
    json_object_foreach (contexts->open, context, state)
        if (origin && (!own || text_equals(own, context)))
            waits |=
                copy_once(contexts, context,
                          place_for(state, &url, origin, tabs_is_top_frame(tabs, frame)), origin);
    if (waits && paused.len > HELD_LIMIT - contexts->held_bytes) {
        json_auto_t *request =
            json_pack("{so}", "requestId", cdp_parse(cdp_find(paused, "requestId"), &err));
        requests_fail(contexts->session, request);
    } else if (waits) {
        contexts->held_bytes += paused.len;
        enqueue(contexts,
                (struct task){.begin = begin_resume,
                              .text = memory_format("%.*s", (int)paused.len, paused.data)},
                "");
    }
    return waits;
}

static void navigated(struct contexts *contexts, const struct cdp_message *event) {
    struct tabs *tabs = contexts->session->tabs;
    char address[512];
    CDP_GET(event->params, "frame.securityOrigin", address);
    struct url url = url_split(span_of(address));
    AUTO_FREE char *origin = origin_of(&url);
    const char *context = tabs_context(tabs, NULL, event->session);
    json_t *state = context ? json_object_get(contexts->open, context) : NULL;
    if (!origin)
        return;
    json_auto_t *key = json_pack("{so}", "storageKey", json_sprintf("%s/", origin));
    if (contexts->watching)
        cdp_call(contexts->session->pipe, event->session, TRACK_DATABASES, json_incref(key), NULL,
                 NULL);
    if (text_equals(context, ""))
        entry_for(contexts->stored, origin);
    if (!state)
        return;
    bool is_top = !cdp_find(event->params, "frame.parentId").data;
    json_t *place = place_for(state, &url, origin, is_top);
    if (!place && is_top)
        log_skip(contexts, origin, true, "the context has been to more than 2,000 origins");
    if (!place)
        return;
    if (!json_at(place, "visited")) /* for tabs that were there before the watching began */
        tabs_call_all(tabs, TRACK_DATABASES, key);
    json_put(place, "visited", json_true());
}

static void edited(struct contexts *contexts, const struct cdp_message *event) {
    AUTO_FREE char *origin = edits_origin(event);
    if (!origin)
        return;
    const char *context = tabs_context(contexts->session->tabs, NULL, event->session);
    if (!context)
        return;
    /* A merge would make each record of a store that it writes look newer than it is. */
    const struct task *task = STAILQ_FIRST(&contexts->tasks);
    if (!*context && task && task->begin == begin_merge && text_equals(task->text, origin) &&
        text_starts(event->method, "Storage."))
        return;
    json_t *origins =
        *context ? json_at(json_object_get(contexts->open, context), "places") : contexts->stored;
    edits_note(json_at(entry_for(origins, origin), "times"), event, clock_steady_ms());
}

bool contexts_event(struct contexts *contexts, const struct cdp_message *event) {
    if (text_equals(event->method, "Fetch.requestPaused"))
        return json_object_size(contexts->open) && hold(contexts, event->params);
    if (text_equals(event->method, "Page.frameNavigated") && saves(contexts))
        navigated(contexts, event);
    else if (contexts->watching)
        edited(contexts, event);
    return false;
}

void contexts_attach(struct contexts *contexts, const char *cdp_session) {
    if (contexts->watching)
        cdp_call(contexts->session->pipe, cdp_session, "DOMStorage.enable", NULL, NULL, NULL);
}

void contexts_add(struct contexts *contexts, const char *context) {
    if (saves(contexts) || has_files(contexts) || contexts->imported)
        json_object_set_new(contexts->open, context, json_pack("{s{} s{}}", "sites", "places"));
    if (!saves(contexts) || contexts->watching)
        return;
    contexts->watching = true; /* only now, since each of these events carries the whole value */
    tabs_call_all(contexts->session->tabs, "DOMStorage.enable", NULL);
}

void contexts_note_stored(struct contexts *contexts, const char *origin) {
    contexts->imported = true;
    entry_for(contexts->stored, origin);
}

struct contexts *contexts_new(struct session *session) {
    struct contexts *contexts = memory_new(sizeof *contexts);
    *contexts =
        (struct contexts){.session = session, .open = json_object(), .stored = json_object()};
    STAILQ_INIT(&contexts->tasks);
    contexts->next = timer_new(session->loop, begin_next, contexts);
    contexts->last_save = timer_new(session->loop, time_is_up, contexts);
    timer_unref(contexts->last_save);
    return contexts;
}

void contexts_free(struct contexts *contexts) {
    for (struct task *task = STAILQ_FIRST(&contexts->tasks), *next; task; task = next) {
        next = STAILQ_NEXT(task, link);
        task_free(task);
    }
    timer_free(contexts->next);
    timer_free(contexts->last_save);
    json_decref(contexts->open);
    json_decref(contexts->stored);
    free(contexts->unsaved);
    free(contexts);
}
