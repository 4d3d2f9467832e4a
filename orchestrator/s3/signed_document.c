#include "orchestrator/s3/signed_document.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/s3/object_cipher.h"

#define CLEAR_FORMAT 1
#define ENCRYPTED_FORMAT 2
#define KEPT_WRITES 16
#define ATTEMPTS 12
#define FIRST_PAUSE_US 20000

void signed_document_clear(struct signed_document *document) {
    json_decref(document->content);
    json_decref(document->writes);
    *document = (struct signed_document){0};
}

static struct digest mac_of(const struct document_store *store, const char *key,
                            const json_t *envelope) {
    AUTO_FREE char *text = json_compact(envelope);
    return mac_sign(store->key, key, span_of(text));
}

static bool open_envelope(const struct document_store *store, const char *key, json_t *envelope,
                          int64_t least_revision, struct error *err) {
    json_auto_t *mac = json_incref(json_object_get(envelope, "mac"));
    json_object_del(envelope, "mac");
    if (json_int_or(envelope, "formatVersion", 0) > SIGNED_DOCUMENT_FORMAT)
        return error_set(err, ERR_INVALID,
                         "%s in the bucket is from a newer Vitrine; upgrade this node", key);
    if (!json_is_string(mac) ||
        !crypto_text_equals(json_string_value(mac), mac_of(store, key, envelope).hex))
        return error_set(
            err, ERR_INVALID,
            "%s in the bucket is damaged, or was written with other secrets; give every node "
            "the same secrets, or restore the object",
            key);
    return json_int_or(envelope, "revision", 0) >= least_revision ||
           error_set(err, ERR_INVALID,
                     "%s in the bucket has gone back to an earlier revision; restore the latest, "
                     "or if this is meant, restart the node",
                     key);
}

static json_t *content_of(const struct document_store *store, const char *key,
                          const json_t *envelope, struct error *err) {
    AUTO_BYTES struct bytes object = {.limit = SIGNED_DOCUMENT_LIMIT};
    AUTO_BYTES struct bytes text = {.limit = SIGNED_DOCUMENT_LIMIT};
    json_t *content = json_incref(json_object_get(envelope, "content"));
    if (!content && crypto_unbase64(json_span(json_at(envelope, "encrypted")), &object, err) &&
        object_decrypt(store->key, key, bytes_span(&object), &text, err))
        content = json_loadb(text.data, text.len, JSON_ALLOW_NUL, NULL);
    if (!content)
        error_set(err, ERR_INVALID, "%s in the bucket does not decrypt; restore the object", key);
    return content;
}

bool signed_document_read(const struct document_store *store, const char *key,
                          struct signed_document *document, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = SIGNED_DOCUMENT_LIMIT};
    struct bucket_object object = document->object;
    if (!bucket_get(store->bucket, key, &text, &object, err))
        return false;
    if (!text.len && document->content && text_equals(object.etag, document->object.etag))
        return true;
    json_auto_t *envelope = text.len ? json_loadb(text.data, text.len, JSON_ALLOW_NUL, NULL) : NULL;
    if (!open_envelope(store, key, envelope, document->revision, err))
        return false;
    json_t *content = content_of(store, key, envelope, err);
    if (!content)
        return false;
    signed_document_clear(document);
    *document = (struct signed_document){content, json_incref(json_object_get(envelope, "writes")),
                                         json_int_or(envelope, "revision", 0), object};
    return true;
}

static json_t *encrypted(const struct document_store *store, const char *key, const json_t *content,
                         struct error *err) {
    AUTO_FREE char *text = json_compact(content);
    AUTO_BYTES struct bytes object = {.limit = (size_t)object_cipher_size((int64_t)strlen(text))};
    return object_encrypt(store->key, key, span_of(text), &object, err)
               ? json_base64(object.data, object.len)
               : NULL;
}

static bool put(const struct document_store *store, const char *key,
                struct signed_document *document, const char *if_etag, struct error *err) {
    json_t *body = store->encrypts ? encrypted(store, key, document->content, err)
                                   : json_incref(document->content);
    if (!body)
        return false;
    json_auto_t *envelope = json_pack("{si sI sO so}", "formatVersion",
                                      store->encrypts ? ENCRYPTED_FORMAT : CLEAR_FORMAT, "revision",
                                      (json_int_t)document->revision, "writes", document->writes,
                                      store->encrypts ? "encrypted" : "content", body);
    json_object_set_new(envelope, "mac", json_string(mac_of(store, key, envelope).hex));
    AUTO_FREE char *text = json_compact(envelope);
    if (strlen(text) > SIGNED_DOCUMENT_LIMIT)
        return error_set(err, ERR_TOO_LARGE,
                         "%s would pass its limit of %zu MiB; remove something from it", key,
                         SIGNED_DOCUMENT_LIMIT / MIB);
    return bucket_put(store->bucket, key, span_of(text), if_etag, &document->object, err);
}

static struct signed_document successor(const struct signed_document *before,
                                        const json_t *content) {
    char name[17];
    crypto_random_hex(name, sizeof name - 1);
    struct signed_document next = {.content = content ? json_deep_copy(content) : json_object(),
                                   .writes = json_pack("[s]", name),
                                   .revision = before->revision + 1};
    for (size_t i = 0; i < KEPT_WRITES - 1; i++)
        json_array_append(next.writes, json_array_get(before->writes, i));
    return next;
}

bool signed_document_write(const struct document_store *store, const char *key,
                           const json_t *content, struct error *err) {
    AUTO_DOCUMENT struct signed_document document =
        successor(&(struct signed_document){0}, content);
    return put(store, key, &document, NULL, err);
}

static bool read_if_there(const struct document_store *store, const char *key,
                          struct signed_document *document, struct error *err) {
    if (signed_document_read(store, key, document, err))
        return true;
    if (err->kind == ERR_NOT_FOUND)
        signed_document_clear(document);
    return err->kind == ERR_NOT_FOUND;
}

/* A refusal is read back too, since it may be that of a repeated request whose first try landed. */
bool signed_document_change(const struct document_store *store, const char *key,
                            bool (*edit)(void *user, json_t *content, struct error *err),
                            void *user, struct signed_document *document, struct error *err) {
    if (!read_if_there(store, key, document, err))
        return false;
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        AUTO_DOCUMENT struct signed_document next = successor(document, document->content);
        if (!edit(user, next.content, err))
            return false;
        if (json_equal(next.content, document->content))
            return true;
        if (put(store, key, &next, document->content ? document->object.etag : BUCKET_IF_ABSENT,
                err)) {
            struct signed_document before = *document;
            *document = next;
            next = before;
            return true;
        }
        struct error later;
        if (err->kind != ERR_CONFLICT && err->kind != ERR_UNAVAILABLE)
            return false;
        usleep(randombytes_uniform(FIRST_PAUSE_US << (attempt < 4 ? attempt : 4)));
        if (!read_if_there(store, key, document, &later))
            return error_set(err, ERR_UNAVAILABLE, "%s", later.message);
        if (json_lists(document->writes, json_string_value(json_array_get(next.writes, 0))))
            return true;
        bool overtaken =
            document->revision >= next.revision && document->revision < next.revision + KEPT_WRITES;
        if (err->kind == ERR_UNAVAILABLE && !overtaken)
            return false;
    }
    return error_set(err, ERR_UNAVAILABLE, "other nodes keep changing %s in the bucket; try again",
                     key);
}
