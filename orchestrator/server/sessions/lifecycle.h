/* Gives an admitted session its host, its profile and its record, and then follows the host's
 * messages until it has gone. finishing.h does the rest. Thread: the event loop. */
#pragma once
#include "orchestrator/server/hosts/hosts.h"
#include "orchestrator/server/hosts/pool.h"
#include "orchestrator/server/sessions/admission.h"
#include "orchestrator/server/sessions/baselines.h"
#include "orchestrator/server/sessions/finishing.h"

struct lifecycle;

struct lifecycle_needs {
    uv_loop_t *loop;
    struct registry *registry;
    struct pool *pool;
    const struct hosts *hosts;
    const struct cgroups *cgroups;
    struct profiles *profiles;
    struct session_store *store;
    struct finishing *finishing;
    struct baselines *baselines;
    struct disk *disk;
    const struct data_folder *data;
    int server_port; /* which the gates refuse to dial */
};

struct lifecycle *lifecycle_new(struct lifecycle_needs needs);

/* Call it in the turn in which the profile was found ready (profile_request.h). Adds the profile's
 * site data to the launch settings. The session is borrowed, and may be ending already. */
struct active_session *lifecycle_create(struct lifecycle *lifecycle, struct admitted *admitted,
                                        struct error *err);
/* Rejoins the host of a session that storage has as unsealed, or finishes the session if that has
 * gone. Takes `policy`, and keeps a reference to `record`. */
void lifecycle_take_up(struct lifecycle *lifecycle, json_t *record, const struct policy *policy,
                       const json_t *hold);
