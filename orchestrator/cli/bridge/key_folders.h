/* Where this machine keeps a server's keys. Blocks. */
#pragma once
#include "base/json.h"

/* Every path by which this process can reach a data folder or a fleet's folder of secrets, as the
 * names of an object: the folder that the environment names, and those of the servers that run now.
 * A key or a settings file that is linked or mounted into one is also listed where it really lies.
 */
json_t *key_folders_find(struct error *err);
