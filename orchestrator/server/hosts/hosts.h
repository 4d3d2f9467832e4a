/* Starts session hosts, and clears up after them. A host gets its session's id and folder when it
 * starts, so it can wait in the pool with everything open. Thread: the event loop. */
#pragma once
#include "orchestrator/data/settings.h"
#include "orchestrator/server/hosts/cgroups.h"
#include "orchestrator/server/hosts/host_link.h"
#include "orchestrator/server/profiles/profiles.h"

struct hosts;

struct hosts *hosts_new(uv_loop_t *loop, const struct settings *settings,
                        const struct data_folder *data, const struct cgroups *cgroups,
                        const struct identities *identities, const struct profiles *profiles);

/* After either, call host_link_hand_to before the loop runs on. */
struct host_link *hosts_start(struct hosts *hosts, const struct launch_settings *launch,
                              struct error *err);
/* For a host of an earlier server. The link has no channel if the host has gone. */
struct host_link *hosts_rejoin(const struct hosts *hosts, const char *id);

void hosts_release(const struct hosts *hosts, struct host_link *link); /* and its cgroup */
/* Removes the socket and folder of a host that never had a session. Blocks; for any thread. */
void hosts_remove_files(const struct hosts *hosts, const char *id);
