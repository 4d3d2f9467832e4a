/* Builds the server's services, each from the lower ones that it needs. Only this folder sees them
 * all together. */
#pragma once
#include "orchestrator/data/disk.h"
#include "orchestrator/data/settings.h"
#include "orchestrator/server/api/address.h"
#include "orchestrator/store/storage.h"

struct services {
    /* The caller sets these. */
    uv_loop_t *loop;
    const struct settings *settings;
    struct data_folder *data;
    struct disk *disk;
    struct cgroups *cgroups;
    struct storage *storage;
    struct server_address address;

    struct keys *keys;
    struct identities *identities;
    struct secret_service *secrets;
    struct extension_service *extensions;
    struct sign_ins *sign_ins;
    struct single_sign_on *single_sign_on;
    struct signing_keys *signing_keys;

    struct profiles *profiles;
    struct late_timestamps *late_timestamps;
    struct hosts *hosts;
    struct pool *pool;
    struct registry *registry;
    struct capacity *capacity;
    struct queue *queue;
    struct baselines *baselines;
    struct lifecycle *lifecycle;
    struct starting *starting;
    struct operators *operators;
    struct links *links;
    struct uploads *uploads;
    struct metrics *metrics;

    struct records *records;
    struct retention *retention;
    struct reviews *reviews;
    struct policy_advice *policy_advice;
    struct evidence_reader *evidence_reader;
    struct audit_reader *audit_reader;
    struct reruns *reruns;
    struct tool_runner *tool_runner;
    struct tool_browsers *tool_browsers;
};

/* The first needs no port yet. The second needs `address`. */
void services_build_access(struct services *all);
void services_build_rest(struct services *all);

/* Starts storage, and takes up the sessions of an earlier server. Blocks. */
bool services_start(struct services *all, struct error *err);
