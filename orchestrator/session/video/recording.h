/* The session's video. It starts the recorder, gives it each frame with its cover, and logs the
 * gaps. A session does not go on unrecorded, so it ends if the recorder stops. */
#pragma once
#include "orchestrator/session/core/disk_sync.h"
#include "orchestrator/session/core/usage.h"
#include "orchestrator/session/video/frame_queue.h"
#include "recorder/video/video.h"

#define RECORDING_INTERVAL_MS 100 /* between frames, at the full pace */

struct recording;
extern const struct part recording_part;

struct recording_events {
    void (*on_caught_up)(void *user); /* recording_takes_frame has said no, and may now say yes */
};

struct recording *recording_new(struct session *session, struct frame_queue *frames,
                                struct disk_sync *sync, struct usage *usage);
void recording_subscribe(struct recording *recording, const struct recording_events *events,
                         void *user);

/* Starts the recorder, unless the plan has no video. The launch waits until it is ready. */
bool recording_launch(struct recording *recording, struct error *err);
/* Ends the video. The session's end waits until the recorder has finished. */
void recording_finish(struct recording *recording);

bool recording_is_on(const struct recording *recording);
struct video_size recording_canvas(const struct recording *recording); /* also without video */
/* False while the recorder is behind. The time until it is true again is logged as a gap. */
bool recording_takes_frame(struct recording *recording);
void recording_count_dropped(struct recording *recording);
