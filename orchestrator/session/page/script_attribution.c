#include "orchestrator/session/page/script_attribution.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define RECENT_MS 3000

struct script_attribution {
    int64_t running;            /* clients' scripts that have not returned yet */
    int64_t returned_steady_ms; /* when the last one did */
    char key[SESSION_KEY_SIZE]; /* of the client that ran a script last */
    int64_t form_steady_ms;     /* 0 if the last form was not sent by a client's script */
    struct subscribers subscribers;
};

void script_attribution_subscribe(struct script_attribution *attribution,
                                  const struct script_attribution_events *events, void *user) {
    subscribers_add(&attribution->subscribers, events, user);
}

static bool runs_script(const char *method) {
    return text_has_word("Runtime.evaluate Runtime.callFunctionOn Runtime.runScript", method);
}

static bool is_recent(int64_t steady_ms) {
    return steady_ms && clock_steady_ms() - steady_ms < RECENT_MS;
}

static bool on_command(void *user, const struct cdp_command *command, const struct error *refusal) {
    struct script_attribution *attribution = user;
    (void)refusal;
    if (runs_script(command->message->method)) {
        attribution->running++;
        TEXT_SET(attribution->key, command_sender(command)->key);
    }
    return true;
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    struct script_attribution *attribution = user;
    (void)message;
    (void)scratch;
    if (!runs_script(method))
        return true;
    if (attribution->running > 0)
        attribution->running--;
    attribution->returned_steady_ms = clock_steady_ms();
    return true;
}

/* The URL of the script that the stack starts in, as it is written in the JSON. */
static struct span outermost_url(struct span stack) {
    struct span url = {0};
    for (struct cdp_walk frames = cdp_walk_begin(cdp_find(stack, "callFrames"));
         cdp_walk_next(&frames);)
        url = cdp_find(frames.value, "url");
    return url;
}

const char *script_attribution_of_stack(const struct script_attribution *attribution,
                                        struct span stack) {
    if (!attribution->running && !is_recent(attribution->returned_steady_ms))
        return NULL;
    struct span url = outermost_url(stack);
    if (!span_equals(url, "\"\"") && !span_starts(url, "\"pptr:"))
        return NULL;
    return attribution->key[0] ? attribution->key : NULL;
}

const char *script_attribution_of_form(const struct script_attribution *attribution) {
    return is_recent(attribution->form_steady_ms) ? attribution->key : NULL;
}

static void on_report(void *user, const struct page_report *report) {
    struct script_attribution *attribution = user;
    if (!text_equals(report->type, "form"))
        return;
    /* Chromium builds a form's data once more by itself, which says nothing of who sent it. */
    if (cdp_string_equals(outermost_url(report->stack), OBSERVER_SCRIPT_URL))
        return;
    const char *key = script_attribution_of_stack(attribution, report->stack);
    attribution->form_steady_ms = key ? clock_steady_ms() : 0;
    if (key)
        SUBSCRIBERS_EMIT(&attribution->subscribers, script_attribution_events, on_form_sent,
                         report->target->tab, key);
}

struct script_attribution *script_attribution_new(struct observer *observer) {
    static const struct observer_events events = {.on_report = on_report};
    struct script_attribution *attribution = memory_new(sizeof *attribution);
    observer_subscribe(observer, &events, attribution);
    return attribution;
}

const struct part script_attribution_part = {.free = free};
const struct command_handler script_attribution_commands = {.on_command = on_command,
                                                            .filter = filter};
