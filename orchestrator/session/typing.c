#include "orchestrator/session/typing.h"

#include "base/clock.h"
#include "base/mask.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/masking.h"
#include "orchestrator/session/observer.h"
#include "orchestrator/session/terminal_output.h"

#include <sys/param.h>
#include <sys/queue.h>

#define KEY_PAUSE_MS 700    /* keys that follow faster make one entry */
#define CARD_PAUSE_MS 10000 /* the same, after what may be the start of a card's number */
#define SHOWING_MS 2000     /* how long a page or a terminal may take to show text */
#define LATE_MS 200
#define LONGEST_SHORTCUT 2
#define LOGGABLE_CARD_START 6 /* these digits name only the issuer */
#define LONGEST_CARD_TEXT 24
#define GATHERED_LIMIT (16 * KIB)
#define TEXT_LIMIT (4 * KIB)
#define MAX_WAITING 1000

enum showing { UNKNOWN, SHOWN, NOT_SHOWN };

struct act {
    TAILQ_ENTRY(act) link;
    struct action action;
    char key[80], type[16];
    json_t *fields;
    json_t *report; /* the last of its text; NULL for another act */
    char run[160];
    int tab;
    struct bytes text;
    enum showing showing;
    struct terminal_output output;
    int64_t from_ms, typed_steady_ms;
    bool is_finished; /* another act has followed, or it came in one piece */
};

struct typing {
    struct session *session;
    TAILQ_HEAD(act_queue, act) waiting;
    size_t count;
    struct timer *due;
    bool is_logging;
    /* The run of keys that was last added to, whole, though it may take several entries. */
    char run[160];
    struct bytes run_text;
    size_t run_logged;
    size_t card_starts; /* how many the masking has for the number that is being typed */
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
    struct act *act = memory_new(sizeof *act), *last = TAILQ_LAST(&typing->waiting, act_queue);
    *act = (struct act){.action = action, .fields = fields, .text.limit = GATHERED_LIMIT};
    act->from_ms = session_ms(typing->session);
    TEXT_SET(act->key, action.key);
    TEXT_SET(act->type, action.type);
    act->action.key = action.key ? act->key : NULL;
    act->action.type = act->type;
    if (last)
        last->is_finished = true;
    TAILQ_INSERT_TAIL(&typing->waiting, act, link);
    typing->count++;
    return act;
}

static size_t count_digits(struct span text) {
    size_t digits = 0;
    for (size_t i = 0; i < text.len; i++)
        digits += text.data[i] >= '0' && text.data[i] <= '9';
    return digits;
}

static bool is_present_run(const struct typing *typing, const struct act *act) {
    return text_equals(act->run, typing->run);
}

/* How much of its start is the rest of a card's number that an earlier entry began. */
static size_t card_rest_length(const struct typing *typing, const struct act *act) {
    struct span run = bytes_span(&typing->run_text);
    size_t len = 0;
    if (!json_at(act->fields, "continues") || !is_present_run(typing, act) ||
        !mask_find_card_start((struct span){run.data, typing->run_logged}).data)
        return 0;
    while (len < act->text.len && strchr("0123456789 -", act->text.data[len]))
        len++;
    return count_digits((struct span){act->text.data, len}) ? len : 0;
}

static json_t *shown_text(const struct typing *typing, const struct act *act) {
    size_t skipped = card_rest_length(typing, act);
    struct span text = span_from(bytes_span(&act->text), skipped);
    struct span start = act->is_finished ? (struct span){0} : mask_find_card_start(text);
    bool is_cut = count_digits(start) > LOGGABLE_CARD_START;
    AUTO_FREE char *whole =
        memory_format("%s%.*s%s", skipped ? MASKING_CARD_PART : "",
                      (int)(is_cut ? (size_t)(start.data - text.data) : text.len), text.data,
                      is_cut ? MASKING_CARD_PART : "");
    return session_text(typing->session, span_of(whole), TEXT_LIMIT);
}

static void drop_card_starts(struct typing *typing) {
    masking_drop_card_starts(typing->session->masking, typing->card_starts);
    typing->card_starts = 0;
}

