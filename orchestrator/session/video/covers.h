/* Finds what to paint over in a frame. The browser does not say where a field was in a frame, so
 * the host afterwards asks the documents that have masked fields where those have been since
 * shortly before the frame, and covers all of that. A tab without such documents is not asked. */
#pragma once
#include "orchestrator/session/page/documents.h"
#include "recorder/video/cover.h"

struct frame_source {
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
extern const struct part covers_part;
/* Some of a client's commands make the browser draw a page elsewhere than the page believes. */
extern const struct command_handler covers_commands;

struct covers *covers_new(struct session *session, struct documents *documents);

/* Calls `on_answer` once, perhaps before returning. A page that shows masked text makes that late
 * while it hangs, has a dialog open, or waits for the next page. */
void covers_find(struct covers *covers, const struct frame_source *frame,
                 void (*on_answer)(void *user, const struct covers_answer *answer), void *user);
