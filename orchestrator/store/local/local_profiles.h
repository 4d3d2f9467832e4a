/* The profiles of a server that stands alone. Its folder is the only copy, so every lease is
 * granted, and a version lasts as soon as it is written. */
#pragma once
#include "orchestrator/data/data_folder.h"
#include "orchestrator/store/profile_store.h"

/* Keeps its arguments, and lasts as long as the process. `disk_work` is the queue that the config
 * store waits on after an identity's deletion. */
struct profile_store *local_profiles_new(uv_loop_t *loop, const struct data_folder *data,
                                         struct serial *disk_work);
