/* Makes entries of what is typed. Keys that follow one another are gathered into one, and text is
 * logged only if the page shows it. That can take a moment to tell, as with a terminal's echo, so
 * the acts that follow wait behind it and keep their order. */
#pragma once
#include "orchestrator/session/session.h"

struct typing *typing_new(struct session *session);
void typing_free(struct typing *typing);

/* For observer.js's "typed" and "shown". `frame` names the document that reports. */
void typing_add(struct typing *typing, const char *frame, int tab, const json_t *report);
void typing_note_shown(struct typing *typing, const char *frame, const json_t *report);
void typing_event(struct typing *typing, int tab, const struct cdp_message *event); /* for echoes */
/* Logs another act of the page's after the typing before it. Takes `fields`; without them, it
 * only ends that typing. */
void typing_then(struct typing *typing, struct action action, json_t *fields);

void typing_yield(struct typing *typing); /* logs what it can now, as another entry is to follow */
void typing_flush(struct typing *typing); /* logs everything, as the session ends */
