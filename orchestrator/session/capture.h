/* Takes the screencast of one tab at a time, paces it, and feeds the recorder. Capturing costs far
 * more than encoding, so the pace is set here, by acknowledging each frame late and by pausing
 * the screencast. */
#pragma once
#include "orchestrator/session/session.h"
#include "recorder/video.h"

struct capture_frame {
    struct span jpeg; /* in base64, with a NUL after it; empty if there is none */
    int64_t number;
    double page_width; /* in CSS pixels */
};

struct capture *capture_new(struct session *session);
void capture_free(struct capture *capture);

/* Starts the recorder, unless the plan has no video; one session_step once it is ready. */
bool capture_launch(struct capture *capture, struct error *err);
void capture_start(struct capture *capture);
void capture_follow(struct capture *capture, const char *tab_session);
void capture_watch(struct capture *capture,
                   bool watched); /* frames are wanted, even without video */
/* A change may be on its way to the screen, so the pace goes up. */
void capture_note_activity(struct capture *capture);
bool capture_event(struct capture *capture, const struct cdp_message *event);

/* Waits for the picture of the last command, then calls `on_stopped`, perhaps before returning. The
 * session's end also waits for the recorder to finish. */
void capture_stop(struct capture *capture, void (*on_stopped)(void *user), void *user);
/* Keeps the picture from just after this entry for the report, as far as the room for stills
 * allows. */
void capture_want_still(struct capture *capture, int64_t seq);
struct capture_frame
capture_frame(const struct capture *capture); /* the newest; good until the next */
struct video_size capture_size(const struct capture *capture);
/* Those that could not be decoded, that were due while the recorder was behind, or that an
 * overloaded browser gave more than half a second after the last. */
int64_t capture_dropped_frames(const struct capture *capture);
