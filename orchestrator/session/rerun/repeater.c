#include "orchestrator/session/rerun/repeater.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/rerun/step_input.h"
#include "recorder/log/narrate.h"
#include "recorder/masking/marks.h"

#include <sys/param.h>

#define TICK_MS 25
#define LONGEST_PAUSE_MS 3000 /* of those between recorded steps */
#define PATIENCE_MS 10000     /* on top of the recorded pause */
#define LONGEST_WAIT_MS 70000
#define LENIENT_AFTER_MS 2000
#define LOGGING_LAG_MS 200 /* a request can be recorded this long before the act that caused it */
#define SETTLE_MS 400
#define MAX_NAVIGATIONS 1000

struct repeater {
    struct session *session;
    struct tabs *tabs;
    struct navigations *navigations;
    struct dialogs *dialogs;
    struct replayer *replayer;
    struct timer *tick;
    bool is_running, has_acted, has_stand_in;
    size_t next;             /* the index of the present step */
    int64_t since_steady_ms; /* when that began */
    int64_t divergences;
    json_t *navigated; /* this run's entries that no step has been matched with yet */
    struct step_input input;
};

static const struct archive_contents *archive_of(const struct repeater *repeater) {
    return replayer_archive(repeater->replayer);
}

static const json_t *step_at(const struct repeater *repeater, size_t index) {
    return json_array_get(archive_of(repeater)->steps, index);
}

static int64_t moment_of(const struct repeater *repeater, const struct archive_exchange *exchange) {
    return exchange->time_ms - json_int_or(archive_of(repeater)->about, "startedMs", 0);
}

/* Takes `fields`. */
static void conclude(struct repeater *repeater, json_t *fields) {
    json_auto_t *own = fields;
    if (!repeater->is_running)
        return;
    repeater->is_running = false;
    json_put(own, "steps", json_integer((json_int_t)repeater->next));
    json_put(own, "divergences", json_integer(repeater->divergences));
    journal_write(repeater->session->journal,
                  &(struct action){"system", NULL, "relay", "rerun.result"}, json_incref(own));
    timer_start(repeater->tick, SETTLE_MS); /* so that the video shows how it ended */
}

/* Takes `reason`. `seq` and `ms` are of the recorded session. */
static void differ(struct repeater *repeater, int64_t seq, int64_t ms, char *reason) {
    AUTO_FREE char *own = reason;
    conclude(repeater, json_pack("{ss sI sI so}", "verdict", "differed", "recordedSeq",
                                 (json_int_t)seq, "recordedMs", (json_int_t)ms, "reason",
                                 journal_text(repeater->session->journal, span_of(own), KIB)));
}

static void differ_at_step(struct repeater *repeater, const json_t *step, const char *why) {
    AUTO_FREE char *sentence = narrate_entry(step);
    bool is_page = text_equals(json_text_at(step, "type"), "navigate");
    differ(repeater, json_int_or(step, "seq", 0),
           MAX(narrate_moment(step), 0) + (is_page ? SETTLE_MS : 0),
           memory_format("%s, for the step: %s", why, sentence));
}

static void on_divergence(void *user, const struct divergence *divergence) {
    struct repeater *repeater = user;
    if (!repeater->is_running)
        return;
    repeater->divergences++;
    if (!divergence->is_decisive)
        return;
    if (repeater->has_stand_in && text_equals(divergence->kind, "body")) {
        repeater->has_stand_in = false;
        return;
    }
    const struct archive_exchange *recorded = divergence->recorded;
    const json_t *step =
        step_at(repeater, repeater->next - (repeater->next && !repeater->has_acted));
    json_auto_t *url = journal_url(repeater->session->journal, divergence->url);
    differ(repeater, recorded ? recorded->seq : json_int_or(step, "seq", 0),
           (recorded ? moment_of(repeater, recorded) : narrate_moment(step)) + SETTLE_MS,
           memory_format("the page sent %s %s, and %s", divergence->method, json_string_value(url),
                         divergence->reason));
}

/* The agent's scripts are not run again, so their requests are not expected. */
static const struct archive_exchange *missing_write(const struct repeater *repeater,
                                                    int64_t before_ms) {
    const struct answers *answers = replayer_answers(repeater->replayer);
    const struct archive_exchange *write = answers_next_milestone(answers, -1);
    while (write && write->by_script)
        write = answers_next_milestone(answers, write->position);
    return write && moment_of(repeater, write) < before_ms ? write : NULL;
}

