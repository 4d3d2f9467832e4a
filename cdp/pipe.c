#include "cdp/pipe.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/stream.h"
#include "base/text.h"
#include "cdp/gather.h"

#include <sys/queue.h>

#define BUCKETS 256

struct waiting {
    LIST_ENTRY(waiting) link;
    int64_t id;
    char session[CDP_ID_SIZE];
    cdp_reply_fn *on_reply;
    void *user;
};

LIST_HEAD(waiting_list, waiting);

struct cdp_pipe {
    struct stream *stream; /* NULL once the browser has gone */
    const struct cdp_pipe_events *events;
    void *user;
    void (*on_send)(void *user);
    void *watcher;
    struct cdp_gather incoming;
    int64_t last_id;
    struct waiting_list waiting[BUCKETS];
};

static void answer(struct waiting *waiting, const struct cdp_message *reply) {
    LIST_REMOVE(waiting, link);
    waiting->on_reply(waiting->user, reply);
    free(waiting);
}

static void fail(struct waiting *waiting, const char *why) {
    AUTO_FREE char *error = cdp_error_text(CDP_ERROR_SERVER, why);
    struct cdp_message reply = {.has_id = true, .id = waiting->id, .error = span_of(error)};
    TEXT_SET(reply.session, waiting->session);
    answer(waiting, &reply);
}

/* Moves the commands of one session, or of all, to `out`: callbacks may change the table. */
static void collect(struct cdp_pipe *pipe, const char *session, struct waiting_list *out) {
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct waiting *waiting = LIST_FIRST(&pipe->waiting[i]), *next; waiting;
             waiting = next) {
            next = LIST_NEXT(waiting, link);
            if (session && !text_equals(waiting->session, session))
                continue;
            LIST_REMOVE(waiting, link);
            LIST_INSERT_HEAD(out, waiting, link);
        }
    }
}

void cdp_pipe_abandon(struct cdp_pipe *pipe, const char *session) {
    struct waiting_list lost = {0};
    collect(pipe, session, &lost);
    for (struct waiting *waiting = LIST_FIRST(&lost), *next; waiting; waiting = next) {
        next = LIST_NEXT(waiting, link);
        fail(waiting, "Target closed");
    }
}

static void dispatch(struct cdp_pipe *pipe, struct span text) {
    struct cdp_message message;
    struct error err;
    bool ok = cdp_message_read(text, &message, &err);
    if (pipe->incoming.oversized)
        ok = error_set(&err, ERR_TOO_LARGE,
                       "Vitrine: the result is larger than %zu MiB; fetch it in parts",
                       CDP_RESULT_LIMIT / MIB);
    /* A paused request would wait for ever, so it is passed on without its body. */
    if (pipe->incoming.abridged.data && text_equals(message.method, "Fetch.requestPaused")) {
        ok = cdp_message_read(bytes_span(&pipe->incoming.abridged), &message, &err);
        message.is_abridged = true;
    }
    if (!message.has_id) {
        if (!ok)
            log_error("dropped a message from the browser: %s", err.message);
        else if (message.method[0])
            pipe->events->on_event(pipe->user, &message);
        return;
    }
    struct waiting *waiting;
    LIST_FOREACH (waiting, &pipe->waiting[(uint64_t)message.id % BUCKETS], link)
        if (waiting->id == message.id)
            break;
    if (!waiting)
        return;
    /* A renderer writes its own replies, so it could claim the id of another target's command. */
    if (ok && message.session[0] && !text_equals(message.session, waiting->session))
        return;
    if (ok)
        answer(waiting, &message);
    else
        fail(waiting, err.message);
}

static void on_stream_data(void *user, struct span data) {
    struct cdp_pipe *pipe = user;
    while (data.len) {
        struct span piece = span_cut(&data, '\0');
        if (!data.data) {
            cdp_gather_add(&pipe->incoming, piece);
            return;
        }
        dispatch(pipe, cdp_gather_finish(&pipe->incoming, piece));
        cdp_gather_reset(&pipe->incoming);
    }
}

