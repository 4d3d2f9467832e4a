#include "orchestrator/s3/s3_signature.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/url.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define DAY_DIGITS 8

/* Without the scheme's own port, which a proxy before the store may drop. */
static json_t *host_of(struct url url) {
    struct url usual = {.scheme = url.scheme};
    return url_port(&url) == url_port(&usual)
               ? json_stringn(url.host.data, url.host.len)
               : json_sprintf("%.*s:%d", (int)url.host.len, url.host.data, url_port(&url));
}

static int by_name(const json_t *a, const json_t *b, void *user) {
    (void)user;
    return strcmp(json_text_at(a, "name"), json_text_at(b, "name"));
}

static json_t *sort_headers(json_t *headers) {
    json_auto_t *pairs = json_object();
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value)
        if (json_string_length(value))
            json_object_set_new(pairs, name, json_pack("{ss sO}", "name", name, "value", value));
    return json_sorted_values(pairs, json_object_size(pairs), by_name, NULL);
}

static char *join_names(const json_t *sorted) {
    char *names = memory_text("");
    size_t index;
    json_t *header;
    json_array_foreach (sorted, index, header) {
        AUTO_FREE char *before = names;
        names = memory_format("%s%s%s", before, index ? ";" : "", json_text_at(header, "name"));
    }
    return names;
}

static void hash_line(struct sha256_ctx *state, struct span line) {
    if (line.len)
        crypto_digest_add(state, line);
    crypto_digest_add(state, SPAN("\n"));
}

static struct digest hash_request(const char *method, struct url url, const json_t *sorted,
                                  const char *names, const char *content_hash) {
    struct sha256_ctx state;
    sha256_init(&state);
    hash_line(&state, span_of(method));
    hash_line(&state, url.path);
    hash_line(&state, url.query);
    size_t index;
    json_t *header;
    json_array_foreach (sorted, index, header) {
        AUTO_FREE char *line =
            memory_format("%s:%s", json_text_at(header, "name"), json_text_at(header, "value"));
        hash_line(&state, span_of(line));
    }
    hash_line(&state, SPAN(""));
    hash_line(&state, span_of(names));
    crypto_digest_add(&state, span_of(content_hash));
    return crypto_digest_finish(&state);
}

static void hmac(struct span key, struct span text, unsigned char *out) {
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.data, key.len);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)text.data, text.len);
    crypto_auth_hmacsha256_final(&state, out);
}

/* Each part of the scope is signed with the result of the one before, and the text comes last. */
static struct digest sign(const char *secret, const char *scope, const char *text) {
    AUTO_FREE char *first = memory_format("AWS4%s", secret);
    unsigned char mac[crypto_auth_hmacsha256_BYTES];
    struct span key = span_of(first);
    for (struct span rest = span_of(scope); rest.data; key = (struct span){(char *)mac, sizeof mac})
        hmac(key, span_cut(&rest, '/'), mac);
    hmac(key, span_of(text), mac);
    explicit_bzero(first, strlen(first));
    struct digest signature;
    sodium_bin2hex(signature.hex, sizeof signature.hex, mac, sizeof mac);
    return signature;
}

json_t *s3_signature_headers(const struct s3_place *place, const char *method, const char *url,
                             const json_t *headers, time_t now) {
    char date[32];
    strftime(date, sizeof date, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    struct url parts = url_split(span_of(url));
    json_auto_t *all = json_deep_copy(headers);
    json_object_update_new(all, json_pack("{so ss ss}", "host", host_of(parts), "x-amz-date", date,
                                          "x-amz-security-token", place->token));
    json_auto_t *sorted = sort_headers(all);
    AUTO_FREE char *names = join_names(sorted);
    AUTO_FREE char *scope =
        memory_format("%.*s/%s/s3/aws4_request", DAY_DIGITS, date, place->region);
    struct digest request =
        hash_request(method, parts, sorted, names, json_text_or(all, "x-amz-content-sha256", ""));
    AUTO_FREE char *text = memory_format(ALGORITHM "\n%s\n%s\n%s", date, scope, request.hex);
    json_t *lines = json_pack(
        "[o]", json_sprintf("authorization: " ALGORITHM
                            " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                            place->key_id, scope, names, sign(place->secret, scope, text).hex));
    size_t index;
    json_t *header;
    json_array_foreach (sorted, index, header)
        json_array_append_new(lines, json_sprintf("%s: %s", json_text_at(header, "name"),
                                                  json_text_at(header, "value")));
    return lines;
}
