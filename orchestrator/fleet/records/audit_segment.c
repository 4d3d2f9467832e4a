#include "orchestrator/fleet/records/audit_segment.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/s3/object_cipher.h"

#define BLOCK_KEY "audit/%s/%s/%08lld-%s-"
#define ENCRYPTED ".enc"
#define CLEAR ".jsonl"

char *audit_segment_parts_key(struct audit_place place) {
    return memory_format(BLOCK_KEY, place.node, place.instance,
                         (long long)(place.from / AUDIT_BLOCK_BYTES), "part");
}

char *audit_segment_end_key(const char *instance) {
    return memory_format("audit/" AUDIT_IMPORTED_NODE "/%s/end.json", instance);
}

/* The two forms have different MACs, so an encrypted segment cannot give way to a clear one. */
static char *key_of(const struct node *self, struct audit_place place, struct span content,
                    bool is_encrypted) {
    AUTO_FREE char *stem =
        memory_format(BLOCK_KEY "%013lld-%013lld", place.node, place.instance,
                      (long long)(place.from / AUDIT_BLOCK_BYTES),
                      content.len == AUDIT_BLOCK_BYTES ? "whole" : "part", (long long)place.from,
                      (long long)place.from + (long long)content.len);
    AUTO_FREE char *purpose = memory_format("%s%s", stem, is_encrypted ? ENCRYPTED : "");
    return memory_format("%s-%s%s", stem, node_mac(self, purpose, content).hex,
                         is_encrypted ? ENCRYPTED : CLEAR);
}

bool audit_segment_put(const struct node *self, struct audit_place place, struct span content,
                       struct error *err) {
    AUTO_FREE char *key = key_of(self, place, content, true);
    AUTO_BYTES struct bytes object = {.limit = 2 * AUDIT_BLOCK_BYTES};
    return object_encrypt(&self->data->mac_key, key, content, &object, err) &&
           bucket_put(self->bucket, key, bytes_span(&object), NULL, NULL, err);
}

bool audit_segment_get(const struct node *self, struct audit_place place, const char *key,
                       struct bytes *content, struct error *err) {
    bool is_encrypted = text_ends(key, ENCRYPTED);
    AUTO_BYTES struct bytes object = {.limit = 2 * AUDIT_BLOCK_BYTES};
    if (!bucket_get(self->bucket, key, is_encrypted ? &object : content, NULL, err))
        return false;
    bool opens = !is_encrypted ||
                 object_decrypt(&self->data->mac_key, key, bytes_span(&object), content, err);
    AUTO_FREE char *right = key_of(self, place, bytes_span(content), is_encrypted);
    return (opens && crypto_text_equals(key, right)) ||
           error_set(err, ERR_INVALID, "has a segment that its node did not write: %s", key);
}
