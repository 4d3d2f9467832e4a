/* Makes entries of what is typed. Keys that follow one another are gathered into one entry, and the
 * text is logged only if the page shows it. That can take a moment to tell, as with a terminal's
 * echo, so the acts that follow wait behind the text and keep their order. */
#pragma once
#include "orchestrator/session/core/journal.h"
#include "orchestrator/session/page/observer.h"

struct typing;
extern const struct part typing_part;

/* An act is the text of one entry. Acts are numbered. */
struct typing_events {
    /* It is not known yet whether the log will show this text. `run` names the field and its visit.
     */
    void (*on_typed)(void *user, int64_t act, const char *run, const json_t *report);
    void (*on_act_shown)(void *user, int64_t act); /* the log does not mask it */
};

struct typing *typing_new(struct session *session, struct masking *masking, struct tabs *tabs,
                          struct observer *observer);
void typing_subscribe(struct typing *typing, const struct typing_events *events, void *user);

/* Logs another act in a page, after the typing that came before it. Takes `fields`. */
void typing_log_after(struct typing *typing, struct action action, json_t *fields);
void typing_end_run(struct typing *typing); /* the next key begins a new entry */
/* Logs now whatever need not wait any longer, because another entry is about to follow. */
void typing_yield(struct typing *typing);
