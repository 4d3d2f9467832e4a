#include "orchestrator/session/operator/prompts.h"

#include "base/memory.h"
#include "base/text.h"

struct prompts {
    struct takeover *takeover;
    struct prompt open; /* zeroed if there is none */
    json_int_t last_id;
};

static void forget(struct prompts *prompts) {
    json_decref(prompts->open.shown);
    json_decref(prompts->open.kept);
    prompts->open = (struct prompt){0};
}

static void cancel(void *user) {
    struct prompts *prompts = user;
    const struct prompt *open = &prompts->open;
    if (open->handler && open->handler->cancel)
        open->handler->cancel(open->user, open->kept);
    forget(prompts);
}

void prompts_open(struct prompts *prompts, struct prompt prompt) {
    cancel(prompts);
    json_put(prompt.shown, "id", json_integer(++prompts->last_id));
    prompts->open = prompt;
}

json_t *prompts_describe(const struct prompts *prompts) {
    return prompts->open.shown;
}

/* The answer names its prompt, so that a page cannot slip in another site's just before it. */
bool prompts_answer(struct prompts *prompts, json_t *message, struct error *err) {
    const struct prompt *open = &prompts->open;
    if (!open->shown || !json_equal(json_at(open->shown, "id"), json_at(message, "prompt")))
        return error_set(err, ERR_CONFLICT,
                         "that prompt is no longer open; ask the page for it again");
    bool accepts = json_bool_or(message, "accept", false) && open->handler->answer;
    json_t *fields = json_pack("{ss sO sO sO*}", "action", accepts ? "answer" : "cancel", "tab",
                               json_at(open->shown, "tab"), "prompt", json_at(open->shown, "kind"),
                               "origin", json_at(open->shown, "origin"));
    if (!takeover_log_act(prompts->takeover, json_text_at(message, "key"), "control", fields, err))
        return false;
    if (!accepts)
        cancel(prompts);
    else if (!open->handler->answer(open->user, open->kept, message, err))
        return false;
    forget(prompts);
    return true;
}

static void on_target_gone(void *user, const struct target *target) {
    struct prompts *prompts = user;
    if (target->is_tab && target->tab == json_int_or(prompts->open.shown, "tab", 0))
        cancel(prompts);
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    if (text_equals(event->method, "Page.frameStartedNavigating") &&
        cdp_string_equals(cdp_find(event->params, "frameId"), target->id))
        on_target_gone(user, target);
}

struct prompts *prompts_new(struct session *session, struct tabs *tabs, struct takeover *takeover) {
    static const struct session_events session_events = {.on_control_changed = cancel};
    static const struct tabs_events tabs_events = {.on_detached = on_target_gone,
                                                   .on_target_event = on_target_event};
    struct prompts *prompts = memory_new(sizeof *prompts);
    prompts->takeover = takeover;
    session_subscribe(session, &session_events, prompts);
    tabs_subscribe(tabs, &tabs_events, prompts);
    return prompts;
}

static void destroy(void *prompts) {
    forget(prompts);
    free(prompts);
}

const struct part prompts_part = {.free = destroy};
