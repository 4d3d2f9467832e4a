#include "orchestrator/session/operator/passkeys.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"

EMBED_TEXT(passkeys_script, "orchestrator/session/operator/passkeys.js");

struct passkeys {
    struct session *session;
    const struct tabs *tabs;
    const struct observer *observer;
    struct prompts *prompts;
    json_t
        *equipped; /* an object whose keys are the ids of the tabs with a virtual authenticator */
};

static void on_attached(void *user, const struct target *target) {
    const struct session *session = ((struct passkeys *)user)->session;
    if (!target->is_worker && session->plan.settings.engine == ENGINE_FULL)
        cdp_call(session->pipe, target->session, "Page.addScriptToEvaluateOnNewDocument",
                 json_pack("{so}", "source",
                           json_sprintf("(%.*s)()", OBSERVER_FUNCTION(passkeys_script))),
                 NULL, NULL);
}

static void on_report(void *user, const struct page_report *report) {
    static const struct prompt_handler notice = {0};
    struct passkeys *self = user;
    const struct target *target = report->target, *tab = tabs_find_number(self->tabs, target->tab);
    if (!text_equals(report->type, "passkey"))
        return;
    if (tab && json_object_get(self->equipped, tab->id)) {
        observer_evaluate(self->observer, target->id, OBSERVER_AIDS ".answerPasskey('allowed')");
        return;
    }
    journal_write(self->session->journal, &(struct action){"page", NULL, "page", "passkey"},
                  json_pack("{si}", "tab", target->tab));
    observer_evaluate(self->observer, target->id, OBSERVER_AIDS ".answerPasskey('refused')");
    if (session_holder(self->session))
        prompts_open(self->prompts,
                     (struct prompt){&notice, NULL,
                                     json_pack("{ss si}", "kind", "passkey", "tab", target->tab),
                                     NULL});
}

static bool on_command(void *user, const struct cdp_command *command, const struct error *refusal) {
    struct passkeys *self = user;
    if (refusal || !text_starts(command->message->method, "WebAuthn."))
        return true;
    const struct target *target = tabs_find_addressed(self->tabs, command);
    if (target && command_is(command, "WebAuthn.enable"))
        json_object_set_new(self->equipped, target->id, json_true());
    else if (target && command_is(command, "WebAuthn.disable"))
        json_object_del(self->equipped, target->id);
    return true;
}

struct passkeys *passkeys_new(struct session *session, struct tabs *tabs, struct observer *observer,
                              struct prompts *prompts) {
    static const struct tabs_events tabs_events = {.on_attached = on_attached};
    static const struct observer_events observer_events = {.on_report = on_report};
    struct passkeys *self = memory_new(sizeof *self);
    *self = (struct passkeys){session, tabs, observer, prompts, json_object()};
    tabs_subscribe(tabs, &tabs_events, self);
    observer_subscribe(observer, &observer_events, self);
    return self;
}

static void destroy(void *user) {
    json_decref(((struct passkeys *)user)->equipped);
    free(user);
}

const struct part passkeys_part = {.free = destroy};
const struct command_handler passkeys_commands = {.on_command = on_command};