static void put_text(struct typing *typing, struct act *act) {
    struct masking *masking = typing->session->masking;
    const char *reason = masking_reason(masking, act->report);
    bool shown =
        act->showing == SHOWN || (act->showing == UNKNOWN && is_displayed_by(act, "field"));
    if (act->is_finished && is_present_run(typing, act))
        drop_card_starts(typing);
    if (!reason && is_displayed_by(act, "none") && act->text.len <= LONGEST_SHORTCUT &&
        !json_at(act->fields, "continues")) {
        TEXT_SET(act->type, "key");
        json_put(act->fields, "keys", json_clean_span(bytes_span(&act->text), LONGEST_SHORTCUT));
    } else if (!reason && shown) {
        json_put(act->fields, "text", shown_text(typing, act));
    } else {
        json_put(act->fields, "masked", json_true());
        json_put(act->fields, "reason", json_string(reason ? reason : "the page did not show it"));
        if (!reason && act->showing == NOT_SHOWN)
            masking_add(masking, NULL, bytes_span(&act->text).data);
    }
    if (is_present_run(typing, act))
        typing->run_logged = typing->run_text.len;
}

static int64_t gathering_ms(const struct act *act) {
    return act->is_finished                                    ? 0
           : mask_find_card_start(bytes_span(&act->text)).data ? CARD_PAUSE_MS
                                                               : KEY_PAUSE_MS;
}

static int64_t showing_ms(const struct typing *typing, const struct act *act) {
    bool is_open = act->showing == UNKNOWN && !is_displayed_by(act, "none picture") &&
                   !masking_reason(typing->session->masking, act->report);
    return is_open ? SHOWING_MS : 0;
}

enum haste { IN_TIME, YIELDING, AT_ONCE };

/* A field's text counts as shown unless the page says otherwise, so it need not be waited for. */
static int64_t wait_left_ms(const struct typing *typing, const struct act *act, enum haste haste) {
    if (!act->report || haste == AT_ONCE || typing->count > MAX_WAITING ||
        (haste == YIELDING && is_displayed_by(act, "field")))
        return 0;
    int64_t wait_ms = MAX(haste == YIELDING ? 0 : gathering_ms(act), showing_ms(typing, act));
    return act->typed_steady_ms + wait_ms - clock_steady_ms();
}

static void log_due(struct typing *typing, enum haste haste) {
    if (typing->is_logging)
        return;
    typing->is_logging = true;
    for (struct act *act; (act = TAILQ_FIRST(&typing->waiting)); act_free(act)) {
        int64_t left_ms = wait_left_ms(typing, act, haste);
        if (left_ms > 0) {
            timer_start(typing->due, left_ms);
            break;
        }
        TAILQ_REMOVE(&typing->waiting, act, link);
        typing->count--;
        if (act->report && act->showing == UNKNOWN && haste == IN_TIME &&
            !is_displayed_by(act, "field"))
            act->showing = NOT_SHOWN;
        if (act->report)
            put_text(typing, act);
        if (act->fields && session_ms(typing->session) - act->from_ms > LATE_MS)
            json_put(act->fields, "fromMs", json_integer(act->from_ms));
        if (act->fields)
            session_log(typing->session, &act->action, take_json(&act->fields));
    }
    typing->is_logging = false;
}

static void on_due(void *user) {
    log_due(user, IN_TIME);
}

static void name_run(char run[160], const char *frame, const json_t *report) {
    snprintf(run, 160, "%s %lld", frame, (long long)json_int_or(report, "run", 0));
}

static void follow_number(struct typing *typing, struct span added) {
    struct span text = bytes_span(&typing->run_text), start = mask_find_card_start(text);
    struct span end =
        span_from(text, text.len > LONGEST_CARD_TEXT ? text.len - LONGEST_CARD_TEXT : 0);
    struct span card = mask_find_card(end);
    if (card.data && card.data + card.len == text.data + text.len) {
        typing->card_starts = 0; /* they stay masked */
    } else if (!start.data) {
        drop_card_starts(typing);
    } else if (count_digits(start) > LOGGABLE_CARD_START && added.len == 1) {
        masking_add_card_start(typing->session->masking, start);
        typing->card_starts++;
    }
}