static void on_stream_drain(void *user) {
    struct cdp_pipe *pipe = user;
    pipe->events->on_drain(pipe->user);
}

static void on_stream_end(void *user, bool failed) {
    (void)failed;
    struct cdp_pipe *pipe = user;
    stream_close(pipe->stream);
    pipe->stream = NULL;
    cdp_pipe_abandon(pipe, NULL);
    pipe->events->on_end(pipe->user);
}

struct cdp_pipe *cdp_pipe_new(uv_loop_t *loop, int fd, const struct cdp_pipe_events *events,
                              void *user) {
    static const struct stream_events stream_events = {on_stream_data, on_stream_drain,
                                                       on_stream_end, NULL};
    struct cdp_pipe *pipe = memory_new(sizeof *pipe);
    pipe->events = events;
    pipe->user = user;
    pipe->incoming.buffer.limit = CDP_RESULT_LIMIT;
    pipe->incoming.abridged.limit = 16 * MIB;
    pipe->stream = stream_new(loop, fd, &stream_events, pipe);
    return pipe;
}

void cdp_pipe_free(struct cdp_pipe *pipe) {
    if (!pipe)
        return;
    struct waiting_list all = {0};
    collect(pipe, NULL, &all);
    for (struct waiting *waiting = LIST_FIRST(&all), *next; waiting; waiting = next) {
        next = LIST_NEXT(waiting, link);
        free(waiting);
    }
    stream_close(pipe->stream);
    cdp_gather_reset(&pipe->incoming);
    free(pipe);
}

bool cdp_pipe_send(struct cdp_pipe *pipe, const struct cdp_message *command, cdp_reply_fn *on_reply,
                   void *user, struct error *err) {
    if (!pipe || !pipe->stream)
        return error_set(err, ERR_UNAVAILABLE, "the browser has closed");
    struct cdp_message numbered = *command;
    numbered.has_id = true;
    numbered.id = pipe->last_id = pipe->last_id % INT32_MAX + 1;
    struct cdp_pieces pieces;
    cdp_message_write(&numbered, &pieces);
    if (pieces.len > CDP_COMMAND_LIMIT)
        return error_set(err, ERR_TOO_LARGE,
                         "with its envelope the command is over Chromium's limit of 100 MiB; send "
                         "the data in parts");
    if (on_reply) {
        struct waiting *waiting = memory_new(sizeof *waiting);
        *waiting = (struct waiting){.id = numbered.id, .on_reply = on_reply, .user = user};
        TEXT_SET(waiting->session, command->session);
        LIST_INSERT_HEAD(&pipe->waiting[numbered.id % BUCKETS], waiting, link);
    }
    if (pipe->on_send)
        pipe->on_send(pipe->watcher);
    pieces.parts[pieces.count++] = (struct span){"", 1};
    stream_write_parts(pipe->stream, pieces.parts, pieces.count);
    return true;
}

bool cdp_call(struct cdp_pipe *pipe, const char *session, const char *method, json_t *params,
              cdp_reply_fn *on_reply, void *user) {
    AUTO_FREE char *text = params ? json_compact(params) : NULL;
    json_decref(params);
    struct cdp_message command = {.params = span_of(text)};
    TEXT_SET(command.method, method);
    TEXT_SET(command.session, session);
    struct error err;
    return cdp_pipe_send(pipe, &command, on_reply, user, &err);
}

size_t cdp_pipe_queued(const struct cdp_pipe *pipe) {
    return pipe->stream ? stream_queued(pipe->stream) : 0;
}

bool cdp_pipe_awaits_reply(const struct cdp_pipe *pipe) {
    for (size_t i = 0; i < BUCKETS; i++)
        if (!LIST_EMPTY(&pipe->waiting[i]))
            return true;
    return false;
}

void cdp_pipe_watch_sends(struct cdp_pipe *pipe, void (*on_send)(void *user), void *user) {
    pipe->on_send = on_send;
    pipe->watcher = user;
}
