/* A session's extensions, unpacked outside the sandbox, which sees them read-only. Every call
 * blocks. */
#pragma once
#include "orchestrator/wire/launch_plan.h"

struct extension_folder {
    char path[40]; /* empty if there is none */
    int fd;        /* holds a lock, by which the folder of a host that was killed can be told */
};

/* Unpacks the plan's extensions, and closes their descriptors. With NULL the folder stays empty. */
bool extension_folder_make(struct extension_folder *folder, const struct launch_plan *plan,
                           struct error *err);
void extension_folder_remove(struct extension_folder *folder);
/* Removes what ended hosts of this user have left; as root, also the empty folders of others. */
void extension_folder_sweep(void);

/* Chromium lets an unpacked extension read file: URLs, unless its profile says otherwise. */
bool extension_folder_deny_files(int profile_fd, const struct launch_plan *plan, struct error *err);

/* vitrine-host --inspect UID: prints {"extension"} or {"kind", "error"} for the package that is
 * descriptor 3, having given up root and every file. Returns the exit status. */
int extension_folder_inspect_main(const char *uid);
