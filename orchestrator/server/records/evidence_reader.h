/* Opens what sessions left, for a principal, and puts each viewing and export into the audit log.
 * The server never parses what a host wrote: callers pass it on, or have a confined child read it.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/records/records.h"

#define EVIDENCE_MAX_EXPORTED 10000 /* sessions in one bundle */

/* Keeps its arguments. */
struct evidence_reader *evidence_reader_new(uv_loop_t *loop, const struct data_folder *data,
                                            struct audit_log *audit, struct session_store *store,
                                            struct records *records);

enum evidence_part {
    EVIDENCE_LOG,       /* the action log */
    EVIDENCE_VIDEO,     /* an MP4 file */
    EVIDENCE_ARCHIVE,   /* a WACZ file */
    EVIDENCE_FILE,      /* a kept file; `about` is its entry in the record's "files" */
    EVIDENCE_DOWNLOADS, /* the session's folder; `about` is {files} */
    EVIDENCE_BUNDLE,    /* the folder sessions/; `about` is bundle_write's request */
    EVIDENCE_REPORT,    /* no descriptor; `about` is the report of verifying the session */
};

/* Its fields are set when `on_open` reports success. The caller may take `fd`. */
struct evidence {
    int fd;
    json_t *about;
};

/* `file_id` is for EVIDENCE_FILE alone. After `on_open`, whatever that reports, the caller owes
 * evidence_close. Until then, the session's folder stays on this disk. */
struct evidence *evidence_open(struct evidence_reader *reader, struct principal *principal,
                               const char *id, enum evidence_part part, const char *file_id,
                               done_fn *on_open, void *user);
/* The same for the EVIDENCE_BUNDLE of the array `ids`. Several sessions get a signed index, which
 * names `query`, the search that found them, unless that is NULL. */
struct evidence *evidence_open_bundle(struct evidence_reader *reader, struct principal *principal,
                                      const json_t *ids, const json_t *query, done_fn *on_open,
                                      void *user);
/* Nobody waits for it any more, so `on_open` may fail rather than fetch further folders. */
void evidence_abandon(struct evidence *evidence);
void evidence_close(struct evidence *evidence);
