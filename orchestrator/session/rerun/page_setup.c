#include "orchestrator/session/rerun/page_setup.h"

#include "base/clock.h"
#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/rerun/socket_replay.h"

EMBED_TEXT(page_setup_script, "orchestrator/session/rerun/page_setup.js");

struct page_setup {
    struct session *session;
    const struct tabs *tabs;
    const struct spooler *spooler;
    const struct replayer *replayer;
    json_t *settings; /* of the script; NULL in a session that needs none */
    json_t *targets;  /* by CDP session: {documents, script} */
};

static void on_script_added(void *user, const struct cdp_message *reply) {
    struct page_setup *setup = user;
    json_t *target = json_object_get(setup->targets, reply->session);
    char identifier[CDP_ID_SIZE];
    if (!target || !CDP_GET(reply->result, "identifier", identifier))
        return;
    if (json_at(target, "script"))
        cdp_call(setup->session->pipe, reply->session, "Page.removeScriptToEvaluateOnNewDocument",
                 json_pack("{sO}", "identifier", json_at(target, "script")), NULL, NULL);
    json_put(target, "script", json_string(identifier));
}

/* Each document of a tab gets other numbers than the one before, as a page would expect. */
static void prepare_next_document(struct page_setup *setup, const struct target *target) {
    json_t *state = json_object_get(setup->targets, target->session);
    int64_t documents = json_int_or(state, "documents", 0) + 1;
    json_put(state, "documents", json_integer(documents));
    json_put(setup->settings, "document",
             json_sprintf("%d %lld", target->tab, target->is_tab ? (long long)documents : 0));
    AUTO_FREE char *settings = json_compact(setup->settings);
    json_t *source =
        json_sprintf("(%.*s)(%s)", (int)(strrchr(page_setup_script, '}') - page_setup_script) + 1,
                     page_setup_script, settings);
    if (target->is_worker)
        cdp_call(setup->session->pipe, target->session, "Runtime.evaluate",
                 json_pack("{so}", "expression", source), NULL, NULL);
    else
        cdp_call(setup->session->pipe, target->session, "Page.addScriptToEvaluateOnNewDocument",
                 json_pack("{so sb}", "source", source, "runImmediately", documents == 1),
                 on_script_added, setup);
}

static void on_attached(void *user, const struct target *target) {
    struct page_setup *setup = user;
    if (!setup->settings)
        return;
    json_object_set_new(setup->targets, target->session, json_object());
    if (json_at(setup->settings, "socketHost") &&
        !target->is_worker) /* a page's policy would not allow that host */
        cdp_call(setup->session->pipe, target->session, "Page.setBypassCSP",
                 json_pack("{sb}", "enabled", true), NULL, NULL);
    prepare_next_document(setup, target);
}

static void on_detached(void *user, const struct target *target) {
    json_object_del(((struct page_setup *)user)->targets, target->session);
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct page_setup *setup = user;
    if (setup->settings && target->is_tab && text_equals(event->method, "Page.frameNavigated") &&
        !cdp_find(event->params, "frame.parentId").data)
        prepare_next_document(setup, target);
}

static json_t *settings_of_rerun(const struct archive_contents *archive) {
    int64_t offset_ms = json_int_or(archive->about, "startedMs", 0) - clock_wall_ms();
    json_t *settings = json_pack("{ss sI}", "seed", json_text_or(archive->about, "seed", ""),
                                 "clockOffsetMs", (json_int_t)offset_ms);
    for (size_t i = 0; i < archive->exchange_count; i++)
        if (text_starts(archive->exchanges[i].url, "wss:"))
            json_put(settings, "socketHost", json_string(SOCKET_REPLAY_HOST));
    return settings;
}

static void start(void *user) {
    struct page_setup *setup = user;
    if (replayer_archive(setup->replayer))
        setup->settings = settings_of_rerun(replayer_archive(setup->replayer));
    else if (spooler_keeps_all(setup->spooler))
        setup->settings = json_pack("{ss}", "seed", spooler_seed(setup->spooler));
    for (const struct target *target = NULL; (target = tabs_next(setup->tabs, target));)
        on_attached(setup, target);
}

struct page_setup *page_setup_new(struct session *session, struct tabs *tabs,
                                  const struct spooler *spooler, const struct replayer *replayer) {
    static const struct tabs_events events = {
        .on_attached = on_attached, .on_detached = on_detached, .on_target_event = on_target_event};
    struct page_setup *setup = memory_new(sizeof *setup);
    *setup = (struct page_setup){session, tabs, spooler, replayer, .targets = json_object()};
    tabs_subscribe(tabs, &events, setup);
    return setup;
}

static void destroy(void *user) {
    struct page_setup *setup = user;
    json_decref(setup->settings);
    json_decref(setup->targets);
    free(setup);
}

const struct part page_setup_part = {.start = start, .free = destroy};
