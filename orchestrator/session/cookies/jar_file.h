/* The jar as the server and the host exchange it (orchestrator/wire/handover.h): a vault that holds
 * {cookies, origins}. The origins are imported site data, which stays in this file until it has
 * been saved with the rest of the sites' storage. */
#pragma once
#include "orchestrator/session/cookies/jar.h"

struct jar_file;
extern const struct part jar_file_part;

struct jar_file *jar_file_new(struct session *session, struct jar *jar);

bool jar_file_load(struct jar_file *file, struct error *err); /* fills the jar */
json_t *jar_file_origins(const struct jar_file *file);        /* borrowed */

/* These write the file only if the session holds the lease. */
bool jar_file_save_changes(struct jar_file *file, struct error *err);
bool jar_file_forget_origins(struct jar_file *file, struct error *err);
