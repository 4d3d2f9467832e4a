#include "orchestrator/server/tools/tool_browsers.h"

#include "base/memory.h"

#define OWN "mcpClient"
#define EXTRA "mcpExtraOf"

struct waiter {
    start_fn *on_started;
    void *user;
};

struct launch {
    LIST_ENTRY(launch) link;
    char *owner; /* the key and the client; NULL if nobody else can wish for this browser */
    struct waiter *waiters;
    size_t count;
};

struct tool_browsers {
    struct registry *registry;
    struct starting *starting;
    LIST_HEAD(, launch) launches;
};

static bool is_of(const struct active_session *session, const struct principal *principal,
                  const char *path, const char *client) {
    return session->state == SESSION_RUNNING && text_equals(session->key, principal->name) &&
           text_equals(json_text_at(session->record, path), client);
}

struct active_session *tool_browsers_find(const struct tool_browsers *browsers,
                                          struct browser_wish wish) {
    REGISTRY_FOREACH(session, browsers->registry)
    if (!wish.is_extra && is_of(session, wish.principal, "userMetadata." OWN, wish.client))
        return session;
    return NULL;
}

static void on_launched(void *user, struct active_session *session, const struct error *failure) {
    AUTO_FREE struct launch *launch = user;
    LIST_REMOVE(launch, link);
    for (size_t i = 0; i < launch->count; i++)
        launch->waiters[i].on_started(launch->waiters[i].user, session, failure);
    free(launch->waiters);
    free(launch->owner);
}

void tool_browsers_start(struct tool_browsers *browsers, struct browser_wish wish,
                         start_fn *on_started, void *user) {
    AUTO_FREE char *owner = wish.client && !wish.is_extra
                                ? memory_format("%s %s", wish.principal->name, wish.client)
                                : NULL;
    struct launch *launch;
    LIST_FOREACH (launch, &browsers->launches, link)
        if (text_equals(launch->owner, owner))
            break;
    if (!launch) {
        launch = memory_new(sizeof *launch);
        launch->owner = owner ? memory_text(owner) : NULL;
        LIST_INSERT_HEAD(&browsers->launches, launch, link);
        json_auto_t *options =
            json_pack("{sb so* s{ss*}}", "keepAlive", true, "identity", json_clean(wish.identity),
                      "userMetadata", wish.is_extra ? EXTRA : OWN, wish.client);
        starting_begin(browsers->starting, wish.principal, options, ADMIT_AGENT, on_launched,
                       launch);
    }
    *MEMORY_PUSH(launch->waiters, launch->count) = (struct waiter){on_started, user};
}

void tool_browsers_release(struct tool_browsers *browsers, const struct principal *principal,
                           const char *client) {
    REGISTRY_FOREACH(session, browsers->registry)
    if (is_of(session, principal, "userMetadata." OWN, client) ||
        is_of(session, principal, "userMetadata." EXTRA, client))
        registry_end(browsers->registry, session, "clientClosed", NULL, principal->name);
}

struct tool_browsers *tool_browsers_new(struct registry *registry, struct starting *starting) {
    struct tool_browsers *browsers = memory_new(sizeof *browsers);
    *browsers = (struct tool_browsers){.registry = registry, .starting = starting};
    return browsers;
}
