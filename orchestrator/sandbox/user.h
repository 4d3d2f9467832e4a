/* The user to which a server that is root hands its sandboxes and helpers. Any process of that user
 * can look into a sandbox, so it is a number that no account has, and one for each data folder. */
#pragma once
#include "base/bytes.h"

#include <stdint.h>
#include <sys/types.h>

/* The same for the same folder, while the machine's accounts stay as they are. Blocks. */
uid_t user_for_folder(const char *data_folder);

struct user_facts {
    struct span uid_map, gid_map; /* as in /proc/self: the ids that this namespace has */
    struct span subuid, subgid;   /* as in /etc: the ids that are lent to users' containers */
    bool (*has_account)(uid_t id);
};

/* Its choice, without I/O. 0 if no id is fit, which process_drop_privileges refuses. */
uid_t user_choose(uint32_t seed, const struct user_facts *facts);
