/* The files on the browser's disk that a client may give to a page by their paths: those staged
 * through the upload route, and downloads that were accepted. No other path is let through, since
 * the browser can read its own profile. */
#pragma once
#include "identity/requests/request_body.h"
#include "orchestrator/session/files/downloads.h"
#include "orchestrator/session/files/upload_checker.h"

/* Staged files are below this folder of the sandbox's temporary folder. Those that came with a path
 * of their own are below the second folder in it. */
#define ATTACHMENTS_STAGED ".uploads"
#define ATTACHMENTS_TREES "folders"

struct attachments;
extern const struct part attachments_part;
extern const struct command_handler attachments_commands;

struct attachments *attachments_new(struct session *session, struct downloads *downloads,
                                    struct upload_checker *checker);

/* The browser has the file at `path`. A client may name it so, or as `alias`. */
void attachments_offer(struct attachments *attachments, const struct kept_file *file,
                       const char *path, const char *alias);

/* Checks and logs the array `paths`, which is about to go to a page, and rewrites each to where the
 * browser has that file. */
bool attachments_admit(struct attachments *attachments, json_t *paths, const struct action *action,
                       struct error *err);
int64_t attachments_largest(const struct attachments *attachments); /* -1 if no page has one */
/* Puts the files that pages have into a body's gaps, for a request that has to be sent anew. */
bool attachments_fill_gaps(const struct attachments *attachments, struct request_body *body,
                           size_t limit, struct error *err);