static bool has_navigated(struct repeater *repeater, const json_t *step) {
    for (size_t i = 0; i < json_array_size(repeater->navigated); i++) {
        const json_t *entry = json_array_get(repeater->navigated, i);
        if (!json_equal(json_at(entry, "tab"), json_at(step, "tab")) ||
            !json_at(entry, "failed") != !json_at(step, "failed") ||
            !answers_is_same_url(replayer_answers(repeater->replayer),
                                 json_text_or(step, "url", ""), json_text_or(entry, "url", "")))
            continue;
        json_array_remove(repeater->navigated, i);
        return true;
    }
    return false;
}

static void navigate(struct repeater *repeater, const json_t *step, const struct target *tab) {
    const char *url = json_text_or(step, "url", "");
    if (!text_starts(url, "http") && !text_equals(url, "about:blank")) {
        differ_at_step(repeater, step, "the log does not have the content of the address");
        return;
    }
    navigations_expect(repeater->navigations, tab);
    cdp_call(repeater->session->pipe, tab->session, "Page.navigate",
             json_pack("{so}", "url", answers_fill_text(replayer_answers(repeater->replayer), url)),
             NULL, NULL);
}

/* Each of these is called until it returns NULL. Until then, it says what it waits for. */

static const char *repeat_navigation(struct repeater *repeater, const json_t *step,
                                     const struct target *tab) {
    if (tab && !repeater->has_acted && !text_equals(json_text_at(step, "actor"), "page")) {
        repeater->has_acted = true;
        navigate(repeater, step, tab);
    }
    return has_navigated(repeater, step) ? NULL : "the tab did not reach the page";
}

static const char *repeat_tab(struct repeater *repeater, const json_t *step,
                              const struct target *tab) {
    bool opens = text_equals(json_text_at(step, "type"), "tab.open");
    if (opens == (tab != NULL))
        return NULL;
    if (!repeater->has_acted && !json_at(step, "opener"))
        cdp_call(repeater->session->pipe, NULL,
                 opens ? "Target.createTarget" : "Target.closeTarget",
                 opens ? json_pack("{ss}", "url", "about:blank")
                       : json_pack("{ss}", "targetId", tab->id),
                 NULL, NULL);
    repeater->has_acted = true;
    return opens ? "no tab opened" : "the tab did not close";
}

static const char *repeat_answer(struct repeater *repeater, const json_t *step) {
    const struct target *tab = dialogs_find_tab(repeater->dialogs);
    if (!tab)
        return "the page showed no dialog";
    cdp_call(repeater->session->pipe, tab->session, "Page.handleJavaScriptDialog",
             json_pack("{sb ss}", "accept", text_equals(json_text_at(step, "answer"), "accepted"),
                       "promptText", json_at(step, "masked") ? MARK_PLAIN : ""),
             NULL, NULL);
    return NULL;
}

static const char *repeat_input(struct repeater *repeater, const json_t *step, int64_t late_ms) {
    struct step_input *input = &repeater->input;
    if (!json_text_at(step, "place") || !json_text_at(step, "name"))
        return "the recording does not say where the element was";
    if (input->replies_owed)
        return "the page did not respond";
    if (input->step == step && input->is_done) {
        repeater->has_stand_in |= strstr(json_text_at(step, "place"), "/file/") != NULL;
        return NULL;
    }
    input->step = step;
    input->is_done = false;
    step_input_try(input, late_ms > LENIENT_AFTER_MS);
    return "the page has no such element";
}

static const char *repeat(struct repeater *repeater, const json_t *step, int64_t late_ms) {
    const char *type = json_text_or(step, "type", "");
    const struct target *tab = tabs_find_number(repeater->tabs, (int)json_int_or(step, "tab", 0));
    if (tab && !text_equals(type, "tab.close"))
        tabs_show(repeater->tabs, tab->tab);
    session_note_activity(repeater->session, ACTIVITY_COMMAND);
    session_note_activity(repeater->session, ACTIVITY_TAB_COMMAND);
    if (text_equals(type, "navigate"))
        return repeat_navigation(repeater, step, tab);
    if (text_starts(type, "tab."))
        return repeat_tab(repeater, step, tab);
    return text_equals(type, "dialog.answer") ? repeat_answer(repeater, step)
                                              : repeat_input(repeater, step, late_ms);
}

