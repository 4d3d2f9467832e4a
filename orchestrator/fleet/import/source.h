/* The data folder of a stopped single server, which is only read. Blocks. */
#pragma once
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/data/data_folder.h"

struct source {
    struct data_folder data;
    struct catalog *catalog; /* a copy, with the present schema */
    json_t *config;          /* as in store/config_edits.h */
    struct trust trust;
    char instance[17]; /* names this server in the fleet; it comes from the server's secret */
};

/* Keeps `path`, and keeps any server away from the folder until source_close. Refuses a folder in
 * use, and one with a session that is not sealed. Close `source` after a failure too. */
bool source_open(struct source *source, const char *path, struct error *err);
void source_close(struct source *source);

const char *source_scratch_folder(void); /* for what cannot be done inside the data folder */
