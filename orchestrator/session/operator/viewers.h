/* Those who watch the session: live viewers (recorder/live/live.h has their messages), and the
 * server's requests for one picture (MESSAGE_SCREEN). Each viewer asks for one frame at a time, so
 * a slow one skips frames and holds nothing up. */
#pragma once
#include "orchestrator/session/operator/operator_input.h"
#include "orchestrator/session/video/screencast.h"

struct viewers;
extern const struct part viewers_part;

struct viewers *viewers_new(struct session *session, struct server_channel *server,
                            struct frame_queue *frames, const struct recording *recording,
                            struct screencast *screencast, struct takeover *takeover,
                            struct operator_input *input);
