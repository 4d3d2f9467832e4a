#include "orchestrator/session/page/typing.h"

#include "base/clock.h"
#include "base/mask.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/page/terminal_output.h"
#include "orchestrator/session/page/typed_run.h"

#include <sys/param.h>

#define KEY_PAUSE_MS 700    /* keys that follow faster make one entry */
#define CARD_PAUSE_MS 10000 /* the same, after what may be the start of a card's number */
#define SHOWING_MS 2000     /* how long a page or a terminal may take to show text */
#define LATE_MS 200         /* an entry that is written later than this says when its act began */
#define LONGEST_SHORTCUT 2
#define TEXT_LIMIT (4 * KIB)
#define MAX_WAITING 1000

enum showing { UNKNOWN, SHOWN, NOT_SHOWN };

enum urgency {
    IN_TIME,  /* each act waits as long as it needs to */
    YIELDING, /* another entry is about to be written */
    AT_ONCE,  /* the session ends */
};

/* An act that waits for its entry. Only typed text has a `report`, and the members after it. */
struct act {
    TAILQ_ENTRY(act) link;
    struct action action;
    char key[SESSION_KEY_SIZE], type[16]; /* `action` points to these */
    json_t *fields;
    int64_t number, from_ms;
    bool is_finished; /* another act has followed, or its text came in one piece */

    json_t *report; /* the last one about its text */
    char run[TYPED_RUN_NAME_SIZE];
    bool continues; /* an earlier entry has the start of its run */
    int tab;
    struct bytes text;
    int64_t typed_steady_ms;
    enum showing showing;
    struct terminal_output output;
};

struct typing {
    struct session *session;
    struct masking *masking;
    TAILQ_HEAD(act_queue, act) waiting;
    size_t count;
    struct timer *due;
    bool is_logging;
    struct typed_run run;
    int64_t last_number;
    struct subscribers subscribers;
};

static bool is_displayed_by(const struct act *act, const char *displays) {
    return text_has_word(displays, json_text_or(act->report, "display", "none"));
}

static void act_free(struct act *act) {
    json_decref(act->fields);
    json_decref(act->report);
    bytes_clear(&act->text);
    terminal_output_clear(&act->output);
    free(act);
}

static struct act *append(struct typing *typing, struct action action, json_t *fields) {
    struct act *last = TAILQ_LAST(&typing->waiting, act_queue);
    if (last)
        last->is_finished = true;
    struct act *act = memory_new(sizeof *act);
    *act = (struct act){.action = action, .fields = fields, .text.limit = TYPED_RUN_LIMIT};
    act->number = ++typing->last_number;
    act->from_ms = session_ms(typing->session);
    TEXT_SET(act->key, action.key);
    TEXT_SET(act->type, action.type);
    act->action.key = action.key ? act->key : NULL;
    act->action.type = act->type;
    TAILQ_INSERT_TAIL(&typing->waiting, act, link);
    typing->count++;
    return act;
}

/* A field's text counts as shown unless the page says otherwise. */
static bool is_shown(const struct act *act) {
    return act->showing == SHOWN || (act->showing == UNKNOWN && is_displayed_by(act, "field"));
}

static bool is_shortcut(const struct act *act) {
    return is_displayed_by(act, "none") && act->text.len <= LONGEST_SHORTCUT && !act->continues;
}

static void add_text(struct typing *typing, struct act *act) {
    const char *reason = masking_reason(typing->masking, act->report);
    struct span text = bytes_span(&act->text);
    bool is_present_run = text_equals(act->run, typing->run.name);
    if (act->is_finished && is_present_run)
        typed_run_drop_card_starts(&typing->run);
    if (!reason && is_shortcut(act)) {
        TEXT_SET(act->type, "key");
        json_put(act->fields, "keys", json_clean_span(text, LONGEST_SHORTCUT));
    } else if (!reason && is_shown(act)) {
        AUTO_FREE char *safe = typed_run_hide_card_parts(
            &typing->run, text, act->continues && is_present_run, act->is_finished);
        json_put(act->fields, "text",
                 journal_text(typing->session->journal, span_of(safe), TEXT_LIMIT));
    } else {
        json_put(act->fields, "masked", json_true());
        json_put(act->fields, "reason", json_string(reason ? reason : "the page did not show it"));
        if (!reason && act->showing == NOT_SHOWN)
            masking_add(typing->masking, NULL, text.data);
    }
    if (!json_at(act->fields, "masked"))
        SUBSCRIBERS_EMIT(&typing->subscribers, typing_events, on_act_shown, act->number);
    if (is_present_run)
        typing->run.logged_len = typing->run.text.len;
}

