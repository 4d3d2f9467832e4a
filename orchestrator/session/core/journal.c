#include "orchestrator/session/core/journal.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/redact.h"
#include "base/text.h"
#include "base/url.h"

#include <sys/file.h>

#define URL_LIMIT (2 * KIB)

struct journal {
    struct session *session;
    struct masking *masking;
    struct watchdog *watchdog;
    struct action_log log;
    struct subscribers subscribers;
};

void journal_subscribe(struct journal *journal, const struct journal_events *events, void *user) {
    subscribers_add(&journal->subscribers, events, user);
}

void journal_open(struct journal *journal, int fd) {
    struct action_chain empty;
    flock(fd, LOCK_EX);
    action_chain_init(&empty);
    action_log_init(&journal->log, fd, &empty);
}

/* The text is masked before it is cut, because a cut could leave the start of a secret. */
json_t *journal_text(const struct journal *journal, struct span text, size_t limit) {
    json_auto_t *longer =
        json_pack("[o]", json_clean_span(text, limit + 3 * (size_t)REDACT_MAX_SECRET));
    masking_apply(journal->masking, longer);
    return json_clean_span(json_span(json_array_get(longer, 0)), limit);
}

json_t *journal_url(const struct journal *journal, struct span url) {
    json_auto_t *masked = url_for_log(url, masking_parameters(journal->masking));
    return journal_text(journal, json_span(masked), URL_LIMIT);
}

struct action journal_act(const struct journal *journal, const char *source, const char *type) {
    const char *person = session_acting_holder(journal->session);
    if (person)
        return (struct action){"operator", person, source, type};
    return (struct action){"agent", session_key(journal->session), source, type};
}

/* Masking changes strings in place, so this copies whatever the caller also refers to. It takes
 * `value`. */
static json_t *unshare_json(json_t *value) {
    if (value && value->refcount != 1) {
        json_auto_t *shared = value;
        return json_deep_copy(shared);
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        json_t *member = json_object_iter_value(at);
        if (member->refcount != 1 || json_is_object(member) || json_is_array(member))
            json_object_iter_set_new(value, at, json_deep_copy(member));
    }
    return value;
}

static bool is_visible(const struct action *action, const json_t *fields) {
    static const char visible[] = "navigate click input select submit download fulfill tab.show "
                                  "note approval handoff takeover key drag flag";
    return text_has_word(visible, action->type) &&
           !text_equals(json_text_at(fields, "frame"), "child");
}

bool journal_write(struct journal *journal, const struct action *action, json_t *fields) {
    struct session *session = journal->session;
    json_auto_t *own = unshare_json(fields);
    if (!session->start_steady_ms || session->state == SESSION_ENDED)
        return false;
    if (!watchdog_allows(journal->watchdog, LIMIT_LOG, journal->log.size))
        return false;

    struct journal_entry entry = {action, own, .is_visible = is_visible(action, own)};
    SUBSCRIBERS_EMIT(&journal->subscribers, journal_events, on_entry_coming, &entry);
    masking_apply(journal->masking, own);
    struct error err;
    entry.ms = session_ms(session);
    if (!action_log_append(&journal->log, action, clock_wall_ms(), entry.ms, json_incref(own),
                           &err)) {
        session_end(session, "logFailed", err.message, NULL);
        return false;
    }
    entry.seq = journal->log.seq;
    SUBSCRIBERS_EMIT(&journal->subscribers, journal_events, on_entry_logged, &entry);
    return true;
}

bool journal_require(struct journal *journal, const struct action *action, json_t *fields,
                     struct error *err) {
    if (!journal_write(journal, action, fields))
        return error_set(err, ERR_UNAVAILABLE, "it cannot be written to the action log");
    return true;
}

int64_t journal_last_seq(const struct journal *journal) {
    return journal->log.seq;
}

bool journal_write_last(struct journal *journal, const struct action *action, json_t *fields,
                        struct error *err) {
    return action_log_append(&journal->log, action, clock_wall_ms(), session_ms(journal->session),
                             fields, err);
}

struct journal *journal_new(struct session *session, struct masking *masking,
                            struct watchdog *watchdog) {
    struct journal *journal = memory_new(sizeof *journal);
    *journal = (struct journal){session, masking, watchdog, .log.fd = -1};
    return journal;
}

static void close_log(void *user) {
    struct journal *journal = user;
    drop_fd(&journal->log.fd);
}

const struct part journal_part = {.close = close_log, .free = free};
