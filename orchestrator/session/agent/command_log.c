#include "orchestrator/session/agent/command_log.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/command_mask.h"
#include "orchestrator/session/core/journal.h"

#define PARAMETERS_LIMIT (32 * KIB)
#define MASKABLE_LIMIT (4 * MIB)

struct command_log {
    struct session *session;
    const struct masking *masking;
    struct usage *usage;
    const struct tabs *tabs;
};

/* The policy's browser settings are only defaults, so a client's own go on record. So does whatever
 * changes the picture, or stops the observer, without changing the page. */
static const struct {
    const char *method, *keys;
} overrides[] = {
    {"Emulation.setLocaleOverride", "locale"},
    {"Emulation.setTimezoneOverride", "timezoneId"},
    {"Emulation.setUserAgentOverride", "userAgent"},
    {"Network.setUserAgentOverride", "userAgent"},
    {"Emulation.setDeviceMetricsOverride", "width height scale viewport"},
    {"Page.setDeviceMetricsOverride", "width height scale viewport"},
    {"Emulation.setVisibleSize", "width height"},
    {"Emulation.setPageScaleFactor", "pageScaleFactor"},
    {"Emulation.setEmulatedVisionDeficiency", "type"},
    {"Emulation.setScriptExecutionDisabled", "value"},
};

static json_t *pick_params(struct span params, const char *keys) {
    json_t *values = json_object();
    for (struct span rest = span_of(keys); rest.data;) {
        char key[16];
        struct error err;
        span_copy(span_cut(&rest, ' '), key, sizeof key);
        struct span value = cdp_find_last(params, key);
        if (value.data && value.len < KIB)
            json_object_set_new(values, key, cdp_parse(value, &err));
    }
    return values;
}

static void add_override(const struct cdp_message *message, json_t *fields) {
    for (size_t i = 0; i < COUNT(overrides); i++)
        if (text_equals(message->method, overrides[i].method))
            json_put(fields, "override", pick_params(message->params, overrides[i].keys));
}

/* The object with the place where the command presses. It is absent if it does not press. */
static struct span pressed_point(const struct cdp_message *message) {
    if (!text_starts(message->method, "Input."))
        return (struct span){0};
    struct span type = cdp_find_last(message->params, "type");
    if (cdp_string_equals(type, "mousePressed") ||
        text_equals(message->method, "Input.synthesizeTapGesture"))
        return message->params;
    struct cdp_walk points = cdp_walk_begin(cdp_find_last(message->params, "touchPoints"));
    if (cdp_string_equals(type, "touchStart") && cdp_walk_next(&points))
        return points.value;
    return (struct span){0};
}

/* A page can keep a click from the observer, but not from this entry. */
static void add_press(const struct cdp_message *message, json_t *fields) {
    static const char *const axes[] = {"x", "y"};
    struct span point = pressed_point(message);
    for (size_t i = 0; point.data && i < COUNT(axes); i++) {
        double value = 0;
        if (cdp_number(cdp_find_last(point, axes[i]), &value) && value > -1e6 && value < 1e6)
            json_put(fields, axes[i], json_integer((json_int_t)value));
    }
}

static void add_parameters(const struct command_log *log, const struct cdp_message *message,
                           json_t *fields) {
    if (log->session->policy->recording.commands != COMMANDS_FULL || !message->params.len)
        return;
    /* Single keys would spell out a password that no mask could find. */
    if (text_has_word("Input.dispatchKeyEvent Input.imeSetComposition", message->method))
        return;
    struct error err;
    json_auto_t *params =
        message->params.len <= MASKABLE_LIMIT ? cdp_parse(message->params, &err) : NULL;
    command_mask(message->method, params);
    masking_apply(log->masking, params);
    AUTO_FREE char *text =
        params ? json_compact(params)
               : memory_format("[%zu bytes that could not be masked]", message->params.len);
    json_put(fields, "params", json_clean_span(span_of(text), PARAMETERS_LIMIT));
}

bool command_log_write(struct command_log *log, const struct cdp_command *command,
                       const struct error *refusal) {
    struct journal *journal = log->session->journal;
    const struct command_sender *sender = command_sender(command);
    json_t *fields =
        json_pack("{si ss}", "client", sender->number, "method", command->message->method);
    int tab = tabs_number(log->tabs, command->target);
    if (tab)
        json_put(fields, "tab", json_integer(tab));
    struct span url = json_span(json_object_get(command->params, "url"));
    if (url.data)
        json_put(fields, "url", journal_url(journal, url));
    add_override(command->message, fields);
    if (refusal) /* clients often name a target that has just gone, which breaks no rule */
        json_put(fields, refusal->kind == ERR_NOT_FOUND ? "failed" : "refused",
                 json_clean(refusal->message));
    add_press(command->message, fields);
    add_parameters(log, command->message, fields);
    usage_count_command(log->usage);
    return journal_write(journal, &(struct action){"agent", sender->key, "relay", "command"},
                         fields);
}

struct command_log *command_log_new(struct session *session, const struct masking *masking,
                                    struct usage *usage, const struct tabs *tabs) {
    struct command_log *log = memory_new(sizeof *log);
    *log = (struct command_log){session, masking, usage, tabs};
    return log;
}

const struct part command_log_part = {.free = free};