/* How long after its last key an act waits for more keys. */
static int64_t gathering_ms(const struct act *act) {
    if (act->is_finished)
        return 0;
    return mask_find_card_start(bytes_span(&act->text)).data ? CARD_PAUSE_MS : KEY_PAUSE_MS;
}

/* How long after its last key an act waits for the page to show the text. */
static int64_t showing_ms(const struct typing *typing, const struct act *act) {
    if (act->showing != UNKNOWN || is_displayed_by(act, "none picture"))
        return 0;
    return masking_reason(typing->masking, act->report) ? 0 : SHOWING_MS;
}

static int64_t wait_left_ms(const struct typing *typing, const struct act *act,
                            enum urgency urgency) {
    if (!act->report || urgency == AT_ONCE || typing->count > MAX_WAITING)
        return 0;
    if (urgency == YIELDING && is_displayed_by(act, "field"))
        return 0;
    int64_t wait_ms = showing_ms(typing, act);
    if (urgency == IN_TIME)
        wait_ms = MAX(wait_ms, gathering_ms(act));
    return act->typed_steady_ms + wait_ms - clock_steady_ms();
}

static void log_act(struct typing *typing, struct act *act, enum urgency urgency) {
    if (act->report) {
        if (act->showing == UNKNOWN && urgency == IN_TIME && !is_displayed_by(act, "field"))
            act->showing = NOT_SHOWN;
        add_text(typing, act);
    }
    if (!act->fields)
        return;
    if (session_ms(typing->session) - act->from_ms > LATE_MS)
        json_put(act->fields, "fromMs", json_integer(act->from_ms));
    journal_write(typing->session->journal, &act->action, take_json(&act->fields));
}

static void log_due(struct typing *typing, enum urgency urgency) {
    if (typing->is_logging) /* each entry makes the journal ask for those before it */
        return;
    typing->is_logging = true;
    for (struct act *act; (act = TAILQ_FIRST(&typing->waiting)); act_free(act)) {
        int64_t left_ms = wait_left_ms(typing, act, urgency);
        if (left_ms > 0) {
            timer_start(typing->due, left_ms);
            break;
        }
        TAILQ_REMOVE(&typing->waiting, act, link);
        typing->count--;
        log_act(typing, act, urgency);
    }
    typing->is_logging = false;
}

static void on_due(void *user) {
    log_due(user, IN_TIME);
}

/* Finds the act that this text goes on, or begins a new one. */
static struct act *act_for(struct typing *typing, const struct page_report *report, const char *run,
                           size_t text_len) {
    struct journal *journal = typing->session->journal;
    struct action action = journal_act(journal, "page", "input");
    struct act *act = TAILQ_LAST(&typing->waiting, act_queue);
    if (act && text_equals(act->run, run) && text_equals(act->action.actor, action.actor) &&
        text_len <= act->text.limit - act->text.len)
        return act;
    act = append(typing, action, observer_describe(journal, report));
    TEXT_SET(act->run, run);
    act->continues = text_equals(run, typing->run.name);
    if (act->continues)
        json_put(act->fields, "continues", json_true());
    if (json_bool_or(report->fields, "pasted", false))
        json_put(act->fields, "pasted", json_true());
    return act;
}

static void on_typed(struct typing *typing, const struct page_report *report, const char *run) {
    struct span text = json_span(json_at(report->fields, "text"));
    struct act *act = act_for(typing, report, run, text.len);
    struct error full;
    SUBSCRIBERS_EMIT(&typing->subscribers, typing_events, on_typed, act->number, run,
                     report->fields);
    typed_run_extend(&typing->run, run, report->fields);
    bytes_append(&act->text, text.data, MIN(text.len, act->text.limit - act->text.len), &full);
    json_decref(act->report);
    act->report = json_incref((json_t *)report->fields);
    act->tab = report->target->tab;
    act->showing = UNKNOWN;
    act->typed_steady_ms = clock_steady_ms();
    act->is_finished = text_utf8_next(text, NULL) < text.len;
}

