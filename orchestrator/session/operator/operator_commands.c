#include "orchestrator/session/operator/operator_commands.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/wire/messages.h"

#define TITLE_LIMIT 2000

struct operator_commands {
    struct session *session;
    struct server_channel *server;
    struct tabs *tabs;
    struct navigations *navigations;
    const struct dialogs *dialogs;
    struct takeover *takeover;
    struct operator_input *input;
    struct prompts *prompts;
    struct clipboard *clipboard;
    json_t *release; /* the message that is answered once control has returned */
};

/* A message that waits for a reply of the browser. */
struct pending {
    struct operator_commands *commands;
    json_t *message;
    int tab;
};

static void pending_free(struct pending *pending) {
    json_decref(pending->message);
    free(pending);
}

/* `tab` is NULL for the browser itself. */
static void ask_browser(struct operator_commands *commands, json_t *message,
                        const struct target *tab, const char *method, cdp_reply_fn *on_reply) {
    struct pending *pending = memory_new(sizeof *pending);
    *pending = (struct pending){commands, json_incref(message), tab ? tab->tab : 0};
    if (!cdp_call(commands->session->pipe, tab ? tab->session : NULL, method, NULL, on_reply,
                  pending))
        pending_free(pending); /* the session is ending, and the server answers for it */
}

static json_t *describe_tab(const struct operator_commands *commands, const struct target *tab,
                            const json_t *info) {
    const struct journal *journal = commands->session->journal;
    struct span title = json_span(json_at(info, "title")), url = json_span(json_at(info, "url"));
    /* The browser gives a page without a title its URL as one, with any token in it. */
    if (span_contains(title, "=") && span_contains(title, url_split(url).query.len ? "?" : "#"))
        title = url_split(url).host;
    return json_pack("{si ss so so sb}", "tab", tab->tab, "targetId", tab->id, "title",
                     journal_text(journal, title, TITLE_LIMIT), "url", journal_url(journal, url),
                     "shown", tab->tab == tabs_shown_number(commands->tabs));
}

/* In the order of their numbers. */
static json_t *describe_tabs(const struct operator_commands *commands, const json_t *infos) {
    json_t *list = json_array(), *info;
    size_t index;
    json_array_foreach (infos, index, info) {
        const struct target *tab = tabs_find(commands->tabs, json_text_at(info, "targetId"));
        if (!tab || !tab->is_tab)
            continue;
        size_t place = 0;
        while (json_int_or(json_array_get(list, place), "tab", INT64_MAX) < tab->tab)
            place++;
        json_array_insert_new(list, place, describe_tab(commands, tab, info));
    }
    return list;
}

/* A picker's prompt has the value of its field, which may be masked for everyone else. */
static json_t *describe_prompt(const struct operator_commands *commands, const json_t *message) {
    bool is_holder = text_equals(json_text_at(message, "key"), session_holder(commands->session));
    return is_holder ? prompts_describe(commands->prompts) : NULL;
}

static void on_targets_listed(void *user, const struct cdp_message *reply) {
    struct pending *pending = user;
    struct operator_commands *commands = pending->commands;
    struct error err;
    json_auto_t *infos = cdp_parse(cdp_find(reply->result, "targetInfos"), &err);
    json_t *state = takeover_describe(commands->takeover);
    json_object_update_new(state, json_pack("{so sO? sO?}", "tabs", describe_tabs(commands, infos),
                                            "prompt", describe_prompt(commands, pending->message),
                                            "dialog", dialogs_describe(commands->dialogs)));
    server_channel_answer(commands->server, pending->message, json_pack("{so}", "state", state));
    pending_free(pending);
}

static void answer_with_state(struct operator_commands *commands, json_t *message) {
    ask_browser(commands, message, NULL, "Target.getTargets", on_targets_listed);
}

/* Takes `params`. */
static void call(struct operator_commands *commands, const struct target *tab, const char *method,
                 json_t *params) {
    cdp_call(commands->session->pipe, tab ? tab->session : NULL, method, params, NULL, NULL);
}

