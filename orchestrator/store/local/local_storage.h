/* The storage of a server that stands alone: SQLite and files in its data folder. */
#pragma once
#include "orchestrator/data/settings.h"
#include "orchestrator/store/storage.h"

/* Keeps its arguments. Blocks. */
struct storage *local_storage_open(uv_loop_t *loop, const struct settings *settings,
                                   const struct data_folder *data, struct error *err);
