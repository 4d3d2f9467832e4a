/* Ends the video on a picture that shows the outcome of the last command. */
#pragma once
#include "orchestrator/session/video/stills.h"

struct last_frame;
extern const struct part last_frame_part;

struct last_frame *last_frame_new(uv_loop_t *loop, struct frame_queue *frames,
                                  struct recording *recording, struct screencast *screencast,
                                  struct stills *stills);

/* Waits for that picture and ends the video. Then it calls `on_done`, perhaps before returning. */
void last_frame_capture(struct last_frame *last, void (*on_done)(void *user), void *user);
