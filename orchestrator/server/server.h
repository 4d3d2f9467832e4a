/* The server: one event loop that authenticates, admits, keeps the pool and seals. It holds the
 * keys, so it parses nothing that an agent or a browser sends over CDP. */
#pragma once
#include "orchestrator/data/catalog.h"
#include "orchestrator/data/data_folder.h"

struct server {
    uv_loop_t *loop;
    json_t *settings;
    struct data_folder data;
    struct catalog *catalog;
    struct fleet *fleet; /* NULL if it stands alone */
    json_t *keys;        /* keys.h */
    json_t *identities;  /* identities.h */
    json_t *secrets;     /* secret_store.h */
    struct serial *profile_work;
    size_t profile_edits; /* imports and rollbacks under way, which new sessions wait for */
    json_t *applied;      /* for each identity: {key, time} of who applied its policy */
    json_t *sign_ins;     /* by the hash of a cookie's token: {key, originHash, untilMs} */
    struct audit_log *audit;
    struct disk *disk;
    struct timer *retention;
    struct stamping *stamping; /* NULL without a timestamp authority */
    struct webhooks *webhooks;
    struct metrics *metrics;
    struct queue *queue;
    size_t queued; /* requests for a session that wait */
    struct launching *launching;
    struct pool *pool;
    struct vetting *vetting;
    struct sessions *sessions;
    struct http *http;
    size_t conversions; /* children that stream logs and archives; send_output.h */
    struct websockets *websockets;
    char *protocol; /* protocol.h; NULL until it is first asked for */
    int cgroup_fd;  /* cgroups.h; -1 if none is delegated */
    int port;
    char authority[64]; /* host and port by which a client on this machine reaches it */
    struct timer *drain;
    int64_t drain_until_steady_ms;
    bool stopping, left_uploads;
};

/* Serves until SIGTERM or SIGINT has ended and sealed every session. With `show_url`, the greeting
 * holds a connect URL with a key that lasts until then. */
bool server_run(json_t *settings, bool show_url, struct error *err);
