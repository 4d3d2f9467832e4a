/* The report's pictures: the screen just after an entry, as far as the room for them allows. */
#pragma once
#include "orchestrator/session/documents.h"

struct stills;
struct stills *stills_new(struct session *session, const struct documents *documents);
void stills_free(struct stills *stills);
void stills_want(struct stills *stills, int64_t seq, int tab, bool is_navigation);
/* A still waits for a picture of the page that its entry is about. */
bool stills_await_page(const struct stills *stills);
void stills_note_change(struct stills *stills);     /* of the picture, or of what is drawn */
void stills_note_screenshot(struct stills *stills); /* the next picture was drawn anew */
void stills_flush(struct stills *stills);           /* saves the one that is due, without waiting */
