/* The encrypted documents records/ID.json, one for each session. Blocks; for any thread.
 *
 *   node, instance   where it runs or ran
 *   record, facts    its record and search terms; only a stub of the record once it is erased
 *   files, seal      once it is uploaded: see session_files.h; and its tag manifest's hash
 *   hold, wasHeld    see holds_read; and whether its files may ever have been locked
 *   review           whether a person found it fine or an incident
 *   stamp            a timestamp that is missing or came late; see store/session_store.h
 *   erasure          {reason, key, time}, with erasedOn, a node; `purged` once nothing else is left
 *
 * Each change is followed by a marker, the empty object changes/TIME-ID, by which the other nodes
 * learn of it. */
#pragma once
#include "orchestrator/fleet/records/session_index.h"

#define SESSION_DOCUMENTS "records/"
#define SESSION_MARKERS "changes/"
#define SESSION_MARKER_TIME_DIGITS 14 /* milliseconds since 1970 */
#define SESSION_MARKER_SLOW_MS 4000

/* The key of the document, and the prefix of the session's files. The caller frees them. */
char *session_document_key(const char *id);
char *session_document_files_key(const char *id);

bool session_document_read(const struct node *node, const char *id,
                           struct signed_document *document, struct error *err);
/* As signed_document_change; then it writes the marker. A failure may therefore come after the
 * change. */
bool session_document_publish(const struct node *node, const char *id,
                              bool (*edit)(void *user, json_t *content, struct error *err),
                              void *user, struct signed_document *document, struct error *err);
/* The same; then it writes the catalog. */
bool session_document_change(struct session_index *index, const char *id,
                             bool (*edit)(void *user, json_t *content, struct error *err),
                             void *user, struct signed_document *document, struct error *err);
/* Reads the document into the catalog. It is no failure if there is none. */
bool session_document_refresh(struct session_index *index, const char *id, struct error *err);
