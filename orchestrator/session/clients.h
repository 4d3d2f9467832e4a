/* The agents that are connected, and the limits on how long a session lasts without them.
 *
 * Each has a channel from the server, which carries its CDP messages as data.
 * From the server: "client" {key, extension}, first; "closed", after a clean WebSocket close. With
 * a `page` in the greeting, which is a target's id or "current", the client is attached to that
 * alone; with an `errand` (errands.h), it stands for one HTTP request. To the server: "accepted";
 * "hold", after which the server sends the client nothing until the session is sealed; "answer", to
 * an errand; "close" {code, reason}. */
#pragma once
#include "base/os/channel.h"
#include "orchestrator/session/session.h"

#define CLIENTS_MAX 32

struct client {
    struct clients *clients;
    struct channel *channel;
    struct cdp_client *cdp;
    int number;
    char key[80];
    char extension[80]; /* if it dialled from inside the browser */
    json_t *errand;
    bool accepted, is_for_page;
    bool counts;         /* towards the session's life: no errand, extension or missing page */
    const char *leaving; /* how, while the relay is still using it */
    bool wants_downloads;
    char downloads_session[CDP_ID_SIZE]; /* where it asked for download events */
};

struct clients *clients_new(struct session *session);
void clients_free(struct clients *clients);

void clients_start(struct clients *clients);
void clients_accept(struct clients *clients, struct channel *channel, const json_t *greeting);
void clients_note_activity(struct clients *clients);
void clients_resume(
    struct clients *clients); /* a person has handed back, or a server is there again */
void clients_update_flow(struct clients *clients);
size_t clients_count(const struct clients *clients);
/* Sends a Browser.download* event to those that asked for them. */
void clients_tell_download(struct clients *clients, const char *method, const json_t *params);

void clients_hold_all(struct clients *clients);  /* the session is ending */
void clients_close_all(struct clients *clients); /* it has ended */
