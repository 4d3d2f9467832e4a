#include "orchestrator/session/monitor/page_text.h"

#include "base/embed.h"
#include "base/memory.h"
#include "orchestrator/session/page/observer.h"

EMBED_TEXT(page_text_script, "orchestrator/session/monitor/page_text.js");
EMBED_TEXT(hidden_text_script, "orchestrator/session/monitor/hidden_text.js");
EMBED_TEXT(monitor_visibility_script, "orchestrator/session/page/visibility.js");

struct page_text {
    struct session *session;
    const struct tabs *tabs;
    char *source; /* NULL until the session runs, and if no detector needs it */
};

static void on_target_attached(void *user, const struct target *target) {
    const struct page_text *reader = user;
    if (reader->source && !target->is_worker)
        observer_add_script(reader->session, target, reader->source);
}

static void start(void *user) {
    struct page_text *reader = user;
    const struct monitor_policy *monitor = &reader->session->policy->monitor;
    if (!monitor->data_flow && !monitor->hidden_text)
        return;
    reader->source = memory_format(
        "if (" OBSERVER_SEND ") (%.*s)(" OBSERVER_SEND ", %s, %s && (%.*s)(" OBSERVER_SEND
        ", %.*s));",
        OBSERVER_FUNCTION(page_text_script), monitor->data_flow ? "true" : "false",
        monitor->hidden_text ? "true" : "undefined", OBSERVER_FUNCTION(hidden_text_script),
        OBSERVER_FUNCTION(monitor_visibility_script));
    for (const struct target *target = NULL; (target = tabs_next(reader->tabs, target));)
        on_target_attached(reader, target);
}

struct page_text *page_text_new(struct session *session, struct tabs *tabs) {
    static const struct tabs_events events = {.on_attached = on_target_attached};
    struct page_text *reader = memory_new(sizeof *reader);
    *reader = (struct page_text){session, tabs, NULL};
    tabs_subscribe(tabs, &events, reader);
    return reader;
}

static void destroy(void *user) {
    free(((struct page_text *)user)->source);
    free(user);
}

const struct part page_text_part = {.start = start, .free = destroy};
