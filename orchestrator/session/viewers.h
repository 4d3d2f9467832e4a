/* Those who watch the session: live viewers (recorder/live/live.h has their notes), and the
 * server's requests for one picture. Each viewer asks for one frame at a time, so none can hold
 * anything up.
 */
#pragma once
#include "base/os/channel.h"
#include "orchestrator/session/session.h"

struct viewers *viewers_new(struct session *session);
void viewers_free(struct viewers *viewers);

void viewers_accept(struct viewers *viewers, struct channel *channel, const json_t *greeting);
/* The "screen" note: {ask, known}. The answer is {"number"}, with "jpeg" unless that is `known`. */
void viewers_show_screen(struct viewers *viewers, json_t *note);
void viewers_new_frame(struct viewers *viewers); /* also when control changes hands */
bool viewers_include(const struct viewers *viewers, const char *key);
void viewers_close(struct viewers *viewers,
                   const char *key); /* those of one key, or with NULL all */
