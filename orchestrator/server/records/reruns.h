/* Starts a session that runs an earlier one again. It gets a copy of the archive, has a confined
 * child check that, and asks for a session with the same identity, profile and viewport. Thread:
 * the event loop. */
#pragma once
#include "orchestrator/server/records/evidence_reader.h"
#include "orchestrator/server/sessions/starting.h"

#define RERUNS_UPLOAD_LIMIT ((size_t)4 << 30)

/* Keeps its arguments. */
struct reruns *reruns_new(uv_loop_t *loop, const struct data_folder *data,
                          struct evidence_reader *reader, struct starting *starting);

/* A file for the caller to fill with an archive, or -1. */
int reruns_open_upload(struct reruns *reruns, struct error *err);
/* As starting_begin. It takes `upload_fd`; if that is -1, `options` name a session as "rerun". */
void reruns_begin(struct reruns *reruns, struct principal *principal, json_t *options,
                  int upload_fd, start_fn *on_started, void *user);
