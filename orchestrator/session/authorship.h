/* Whether it was a client's script or the page's own that did something. A client's has no URL, or
 * one of the client's making. A page can run such a script too, by eval, so it counts as a client's
 * only while one of a client's scripts is running or has just run. */
#pragma once
#include "orchestrator/session/session.h"

struct authorship *authorship_new(void);
void authorship_free(struct authorship *authorship);

void authorship_note_command(struct authorship *authorship, const char *method, const char *key);
void authorship_note_reply(struct authorship *authorship, const char *method);
/* `stack` is a Runtime.StackTrace. The URL of the script that it starts in, as written; and the key
 * of the client whose script that is, or NULL. */
struct span authorship_first_url(struct span stack);
const char *authorship_client_of(const struct authorship *authorship, struct span stack);
/* A form's submission has no stack of its own, so that of its `formdata` event stands for it. */
void authorship_note_form(struct authorship *authorship, struct span stack);
const char *authorship_client_of_form(const struct authorship *authorship); /* the last; or NULL */
