/* The one way into the action log. The journal masks each entry, holds the log to its limit, and
 * tells its subscribers what it has written. */
#pragma once
#include "orchestrator/session/core/masking.h"
#include "orchestrator/session/core/watchdog.h"
#include "recorder/log/action_log.h"

extern const struct part journal_part;

struct journal_entry {
    const struct action *action;
    const json_t *fields; /* masked once the entry is logged */
    int64_t seq;          /* 0 until then */
    int64_t ms;           /* its place in the video, once it is logged */
    bool is_visible;      /* it is an act that a person would see on the screen */
};

struct journal_events {
    /* An entry is about to be written. Entries that a subscriber writes now come before it. */
    void (*on_entry_coming)(void *user, const struct journal_entry *entry);
    void (*on_entry_logged)(void *user, const struct journal_entry *entry);
};

struct journal *journal_new(struct session *session, struct masking *masking,
                            struct watchdog *watchdog);
void journal_subscribe(struct journal *journal, const struct journal_events *events, void *user);

/* Takes `fd`, an empty file, and locks it, which tells the sealer that a writer is alive. */
void journal_open(struct journal *journal, int fd);

/* Takes `fields`. False if the entry was not written, and then the act must not happen. Nothing is
 * written before the session runs or after it has ended. A write that fails ends the session. */
bool journal_write(struct journal *journal, const struct action *action, json_t *fields);
/* The same, for a caller that has to tell someone why the act was refused. */
bool journal_require(struct journal *journal, const struct action *action, json_t *fields,
                     struct error *err);
int64_t journal_last_seq(const struct journal *journal);
/* Writes the last entry as it is, even past the log's limit. Takes `fields`. */
bool journal_write_last(struct journal *journal, const struct action *action, json_t *fields,
                        struct error *err);

/* The action for something that the browser reports without saying who did it: the person in
 * control, or else the agent. */
struct action journal_act(const struct journal *journal, const char *source, const char *type);
/* Text from outside, masked and cut off, as the log and operators may see it. */
json_t *journal_text(const struct journal *journal, struct span text, size_t limit);
json_t *journal_url(const struct journal *journal, struct span url);