static void advance(struct repeater *repeater) {
    const json_t *step = step_at(repeater, repeater->next);
    int64_t waited_ms = clock_steady_ms() - repeater->since_steady_ms;
    int64_t before_ms = repeater->next ? narrate_moment(step_at(repeater, repeater->next - 1))
                                       : narrate_moment(step);
    int64_t pause_ms = step ? MAX(narrate_moment(step) - before_ms, 0) : SETTLE_MS;
    /* A navigation is logged when it has happened, by when its own request has been sent. */
    bool is_navigation = text_equals(json_text_at(step, "type"), "navigate");
    bool is_own = is_navigation && text_equals(json_text_at(step, "actor"), "page");
    const struct archive_exchange *write =
        is_own ? NULL
               : missing_write(repeater, step ? narrate_moment(step) - LOGGING_LAG_MS : INT64_MAX);
    if (write &&
        waited_ms > MIN(moment_of(repeater, write) - before_ms + PATIENCE_MS, LONGEST_WAIT_MS))
        differ(repeater, write->seq, moment_of(repeater, write),
               memory_format("the page did not send %s %s", write->method, write->url));
    int64_t due_ms = is_own ? 0 : MIN(pause_ms, LONGEST_PAUSE_MS);
    if (write || waited_ms < due_ms)
        return;
    if (!step) {
        conclude(repeater, json_pack("{ss}", "verdict", "reproduced"));
        return;
    }
    const char *awaited = repeat(repeater, step, waited_ms - due_ms);
    if (!awaited) {
        repeater->next++;
        repeater->has_acted = false;
        repeater->since_steady_ms = clock_steady_ms();
    } else if (waited_ms > MIN(pause_ms + PATIENCE_MS, LONGEST_WAIT_MS)) {
        differ_at_step(repeater, step, awaited);
    }
}

static void on_tick(void *user) {
    struct repeater *repeater = user;
    if (!repeater->is_running) {
        session_end(repeater->session, "released", NULL, NULL);
        return;
    }
    timer_start(repeater->tick, TICK_MS);
    advance(repeater);
}

static void on_entry_logged(void *user, const struct journal_entry *entry) {
    struct repeater *repeater = user;
    if (!repeater->is_running || !text_equals(entry->action->type, "navigate") ||
        !text_equals(json_text_at(entry->fields, "frame"), "top"))
        return;
    if (json_array_size(repeater->navigated) == MAX_NAVIGATIONS)
        json_array_remove(repeater->navigated, 0);
    json_array_append_new(repeater->navigated, json_deep_copy(entry->fields));
}

static void start(void *user) {
    struct repeater *repeater = user;
    repeater->is_running = session_config_rerun(&repeater->session->config) == RERUN_BY_ITSELF;
    repeater->since_steady_ms = clock_steady_ms();
    if (repeater->is_running) /* by then the interceptor is in force */
        timer_start(repeater->tick, SETTLE_MS);
}

static void stop(void *user) {
    struct repeater *repeater = user;
    repeater->is_running = false;
    timer_stop(repeater->tick);
}

struct repeater *repeater_new(struct session *session, struct tabs *tabs,
                              struct navigations *navigations, struct dialogs *dialogs,
                              const struct observer *observer, struct replayer *replayer) {
    static const struct journal_events journal_events = {.on_entry_logged = on_entry_logged};
    static const struct replayer_events replayer_events = {.on_divergence = on_divergence};
    struct repeater *repeater = memory_new(sizeof *repeater);
    *repeater = (struct repeater){session,
                                  tabs,
                                  navigations,
                                  dialogs,
                                  replayer,
                                  .navigated = json_array(),
                                  .input = {session, tabs, .observer = observer}};
    repeater->tick = timer_new(session->loop, on_tick, repeater);
    journal_subscribe(session->journal, &journal_events, repeater);
    replayer_subscribe(replayer, &replayer_events, repeater);
    return repeater;
}

static void destroy(void *user) {
    struct repeater *repeater = user;
    timer_free(repeater->tick);
    json_decref(repeater->navigated);
    free(repeater);
}

const struct part repeater_part = {.start = start, .stop = stop, .free = destroy};
