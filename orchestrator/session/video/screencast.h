/* Takes the screencast of the tab on show, and sets its pace. Capturing costs far more than
 * encoding, so the host slows the browser down: it acknowledges each frame late, and pauses the
 * screencast between frames. */
#pragma once
#include "orchestrator/session/video/recording.h"

struct screencast;
extern const struct part screencast_part;

struct screencast *screencast_new(struct session *session, struct tabs *tabs,
                                  struct frame_queue *frames, struct recording *recording);

/* While someone watches, frames come at the full pace, even in a session without video. */
void screencast_set_watched(struct screencast *screencast, bool is_watched);
bool screencast_is_watched(const struct screencast *screencast);
void screencast_refresh(
    struct screencast *screencast); /* takes a frame, even of an unchanged page */
void screencast_end_pause(struct screencast *screencast); /* the next frame comes without delay */

/* The rest is for the video's last frame. */

/* Whether the page may have changed since the newest frame, or an action was this recent. */
bool screencast_may_be_behind(const struct screencast *screencast, int64_t recent_ms);
void screencast_ask_for_frame(struct screencast *screencast);
/* Pauses the screencast, and takes a screenshot in its place. The screencast comes back after
 * `resume_ms`, in case no screenshot does. `on_reply` is as for cdp_call. */
bool screencast_take_screenshot(struct screencast *screencast, int64_t resume_ms,
                                cdp_reply_fn *on_reply, void *user);
bool screencast_fits_screenshot(
    const struct screencast *screencast); /* the page is not too large */
bool screencast_shows_screenshot_tab(const struct screencast *screencast);
/* Adds the result of that screenshot as a frame. If it is absent, the screencast goes on. */
void screencast_end_screenshot(struct screencast *screencast, struct span result);
