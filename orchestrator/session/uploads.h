/* Files that a client may give to a page: those staged through the upload route, and downloads that
 * were accepted. No other path is let through, since the browser can read its own profile. */
#pragma once
#include "orchestrator/session/files.h"

struct uploads *uploads_new(struct session *session);
void uploads_free(struct uploads *uploads);

/* The server's "upload" note: {ask, spool, contentType, key}, where `spool` names the request's
 * body in the session's folder. The answer is {"file"} or {"kind", "message"}. */
void uploads_receive(struct uploads *uploads, const json_t *note);
void uploads_offer_download(struct uploads *uploads, const struct kept_file *file,
                            const char *guid);
/* Checks a command's list of paths, logs their use, and rewrites each to where the file is. */
bool uploads_admit_paths(struct uploads *uploads, json_t *paths, struct error *err);
void uploads_stop(struct uploads *uploads); /* the session's end waits for those being copied */
