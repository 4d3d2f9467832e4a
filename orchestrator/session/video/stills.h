/* The report's pictures: the screen just after each visible act, as far as the room for them
 * allows. */
#pragma once
#include "orchestrator/session/video/screencast.h"

struct stills;
extern const struct part stills_part;

struct stills *stills_new(struct session *session, const struct tabs *tabs,
                          struct documents *documents, struct frame_queue *frames,
                          const struct recording *recording, struct screencast *screencast);

/* Whether a still waits for a picture of the page that its entry is about. */
bool stills_await_page(const struct stills *stills);
void stills_note_screenshot(struct stills *stills); /* the next frame has been drawn anew */
void stills_flush(struct stills *stills);           /* saves the one that is due, without waiting */
