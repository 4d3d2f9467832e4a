/* JSON documents in the bucket. A MAC binds each to its key, so that someone who can write to the
 * bucket cannot forge an API key, a policy or a lease. Blocks; for any thread.
 *
 * Format 1 is {"formatVersion", "revision", "writes", "content", "mac"}. `revision` counts the
 * changes. `writes` names the last few, so that a writer which got no answer can find out whether
 * its change arrived. Format 2 has "encrypted" in place of "content": the content's text as an
 * object of object_cipher.h, in base64. */
#pragma once
#include "base/mac.h"
#include "orchestrator/s3/bucket.h"

#define SIGNED_DOCUMENT_FORMAT 2 /* the newest */
#define SIGNED_DOCUMENT_LIMIT ((size_t)32 << 20)

struct document_store {
    struct bucket *bucket;
    const struct mac_key *key;
    bool encrypts; /* it writes format 2; every store reads both */
};

struct signed_document { /* starts zeroed */
    json_t *content, *writes;
    int64_t revision;
    struct bucket_object object;
};

void signed_document_clear(struct signed_document *document);
#define AUTO_DOCUMENT __attribute__((cleanup(signed_document_clear)))

/* Brings `document` up to date, and transfers nothing if it is. Fails with ERR_NOT_FOUND if there
 * is none, and with ERR_INVALID if its MAC is wrong or it is older than the one in `document`. */
bool signed_document_read(const struct document_store *store, const char *key,
                          struct signed_document *document, struct error *err);

/* For a document that has one writer. */
bool signed_document_write(const struct document_store *store, const char *key,
                           const json_t *content, struct error *err);

/* Has `edit` change the content, which is {} at first, and writes the result. If another node wrote
 * in between, it starts over, so `edit` may run several times. If `edit` refuses, so does this, and
 * if it changes nothing, nothing is written. On success `document` is the result. After
 * ERR_UNAVAILABLE the change may still arrive. */
bool signed_document_change(const struct document_store *store, const char *key,
                            bool (*edit)(void *user, json_t *content, struct error *err),
                            void *user, struct signed_document *document, struct error *err);
