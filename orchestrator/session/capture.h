/* Takes the screencast of one tab at a time, paces it, and feeds the recorder. Capturing costs far
 * more than encoding, so the pace is set here, by acknowledging each frame late and by pausing
 * the screencast. */
#pragma once
#include "orchestrator/session/pictures.h"
#include "recorder/video/video.h"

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
void capture_note_command(struct capture *capture, const struct cdp_command *command);
void capture_note_reply(struct capture *capture, const char *method);
void capture_refresh(struct capture *capture); /* takes a frame, even if nothing has changed */
bool capture_event(struct capture *capture, const struct cdp_message *event);

/* Waits for the picture of the last command, then calls `on_stopped`, perhaps before returning. The
 * session's end also waits for the recorder to finish. */
void capture_stop(struct capture *capture, void (*on_stopped)(void *user), void *user);
/* Keeps the picture from just after this entry for the report, as far as the room for stills
 * allows. `tab` is the entry's, or 0. */
void capture_want_still(struct capture *capture, int64_t seq, int tab, bool is_navigation);
const struct picture *capture_picture(const struct capture *capture,
                                      enum picture_stage stage); /* good until the next */
bool capture_paints_covers(const struct capture *capture);       /* only a recorder can */
struct video_size capture_size(const struct capture *capture);
/* Those that could not be decoded, that were held back, that were due while the recorder was
 * behind, or that an overloaded browser gave more than half a second after the last. */
int64_t capture_dropped_frames(const struct capture *capture);
