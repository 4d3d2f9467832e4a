/* The host's listening socket, and its control channel to the server. A part registers for the
 * messages and greetings that it handles; orchestrator/wire/messages.h describes them. */
#pragma once
#include "base/os/channel.h"
#include "orchestrator/session/core/parts.h"

struct server_channel;
extern const struct part server_channel_part;

struct server_channel_events {
    void (*on_connected)(void *user); /* also when a restarted server connects again */
    void (*on_disconnected)(void *user);
};

/* Takes the listening socket `fd`. */
struct server_channel *server_channel_new(uv_loop_t *loop, int fd);
void server_channel_subscribe(struct server_channel *server,
                              const struct server_channel_events *events, void *user);

/* `handle` gets each message of this type that comes on the control channel. */
void server_channel_on_message(struct server_channel *server, const char *type,
                               void (*handle)(void *user, json_t *message), void *user);
/* `accept` takes each new connection whose greeting has this type. */
void server_channel_on_greeting(struct server_channel *server, const char *type,
                                void (*accept)(void *user, struct channel *channel,
                                               const json_t *greeting),
                                void *user);

bool server_channel_is_connected(const struct server_channel *server);
/* Takes `fields`, which may be NULL. The message is lost if no server is connected. */
void server_channel_send(struct server_channel *server, const char *type, json_t *fields);
/* These reply to a message that has an "ask" number. The first takes `fields`. */
void server_channel_answer(struct server_channel *server, const json_t *question, json_t *fields);
void server_channel_refuse(struct server_channel *server, const json_t *question,
                           const struct error *why);

/* Closes the socket and the channel, which tells the server that the session's files are complete,
 * and lets the process end. */
void server_channel_finish(struct server_channel *server);