/* A terminal's echo can come after the page has given up looking for it. */
static void on_shown(struct typing *typing, const struct page_report *report, const char *run) {
    bool shown = json_bool_or(report->fields, "shown", false);
    struct act *act;
    TAILQ_FOREACH (act, &typing->waiting, link)
        if (text_equals(act->run, run) && (shown || !is_displayed_by(act, "terminal")))
            act->showing = shown ? SHOWN : NOT_SHOWN;
}

static void on_report(void *user, const struct page_report *report) {
    if (!text_has_word("typed shown", report->type))
        return;
    char run[TYPED_RUN_NAME_SIZE];
    snprintf(run, sizeof run, "%s %lld %lld", report->target->id, (long long)report->context,
             (long long)json_int_or(report->fields, "run", 0));
    if (text_equals(report->type, "typed"))
        on_typed(user, report, run);
    else
        on_shown(user, report, run);
    log_due(user, IN_TIME);
}

static void look_for_echo(struct act *act, struct span message) {
    terminal_output_add(&act->output, message);
    for (struct span rest = bytes_span(&act->text); rest.len;)
        if (!terminal_output_has(&act->output, span_cut(&rest, '\n')))
            return;
    act->showing = SHOWN;
}

/* A terminal that draws on a canvas shows what its server sends over a WebSocket. */
static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct typing *typing = user;
    if (!typing->count || !text_equals(event->method, "Network.webSocketFrameReceived") ||
        event->params.len > MIB)
        return;
    struct error err;
    json_auto_t *frame = cdp_parse(cdp_find(event->params, "response"), &err);
    struct span message = json_span(json_at(frame, "payloadData"));
    AUTO_BYTES struct bytes binary = {.limit = message.len};
    if (json_int_or(frame, "opcode", 1) != 1 && crypto_unbase64(message, &binary, &err))
        message = bytes_span(&binary);
    struct act *act;
    TAILQ_FOREACH (act, &typing->waiting, link)
        if (act->report && act->tab == target->tab && is_displayed_by(act, "terminal"))
            look_for_echo(act, message);
    log_due(typing, IN_TIME);
}

void typing_log_after(struct typing *typing, struct action action, json_t *fields) {
    append(typing, action, fields);
    log_due(typing, IN_TIME);
}

void typing_subscribe(struct typing *typing, const struct typing_events *events, void *user) {
    subscribers_add(&typing->subscribers, events, user);
}

void typing_end_run(struct typing *typing) {
    typing_log_after(typing, (struct action){0}, NULL);
}

void typing_yield(struct typing *typing) {
    log_due(typing, YIELDING);
}

/* The typing keeps its place before the acts that it may have caused. */
static void on_entry_coming(void *user, const struct journal_entry *entry) {
    if (entry->is_visible || text_equals(entry->action->type, "secret"))
        typing_yield(user);
}

struct typing *typing_new(struct session *session, struct masking *masking, struct tabs *tabs,
                          struct observer *observer) {
    static const struct journal_events journal_events = {.on_entry_coming = on_entry_coming};
    static const struct tabs_events tabs_events = {.on_target_event = on_target_event};
    static const struct observer_events observer_events = {.on_report = on_report};
    struct typing *typing = memory_new(sizeof *typing);
    *typing = (struct typing){.session = session, .masking = masking};
    TAILQ_INIT(&typing->waiting);
    typed_run_init(&typing->run, masking);
    typing->due = timer_new(session->loop, on_due, typing);
    journal_subscribe(session->journal, &journal_events, typing);
    tabs_subscribe(tabs, &tabs_events, typing);
    observer_subscribe(observer, &observer_events, typing);
    return typing;
}

static void flush(void *user) {
    struct typing *typing = user;
    log_due(typing, AT_ONCE);
    timer_stop(typing->due);
}

static void destroy(void *user) {
    struct typing *typing = user;
    for (struct act *act = TAILQ_FIRST(&typing->waiting), *next; act; act = next) {
        next = TAILQ_NEXT(act, link);
        act_free(act);
    }
    typed_run_clear(&typing->run);
    timer_free(typing->due);
    free(typing);
}

const struct part typing_part = {.flush = flush, .free = destroy};
