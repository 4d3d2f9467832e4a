/* Carries messages between Vitrine's own processes, over a Unix socket. A frame is one byte for its
 * kind, four for its length (big-endian), and the content. Messages are JSON objects with a "type",
 * and arrive whole. Data arrives in pieces as it comes, so passing it on takes no memory. */
#pragma once
#include "base/json.h"
#include "base/os/stream.h"

#define CHANNEL_NOTE_LIMIT ((size_t)32 << 20)

struct channel;

struct channel_events {
    void (*on_note)(void *user, const char *type, json_t *message);
    void (*on_data)(void *user, struct span piece, bool last); /* NULL: data ends the channel */
    void (*on_drain)(void *user);                              /* optional */
    void (*on_end)(void *user); /* the channel is closed already: forget it */
};

/* Takes `fd`. Keeps `events` and `user` until closed. */
struct channel *channel_new(uv_loop_t *loop, int fd, const struct channel_events *events,
                            void *user);
void channel_hand_over(struct channel *channel, const struct channel_events *events, void *user);

/* Takes `message`. `channel` may be NULL. */
void channel_send_note(struct channel *channel, json_t *message);
void channel_send_data(struct channel *channel, const struct span *parts, size_t count, bool last);
size_t channel_queued(const struct channel *channel);
/* What one read has brought already (up to 64 KiB) still arrives after a pause. */
void channel_pause(struct channel *channel, bool paused);

/* As stream_close and stream_finish. No event fires afterwards. */
void channel_close(struct channel *channel);
void channel_finish(struct channel *channel);
