/* JSON documents in the bucket. Each is bound to its key by a MAC under the fleet's secret, so one
 * who can write to the bucket cannot forge a key, a policy or a lease. Blocks; for any thread.
 *
 * Format 1: {"formatVersion", "revision", "writes", "content", "mac"}. `revision` counts the
 * changes, and `writes` names the last few, by which a writer that got no answer finds out what
 * happened. */
#pragma once
#include "orchestrator/fleet/fleet.h"

#define SIGNED_DOCUMENT_LIMIT ((size_t)32 << 20)

struct signed_document { /* starts zeroed */
    json_t *content, *writes;
    int64_t revision;
    struct bucket_object object;
};

void signed_document_clear(struct signed_document *document);
#define AUTO_DOCUMENT __attribute__((cleanup(signed_document_clear)))

/* Brings `document` up to date, and transfers nothing if it is. ERR_NOT_FOUND if there is none, and
 * ERR_INVALID if it is not the fleet's, or older than the revision that `document` has already. */
bool signed_document_read(const struct fleet *fleet, const char *key,
                          struct signed_document *document, struct error *err);

/* For a document that has one writer. */
bool signed_document_write(const struct fleet *fleet, const char *key, const json_t *content,
                           struct error *err);

/* Has `edit` change the content, which is {} at first, and writes that unless another node wrote in
 * between; then it starts over, so `edit` may run several times. If `edit` refuses, so does this,
 * and if it leaves a document as it was, nothing is written. On success `document` is the result.
 * After ERR_UNAVAILABLE the change may still land. */
bool signed_document_change(const struct fleet *fleet, const char *key,
                            bool (*edit)(void *user, json_t *content, struct error *err),
                            void *user, struct signed_document *document, struct error *err);
