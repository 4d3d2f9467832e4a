/* The session host: one browser from launch to end, and the parts that govern and record it.
 * Thread: the event loop. The parts live as long as the session, so their callbacks need no guard.
 *
 * The server starts vitrine-host with the session's folder and a listening socket. Each connection
 * to that socket is a channel whose first note says what it is: "control" (control.h), "client"
 * (clients.h) or "viewer" (viewers.h). */
#pragma once
#include "cdp/relay.h"
#include "identity/secrets/secrets.h"
#include "orchestrator/sandbox/extension_folder.h"
#include "orchestrator/sandbox/sandbox.h"
#include "orchestrator/wire/descriptors.h"
#include "recorder/log/action_log.h"

enum session_state {
    SESSION_NEW,
    SESSION_LAUNCHING,
    SESSION_READY,    /* in the pool: no policy yet, nothing logged, the gate shut */
    SESSION_STARTING, /* cookies and imported storage go in */
    SESSION_RUNNING,
    SESSION_ENDING,
    SESSION_ENDED,
};

struct session {
    uv_loop_t *loop;
    enum session_state state;
    json_t *plan;              /* from programs_plan_launch */
    json_t *terms;             /* the server's "begin" note; NULL before it */
    json_t *policy;            /* inside `terms` */
    json_t *files;             /* downloads and uploads so far */
    json_t *masked_parameters; /* names whose values are kept out of logged URLs */
    json_t *ending;            /* the fields of the session.end entry */
    char product[128];
    int64_t start_steady_ms, scrolled_steady_ms, command_count, files_not_kept;
    int log_fd, awaited;
    struct action_log log;
    struct timer *deadline, *closing;
    bool browser_alive, browser_stopping;
    struct secrets secrets;
    struct extension_folder extensions;
    char world[48]; /* the name of the host's isolated worlds */

    struct sandbox *sandbox;
    struct cdp_pipe *pipe;
    struct cdp_relay *relay;
    struct control *control;
    struct clients *clients;
    struct tabs *tabs;
    struct capture *capture;
    struct network *network;
    struct requests *requests;
    struct downloads *downloads;
    struct uploads *uploads;
    struct upload_judge *upload_judge;
    struct page_files *page_files;
    struct secret_use *secret_use;
    struct echoes *echoes;
    struct resource_loads *resource_loads;
    struct socket_paths *socket_paths;
    struct refusals *refusals;
    struct observer *observer;
    struct typing *typing;
    struct masking *masking;
    struct authorship *authorship;
    struct traffic *traffic;
    struct jar *jar;
    struct profile *profile;
    struct contexts *contexts;
    struct storage_tab *storage_tab;
    struct viewers *viewers;
    struct takeover *takeover;
    struct approvals *approvals;
    struct notices *notices;
    struct syncing *syncing;
    struct touch *touch;
    struct usage *usage;
    struct watchdog *watchdog;
};

struct session *session_new(uv_loop_t *loop);
void session_make_timers(struct session *session); /* for session_new */
void session_free(struct session *session);        /* once the loop has run dry */

void session_launch(struct session *session, json_t *plan); /* keeps a reference */
void session_begin(struct session *session, json_t *terms); /* keeps a reference */
/* `reason` becomes the session's endReason. `message` and `key` may be NULL. The first call wins.
 */
void session_end(struct session *session, const char *reason, const char *message, const char *key);

void session_route(struct session *session, const struct cdp_message *event); /* to its parts */

/* Launching and ending each wait for several parts: one session_step for each session_await. */
void session_await(struct session *session, enum session_state during);
void session_step(struct session *session, enum session_state during);

int64_t session_ms(const struct session *session); /* the present position in the video */

const char *session_key(const struct session *session); /* the name of the key that made it */

/* Takes `fields`. False if the entry was not written; a log that fails ends the session. */
bool session_log(struct session *session, const struct action *action, json_t *fields);
/* For an act that the browser reports without saying whose it is: the agent's, or a person's. */
struct action session_act(const struct session *session, const char *source, const char *type);
json_t *session_url(const struct session *session, struct span url); /* as the log may hold it */
json_t *session_text(const struct session *session, struct span text, size_t limit); /* the same */
