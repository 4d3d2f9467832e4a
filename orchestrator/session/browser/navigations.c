#include "orchestrator/session/browser/navigations.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"

/* The navigations that a target was sent on. */
struct sent {
    LIST_ENTRY(sent) link;
    const struct target *target;
    bool is_expected;        /* one has not started yet */
    bool is_within_document; /* one has started, and has no loader of its own */
    /* The loader of the last one, and of the one before it: a client may hear that a navigation has
     * committed sooner than the host does, and send the next. */
    char loaders[2][CDP_ID_SIZE];
};

struct navigations {
    struct session *session;
    const struct tabs *tabs;
    const struct extensions *extensions;
    LIST_HEAD(, sent) sent;
};

static struct sent *find_sent(const struct navigations *navigations, const struct target *target) {
    struct sent *sent;
    LIST_FOREACH (sent, &navigations->sent, link)
        if (sent->target == target)
            break;
    return sent;
}

void navigations_expect(struct navigations *navigations, const struct target *target) {
    struct sent *sent = find_sent(navigations, target);
    if (!sent) {
        sent = memory_new(sizeof *sent);
        sent->target = target;
        LIST_INSERT_HEAD(&navigations->sent, sent, link);
    }
    sent->is_expected = true;
}

static bool on_command(void *user, const struct cdp_command *command, const struct error *refusal) {
    struct navigations *navigations = user;
    if (refusal || !text_has_word("Page.navigate Page.reload Page.navigateToHistoryEntry",
                                  command->message->method))
        return true;
    const struct target *target = tabs_find_addressed(navigations->tabs, command);
    if (target)
        navigations_expect(navigations, target);
    return true;
}

static void note_start(struct sent *sent, struct span params) {
    if (!sent || !sent->is_expected ||
        !cdp_string_equals(cdp_find(params, "frameId"), sent->target->id))
        return;
    sent->is_expected = false;
    /* The type is sameDocument or historySameDocument. */
    sent->is_within_document = span_contains(cdp_find(params, "navigationType"), "ameDocument");
    memcpy(sent->loaders[1], sent->loaders[0], CDP_ID_SIZE);
    CDP_GET(params, "loaderId", sent->loaders[0]);
}

/* `loader` is NULL for a navigation within the document. */
static bool take_sent(struct sent *sent, const char *loader) {
    if (!sent)
        return false;
    if (loader)
        return text_equals(loader, sent->loaders[0]) || text_equals(loader, sent->loaders[1]);
    bool was_sent = sent->is_within_document;
    sent->is_within_document = false;
    return was_sent;
}

/* The rules on commands stop every known way to one of the browser's own pages, and this stops the
 * others. The PDF viewer is such a page, in a frame that had no URL when clients attached to it. */
static void bar_internal_page(struct navigations *navigations, const struct target *target,
                              const char *url, json_t *fields) {
    struct session *session = navigations->session;
    if (!cdp_url_is_internal(url) || extensions_driven_at(navigations->extensions, span_of(url)))
        return;
    cdp_relay_evict(session->relay, target->id);
    if (!target->is_tab)
        return;
    json_put(fields, "refused", json_string("the browser's own pages are closed at once"));
    cdp_call(session->pipe, NULL, "Target.closeTarget", json_pack("{ss}", "targetId", target->id),
             NULL, NULL);
}

/* `written` is an object that has the URL, and the frame's id under `id_key`. */
static void log_navigation(struct navigations *navigations, const struct target *target,
                           struct span written, const char *id_key) {
    struct session *session = navigations->session;
    struct error err;
    json_auto_t *frame = cdp_parse(written, &err);
    const char *unreachable = json_text_at(frame, "unreachableUrl");
    const char *url = unreachable ? unreachable : json_text_or(frame, "url", "");
    bool is_own_frame = text_equals(json_text_at(frame, id_key), target->id);
    bool is_top = is_own_frame && target->is_tab;
    if (!is_top && text_starts(url, "about:"))
        return;
    AUTO_FREE char *whole = memory_format("%s%s", url, json_text_or(frame, "urlFragment", ""));
    json_t *fields = json_pack(
        "{si so ss sO*}", "tab", target->tab, "url", journal_url(session->journal, span_of(whole)),
        "frame", is_top ? "top" : "child", "failed", unreachable ? json_true() : NULL);
    struct action action = {"page", NULL, "browser", "navigate"};
    if (is_own_frame && take_sent(find_sent(navigations, target), json_text_at(frame, "loaderId")))
        action = journal_act(session->journal, "browser", "navigate");
    if (is_own_frame && !unreachable)
        bar_internal_page(navigations, target, url, fields);
    journal_write(session->journal, &action, fields);
    session_note_activity(session, ACTIVITY_NETWORK);
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct navigations *navigations = user;
    if (text_equals(event->method, "Page.frameStartedNavigating"))
        note_start(find_sent(navigations, target), event->params);
    else if (text_equals(event->method, "Page.frameNavigated"))
        log_navigation(navigations, target, cdp_find(event->params, "frame"), "id");
    else if (text_equals(event->method, "Page.navigatedWithinDocument"))
        log_navigation(navigations, target, event->params, "frameId");
}

static void on_target_detached(void *user, const struct target *target) {
    struct sent *sent = find_sent(user, target);
    if (sent)
        LIST_REMOVE(sent, link);
    free(sent);
}

struct navigations *navigations_new(struct session *session, struct tabs *tabs,
                                    const struct extensions *extensions) {
    static const struct tabs_events events = {.on_detached = on_target_detached,
                                              .on_target_event = on_target_event};
    struct navigations *navigations = memory_new(sizeof *navigations);
    *navigations = (struct navigations){.session = session, .tabs = tabs, .extensions = extensions};
    tabs_subscribe(tabs, &events, navigations);
    return navigations;
}

static void destroy(void *user) {
    struct navigations *navigations = user;
    for (struct sent *sent = LIST_FIRST(&navigations->sent), *next; sent; sent = next) {
        next = LIST_NEXT(sent, link);
        free(sent);
    }
    free(navigations);
}

const struct part navigations_part = {.free = destroy};
const struct command_handler navigations_commands = {.on_command = on_command};
