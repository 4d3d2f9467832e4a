/* Puts imported localStorage and IndexedDB into the default context before the session starts. The
 * gate is still shut then, and nothing is recorded. */
#pragma once
#include "orchestrator/session/storage/context_storage.h"

/* `origins` is a list as in a storage state file. The session's start waits for the work. */
void storage_import_begin(struct session *session, struct storage_tab *tab,
                          struct context_storage *contexts, json_t *origins);