static void navigate(struct operator_commands *commands, const struct target *tab,
                     json_t *message) {
    navigations_expect(commands->navigations, tab);
    call(commands, tab, "Page.navigate", json_pack("{sO}", "url", json_at(message, "url")));
}

static void reload(struct operator_commands *commands, const struct target *tab, json_t *message) {
    (void)message;
    navigations_expect(commands->navigations, tab);
    call(commands, tab, "Page.reload", NULL);
}

static void on_history_read(void *user, const struct cdp_message *reply) {
    struct pending *pending = user;
    struct operator_commands *commands = pending->commands;
    const struct target *tab = tabs_find_number(commands->tabs, pending->tab);
    struct error err;
    json_auto_t *history = cdp_parse(reply->result, &err);
    bool goes_back = text_equals(json_text_at(pending->message, "action"), "back");
    int64_t index = json_int_or(history, "currentIndex", 0) + (goes_back ? -1 : 1);
    const json_t *entry =
        index < 0 ? NULL : json_array_get(json_at(history, "entries"), (size_t)index);
    if (tab && entry) {
        navigations_expect(commands->navigations, tab);
        call(commands, tab, "Page.navigateToHistoryEntry",
             json_pack("{sO}", "entryId", json_at(entry, "id")));
    }
    pending_free(pending);
}

static void go_through_history(struct operator_commands *commands, const struct target *tab,
                               json_t *message) {
    ask_browser(commands, message, tab, "Page.getNavigationHistory", on_history_read);
}

/* The new tab has the cookies of `tab`, which may be NULL. */
static void open_tab(struct operator_commands *commands, const struct target *tab,
                     json_t *message) {
    (void)message;
    call(commands, NULL, "Target.createTarget",
         json_pack("{ss ss*}", "url", "about:blank", "browserContextId",
                   tab && tab->context[0] ? tab->context : NULL));
}

static void show_tab(struct operator_commands *commands, const struct target *tab,
                     json_t *message) {
    (void)message;
    call(commands, tab, "Page.bringToFront", NULL);
    tabs_show(commands->tabs, tab->tab);
}

static void close_tab(struct operator_commands *commands, const struct target *tab,
                      json_t *message) {
    (void)message;
    call(commands, tab, "Page.close", NULL);
}

static void answer_dialog(struct operator_commands *commands, const struct target *tab,
                          json_t *message) {
    call(commands, tab, "Page.handleJavaScriptDialog",
         json_pack("{sb sO*}", "accept", json_bool_or(message, "accept", false), "promptText",
                   json_at(message, "text")));
}

static const struct tab_action {
    const char *name;
    void (*run)(struct operator_commands *commands, const struct target *tab, json_t *message);
} tab_actions[] = {
    {"navigate", navigate},  {"back", go_through_history}, {"forward", go_through_history},
    {"reload", reload},      {"newTab", open_tab},         {"showTab", show_tab},
    {"closeTab", close_tab}, {"dialog", answer_dialog},
};

static const struct tab_action *find_action(const char *name) {
    for (size_t i = 0; i < COUNT(tab_actions); i++)
        if (text_equals(tab_actions[i].name, name))
            return &tab_actions[i];
    return NULL;
}

/* Finds the number of the tab that the action is for. */
static bool choose_tab(const struct operator_commands *commands, const struct tab_action *action,
                       const json_t *message, int *number, struct error *err) {
    if (action->run == answer_dialog) {
        const struct target *tab = dialogs_find_tab(commands->dialogs);
        if (!tab)
            return error_set(err, ERR_CONFLICT, "no dialog is open");
        *number = tab->tab;
        return true;
    }
    *number = (int)json_int_or(message, "tab", tabs_shown_number(commands->tabs));
    if (action->run != open_tab && !tabs_find_number(commands->tabs, *number))
        return error_set(err, ERR_NOT_FOUND, "there is no tab %d; it may have closed", *number);
    if (action->run == close_tab && tabs_count(commands->tabs) == 1)
        return error_set(err, ERR_CONFLICT,
                         "this is the last tab; open another first, or end the session");
    return true;
}