/* A page may put each key into a URL or a title at once, so this cannot wait for the entry. */
static void extend_run(struct typing *typing, const char *run, const json_t *report) {
    struct masking *masking = typing->session->masking;
    struct bytes *text = &typing->run_text;
    struct error full;
    if (!text_equals(run, typing->run)) {
        TEXT_SET(typing->run, run);
        bytes_clear(text);
        typing->run_logged = 0;
        drop_card_starts(typing);
    }
    /* A field without a name is only not known to be harmless. */
    bool is_sensitive = masking_reason(masking, report) != NULL;
    bool spreads = is_sensitive && !text_equals(json_text_at(report, "sensitive"), "unnamed");
    if (spreads)
        masking_remove(masking, bytes_span(text).data);
    struct span added = json_span(json_at(report, "text"));
    bytes_add(text, added, &full);
    if (is_sensitive)
        masking_add(masking, report, spreads ? bytes_span(text).data : "");
    follow_number(typing, added);
}

void typing_add(struct typing *typing, const char *frame, int tab, const json_t *report) {
    struct session *session = typing->session;
    struct act *act = TAILQ_LAST(&typing->waiting, act_queue);
    struct action action = session_act(session, "page", "input");
    struct span text = json_span(json_at(report, "text"));
    struct error full;
    char run[160];
    name_run(run, frame, report);
    if (!act || !text_equals(act->run, run) || !text_equals(act->action.actor, action.actor) ||
        text.len > act->text.limit - act->text.len) {
        bool continues = text_equals(run, typing->run);
        act = append(typing, action, observer_describe(session, tab, report));
        TEXT_SET(act->run, run);
        if (continues)
            json_put(act->fields, "continues", json_true());
        if (json_bool_or(report, "pasted", false))
            json_put(act->fields, "pasted", json_true());
    }
    extend_run(typing, run, report);
    bytes_append(&act->text, text.data, MIN(text.len, act->text.limit - act->text.len), &full);
    json_decref(act->report);
    act->report = json_deep_copy(report);
    act->tab = tab;
    act->showing = UNKNOWN;
    act->typed_steady_ms = clock_steady_ms();
    act->is_finished = text_utf8_next(text, NULL) < text.len;
    log_due(typing, IN_TIME);
}

/* A terminal's echo can come after the page has given up looking for it. */
void typing_note_shown(struct typing *typing, const char *frame, const json_t *report) {
    bool shown = json_bool_or(report, "shown", false);
    char run[160];
    struct act *act;
    name_run(run, frame, report);
    TAILQ_FOREACH (act, &typing->waiting, link)
        if (text_equals(act->run, run) && (shown || !is_displayed_by(act, "terminal")))
            act->showing = shown ? SHOWN : NOT_SHOWN;
    log_due(typing, IN_TIME);
}

static bool awaits_echo(const struct act *act, int tab) {
    return act->report && act->tab == tab && is_displayed_by(act, "terminal");
}

void typing_event(struct typing *typing, int tab, const struct cdp_message *event) {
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
    TAILQ_FOREACH (act, &typing->waiting, link) {
        if (!awaits_echo(act, tab))
            continue;
        terminal_output_add(&act->output, message);
        bool is_whole = true;
        for (struct span rest = bytes_span(&act->text); is_whole && rest.len;)
            is_whole = terminal_output_has(&act->output, span_cut(&rest, '\n'));
        act->showing = is_whole ? SHOWN : act->showing;
    }
    log_due(typing, IN_TIME);
}

void typing_then(struct typing *typing, struct action action, json_t *fields) {
    append(typing, action, fields);
    log_due(typing, IN_TIME);
}

void typing_yield(struct typing *typing) {
    log_due(typing, YIELDING);
}

void typing_flush(struct typing *typing) {
    log_due(typing, AT_ONCE);
    timer_stop(typing->due);
}

struct typing *typing_new(struct session *session) {
    struct typing *typing = memory_new(sizeof *typing);
    *typing = (struct typing){.session = session, .run_text.limit = GATHERED_LIMIT};
    TAILQ_INIT(&typing->waiting);
    typing->due = timer_new(session->loop, on_due, typing);
    return typing;
}

void typing_free(struct typing *typing) {
    for (struct act *act = TAILQ_FIRST(&typing->waiting), *next; act; act = next) {
        next = TAILQ_NEXT(act, link);
        act_free(act);
    }
    bytes_clear(&typing->run_text);
    timer_free(typing->due);
    free(typing);
}
