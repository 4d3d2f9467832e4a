/* Sessions for tests of storage, without a browser. They go into the storage of backend.h. */
#pragma once
#include "tests/orchestrator/store/backend.h"

/* Creates a session of the key "robot" and the identity "default", and returns its record. Takes
 * `fields`, which may be NULL, and which override the record's. Each is newer than the last. */
json_t *sample_create(struct storage *storage, json_t *fields);
/* Gives it a folder in sessions/ that has only a tag manifest, and stores it as sealed. `sealed`
 * stands for session.json, and may be NULL. */
void sample_seal(struct storage *storage, json_t *record, const json_t *sealed);
json_t *sample_create_sealed(struct storage *storage, json_t *fields); /* both steps */

json_t *sample_find(struct storage *storage, const json_t *record); /* as it is stored now */
bool sample_has_folder(const json_t *record);
/* Runs the loop until the session's folder has gone, and only the stub of its record is left. */
void sample_await_erasure(struct storage *storage, const json_t *record);
size_t sample_count_audit(const char *type, const json_t *record); /* entries about the session */
