/* The clients that are connected. Each has a channel that carries its CDP messages as data, and
 * orchestrator/wire/messages.h describes the other messages on it. */
#pragma once
#include "orchestrator/session/agent/client_timeouts.h"
#include "orchestrator/session/files/downloads.h"

struct clients;
extern const struct part clients_part;
extern const struct command_handler clients_commands;

struct clients *clients_new(struct session *session, struct server_channel *server,
                            const struct tabs *tabs, struct downloads *downloads,
                            struct handoff *handoff, struct client_timeouts *timeouts);

/* Takes `channel`. `greeting` has the fields of MESSAGE_CLIENT. */
void clients_accept(struct clients *clients, struct channel *channel, const json_t *greeting);
/* Sends the event Vitrine.notice to vitrine-tools, if that is connected. */
void clients_notify_tools(struct clients *clients, const json_t *notice);
/* Call it when the pipe to the browser has drained, so that clients are read again. */
void clients_update_flow(struct clients *clients);
