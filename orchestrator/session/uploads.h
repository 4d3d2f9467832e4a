/* Files on the browser's disk that a client may give to a page: those staged through the upload
 * route, and downloads that were accepted. No other path is let through, since the browser can read
 * its own profile. */
#pragma once
#include "identity/requests/request_body.h"
#include "orchestrator/session/files.h"

struct uploads *uploads_new(struct session *session);
void uploads_free(struct uploads *uploads);

/* The server's "upload" note: {ask, spool, contentType, key}, where `spool` names the request's
 * body in the session's folder. The answer is {"file"} or {"kind", "message"}. */
void uploads_receive(struct uploads *uploads, const json_t *note);
void uploads_offer_download(struct uploads *uploads, const struct kept_file *file,
                            const char *guid);
/* Checks a command's list of paths, logs their use, and rewrites each to where the file is. The
 * bridge of `vitrine run` puts {"error"} in the place of a path that it could not stage. */
bool uploads_admit_paths(struct uploads *uploads, json_t *paths, struct error *err);

int64_t uploads_largest_attached(const struct uploads *uploads); /* -1 if none has been */
/* Puts the attached files into a body's gaps, for a request that has to be sent anew. */
bool uploads_fill_gaps(const struct uploads *uploads, struct request_body *body, size_t limit,
                       struct error *err);
