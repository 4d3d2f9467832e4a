/* The documents records/ID.json, one for each session. Blocks; for any thread.
 *
 *   node, instance   where it runs or ran
 *   record, facts    as in the catalog; only a stub once it is erased
 *   files, seal      once it is uploaded: bucket_put_file's of each, and its tag manifest's hash
 *   hold, wasHeld    see holds_read; and whether its files may ever have been locked
 *   stamp            a timestamp that is missing or came late; see stamping.h
 *   erasure          {reason, key, time}, with erasedOn, a node; `purged` once nothing else is left
 *
 * Each change is followed by an empty object changes/TIME-ID, by which other nodes learn of it. */
#pragma once
#include "orchestrator/s3/signed_document.h"

#define RECORDS "records/"
#define RECORDS_CHANGES "changes/"
#define RECORDS_TIME_DIGITS 14 /* milliseconds since 1970 */
#define RECORDS_SLOW_MARKER_MS 4000

char *records_key(const char *id);       /* the caller frees it */
char *records_files_key(const char *id); /* the prefix of its files; the same */

/* signed_document_change, then the marker, then the catalog. A failure may come after the change.
 */
bool records_change(const struct fleet *fleet, const char *id,
                    bool (*edit)(void *user, json_t *content, struct error *err), void *user,
                    struct signed_document *document, struct error *err);
/* Reads it into the catalog, if there is one. */
bool records_refresh(const struct fleet *fleet, const char *id, struct error *err);