static bool act_on_tab(struct operator_commands *commands, json_t *message, struct error *err) {
    const struct tab_action *action = find_action(json_text_at(message, "action"));
    struct span url = json_span(json_at(message, "url"));
    if (!action || (action->run == navigate && !cdp_url_may_open(url)))
        return error_set(err, ERR_INVALID, "this session's host cannot do that");
    int number = 0;
    if (!choose_tab(commands, action, message, &number, err))
        return false;
    json_t *fields = json_pack("{ss si so*}", "action", action->name, "tab", number, "url",
                               url.data ? journal_url(commands->session->journal, url) : NULL);
    if (!takeover_log_act(commands->takeover, json_text_at(message, "key"), "control", fields, err))
        return false;
    action->run(commands, tabs_find_number(commands->tabs, number), message);
    return true;
}

static bool type_text(struct operator_commands *commands, const json_t *message,
                      struct error *err) {
    json_auto_t *params = json_pack("{sO}", "text", json_at(message, "text"));
    if (operator_input_send(commands->input, json_text_at(message, "key"), "Input.insertText",
                            params))
        return true;
    return error_set(
        err, ERR_CONFLICT,
        "nothing was typed: this key does not have control, or the page takes no input");
}

static bool run(struct operator_commands *commands, json_t *message, struct error *err) {
    const char *action = json_text_at(message, "action"), *key = json_text_at(message, "key");
    if (commands->session->state != SESSION_RUNNING)
        return error_set(err, ERR_CONFLICT, "the session is not running");
    if (!action)
        return true;
    if (text_equals(action, "take"))
        return takeover_take(commands->takeover, key, json_bool_or(message, "force", false), err);
    if (text_equals(action, "release"))
        return takeover_release(commands->takeover, key, err);
    if (text_equals(action, "type"))
        return type_text(commands, message, err);
    if (text_equals(action, "answer"))
        return prompts_answer(commands->prompts, message, err);
    if (text_equals(action, "copy"))
        return clipboard_copy(commands->clipboard, message, err);
    return act_on_tab(commands, message, err);
}

static void on_steer_message(void *user, json_t *message) {
    struct operator_commands *commands = user;
    struct error err;
    if (!run(commands, message, &err)) {
        server_channel_refuse(commands->server, message, &err);
    } else if (text_equals(json_text_at(message, "action"), "release")) {
        json_decref(commands->release);
        commands->release = json_incref(message);
    } else if (!text_equals(json_text_at(message, "action"), "copy")) {
        answer_with_state(commands, message);
    }
}

static void on_control_returned(void *user) {
    struct operator_commands *commands = user;
    json_auto_t *release = take_json(&commands->release);
    if (release)
        answer_with_state(commands, release);
}

struct operator_commands *
operator_commands_new(struct session *session, struct server_channel *server, struct tabs *tabs,
                      struct navigations *navigations, const struct dialogs *dialogs,
                      struct takeover *takeover, struct operator_input *input,
                      struct prompts *prompts, struct clipboard *clipboard) {
    static const struct takeover_events events = {.on_returned = on_control_returned};
    struct operator_commands *commands = memory_new(sizeof *commands);
    *commands = (struct operator_commands){session,  server, tabs,    navigations, dialogs,
                                           takeover, input,  prompts, clipboard,   NULL};
    takeover_subscribe(takeover, &events, commands);
    server_channel_on_message(server, MESSAGE_STEER, on_steer_message, commands);
    return commands;
}

static void destroy(void *user) {
    struct operator_commands *commands = user;
    json_decref(commands->release);
    free(commands);
}

const struct part operator_commands_part = {.free = destroy};
