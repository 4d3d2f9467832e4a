/* Holds the files in a paused request against the policy's `uploads`. */
#pragma once
#include "orchestrator/session/upload_judge.h"

/* Keeps `request` and `body` until the verdict, which may come before this returns. `is_abridged`
 * says that the body's gaps may be for its size alone. */
void request_uploads_judge(struct session *session, const json_t *request,
                           const struct request_body *body, bool is_abridged,
                           upload_verdict_fn *on_verdict, void *user);
