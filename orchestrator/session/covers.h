/* Finds what to paint over in a frame. The browser does not say where a field was in a frame, so
 * the documents that have masked fields are asked afterwards where those have been since shortly
 * before it, and all of that is covered. A tab without such documents is not asked. */
#pragma once
#include "orchestrator/session/documents.h"
#include "recorder/video/cover.h"

struct covers_frame {
    char tab[CDP_ID_SIZE]; /* its target */
    int64_t drawn_wall_ms;
    double width, height; /* of the view, before any zoom; 0 for a screenshot */
};

struct covers_answer {
    struct cover cover;
    bool is_unknown; /* masked text could be anywhere in the frame */
    bool may_shrink; /* a later frame of the same picture may need less */
};

struct covers;
struct covers *covers_new(struct session *session, struct documents *documents);
void covers_free(struct covers *covers); /* once no command waits */

/* Calls `on_answer` once, perhaps before returning. A page that shows masked text makes that late
 * while it hangs, has a dialog open, or waits for the next page. */
void covers_find(struct covers *covers, const struct covers_frame *frame,
                 void (*on_answer)(void *user, const struct covers_answer *answer), void *user);
/* Some of a client's commands make the browser draw a page elsewhere than the page believes. */
void covers_note_command(struct covers *covers, const struct cdp_command *command);
void covers_note_reply(struct covers *covers, const char *method);
