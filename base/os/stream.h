/* A socket or pipe on the event loop. Writes never block or fail at the call: they queue, so the
 * owner watches stream_queued and stops its source. No event fires from inside a stream_* call. */
#pragma once
#include "base/bytes.h"
#include "base/os/loop.h"

struct stream;

struct stream_events {
    void (*on_data)(void *user, struct span data);
    void (*on_drain)(void *user); /* optional: a queue that had built up is empty again */
    /* The peer has finished (`failed` false) or the connection broke. Close the stream, at once or
     * after the last writes; after a clean end, a failed write reports once more. */
    void (*on_end)(void *user, bool failed);
    void (*on_closed)(void *user); /* optional; fires last, for freeing what callbacks still use */
};

/* Takes `fd`, and starts reading. Keeps `events` and `user` until closed. */
struct stream *stream_new(uv_loop_t *loop, int fd, const struct stream_events *events, void *user);
void stream_write(struct stream *stream, struct span data);
#define STREAM_MAX_PARTS 16
void stream_write_parts(struct stream *stream, const struct span *parts, size_t count);
size_t stream_queued(const struct stream *stream);
void stream_pause(struct stream *stream, bool paused); /* of reading */
void stream_shutdown(struct stream *stream); /* ends the writing half once the queue is out */
int stream_fd(const struct stream *stream);

/* After either of these only on_closed fires. Both accept NULL. */
void stream_close(struct stream *stream);  /* drops what is queued */
void stream_finish(struct stream *stream); /* sends it first, unless the peer stalls for 5 s */
