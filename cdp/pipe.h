/* The one connection to a browser: NUL-terminated JSON on --remote-debugging-pipe. It numbers the
 * commands, and brings each reply to its caller. Reading never pauses, because the video and the
 * log depend on it. Thread: the event loop. No callback fires from inside a cdp_pipe_* send. */
#pragma once
#include "base/os/loop.h"
#include "cdp/message.h"

/* Chromium closes its pipe on a message that does not fit into 100 MiB with its terminator. */
#define CDP_COMMAND_LIMIT (((size_t)100 << 20) - 1)
#define CDP_RESULT_LIMIT ((size_t)256 << 20)

struct cdp_pipe;

struct cdp_pipe_events {
    void (*on_event)(void *user, const struct cdp_message *event);
    void (*on_drain)(void *user);
    void (*on_end)(void *user); /* the browser has gone, and every waiting command has failed */
};

/* Fires once for each command that is not cancelled. If the target or the browser goes first,
 * `reply->error` says so. */
typedef void cdp_reply_fn(void *user, const struct cdp_message *reply);

/* Takes `fd`. Keeps `events` and `user`. */
struct cdp_pipe *cdp_pipe_new(uv_loop_t *loop, int fd, const struct cdp_pipe_events *events,
                              void *user);
void cdp_pipe_free(struct cdp_pipe *pipe); /* fires nothing; not from one of its callbacks */

/* Sends `command` under a new id. False if it is too large or the browser has gone. */
bool cdp_pipe_send(struct cdp_pipe *pipe, const struct cdp_message *command, cdp_reply_fn *on_reply,
                   void *user, struct error *err);
/* For Vitrine's own commands. Takes `params`. `session`, `params` and `on_reply` may be NULL.
 * Where cdp_pipe_send would fail, this returns false and `on_reply` never fires. */
bool cdp_call(struct cdp_pipe *pipe, const char *session, const char *method, json_t *params,
              cdp_reply_fn *on_reply, void *user);
/* Fails the commands that wait on a session which has been detached. */
void cdp_pipe_abandon(struct cdp_pipe *pipe, const char *session);
size_t cdp_pipe_queued(const struct cdp_pipe *pipe);
bool cdp_pipe_awaits_reply(const struct cdp_pipe *pipe); /* to any command */
/* `on_send` fires before each command leaves, and must send none itself. NULL removes it. */
void cdp_pipe_watch_sends(struct cdp_pipe *pipe, void (*on_send)(void *user), void *user);
