#include "orchestrator/s3/s3_place.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

#define KEY_LIMIT 1024
#define HOST_LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"

static bool is_printable(struct span text) {
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ' || text.data[i] > '~')
            return false;
    return true;
}

/* Leaves `out` alone if it is filled already. Trims, as a secret often comes with a newline. */
static bool read_variable(const char *name, char *out, size_t size, struct error *err) {
    struct span value = span_trim(span_of(getenv(name)));
    return *out || (is_printable(value) && span_copy(value, out, size)) ||
           error_set(err, ERR_INVALID, "%s must be one line of at most %zu ASCII characters", name,
                     size - 1);
}

#define READ(name, array) read_variable(name, array, sizeof(array), err)

static bool read_account(struct s3_place *place, struct error *err) {
    if (!READ("AWS_ACCESS_KEY_ID", place->key_id) ||
        !READ("AWS_SECRET_ACCESS_KEY", place->secret) || !READ("AWS_SESSION_TOKEN", place->token) ||
        !READ("AWS_REGION", place->region) || !READ("AWS_DEFAULT_REGION", place->region))
        return false;
    TEXT_SET(place->authorities, getenv("AWS_CA_BUNDLE"));
    if (!*place->region)
        TEXT_SET(place->region, "us-east-1");
    if (!text_is_name(place->region) || strchr(place->region, '.'))
        return error_set(err, ERR_INVALID, "AWS_REGION must be a name such as eu-west-1");
    return (*place->key_id && *place->secret) ||
           error_set(err, ERR_INVALID,
                     "a fleet needs credentials for its bucket; set AWS_ACCESS_KEY_ID and "
                     "AWS_SECRET_ACCESS_KEY (profiles and instance roles are not read)");
}

/* Amazon's certificates do not cover a name with dots, so that goes into the path. */
static void place_at_amazon(struct s3_place *place, const char *name) {
    const char *country = text_starts(place->region, "cn-") ? ".cn" : "";
    if (name[strspn(name, HOST_LABEL)])
        snprintf(place->root, sizeof place->root, "https://s3.%s.amazonaws.com%s/%s", place->region,
                 country, name);
    else
        snprintf(place->root, sizeof place->root, "https://%s.s3.%s.amazonaws.com%s", name,
                 place->region, country);
}

static bool place_at_endpoint(struct s3_place *place, struct span endpoint, const char *name,
                              struct error *err) {
    struct url url = url_split(endpoint);
    if ((!span_equals_nocase(url.scheme, "http") && !span_equals_nocase(url.scheme, "https")) ||
        !url.host.len || !url_port(&url) || url.userinfo.data || url.query.data ||
        url.fragment.data || span_contains(endpoint, " "))
        return error_set(err, ERR_INVALID,
                         "AWS_ENDPOINT_URL_S3 and AWS_ENDPOINT_URL must be like "
                         "https://HOST[:PORT], with no user, ? or #");
    while (endpoint.data[endpoint.len - 1] == '/')
        endpoint.len--;
    snprintf(place->root, sizeof place->root, "%.*s/%s", (int)endpoint.len, endpoint.data, name);
    return true;
}

/* Some stores, and proxies before them, resolve such parts, which could lead out of the prefix. */
static bool is_plain_path(struct span path) {
    for (struct span rest = path; rest.data;) {
        struct span part = span_cut(&rest, '/');
        if ((!part.len && rest.data) || span_equals(part, ".") || span_equals(part, ".."))
            return false;
    }
    return path.len && is_printable(path);
}

bool s3_place_read(struct s3_place *place, const char *bucket, const char *chosen_endpoint,
                   struct error *err) {
    *place = (struct s3_place){0};
    struct url url = url_split(span_of(bucket));
    char name[TEXT_NAME_SIZE], endpoint[2048];
    if (!span_copy(url.host, name, sizeof name) || !text_is_name(name))
        return error_set(err, ERR_INVALID, "fleet.bucket: a bucket's name has " TEXT_NAME_RULE);
    if (url.path.len > 1) {
        struct span prefix = span_from(url.path, 1);
        if (!is_plain_path(prefix) || prefix.len + 2 > sizeof place->prefix)
            return error_set(err, ERR_INVALID,
                             "fleet.bucket: no part of the prefix may be empty, . or ..");
        snprintf(place->prefix, sizeof place->prefix, "%.*s/", (int)prefix.len, prefix.data);
    }
    TEXT_SET(endpoint, chosen_endpoint);
    if (!read_account(place, err) || !READ("AWS_ENDPOINT_URL_S3", endpoint) ||
        !READ("AWS_ENDPOINT_URL", endpoint))
        return false;
    if (*endpoint)
        return place_at_endpoint(place, span_of(endpoint), name, err);
    place_at_amazon(place, name);
    return true;
}

static bool add_key(const struct s3_place *place, const char *key, struct bytes *out,
                    struct error *err) {
    AUTO_FREE char *whole = memory_format("%s%s", place->prefix, key);
    if (!is_plain_path(span_of(key)) || strlen(whole) > KEY_LIMIT)
        return error_set(err, ERR_INVALID,
                         "a key in the bucket has up to %d ASCII characters, and no part that is "
                         "empty, . or ..",
                         KEY_LIMIT);
    for (struct span rest = span_of(whole); rest.data;)
        if (!bytes_add(out, SPAN("/"), err) || !url_encode(span_cut(&rest, '/'), out, err))
            return false;
    return true;
}

bool s3_place_url(const struct s3_place *place, const char *key,
                  const struct s3_parameter query[S3_PARAMETERS], struct bytes *out,
                  struct error *err) {
    bool has_path = url_split(span_of(place->root)).path.len;
    if (!bytes_format(out, err, "%s%s", place->root, key || has_path ? "" : "/") ||
        (key && !add_key(place, key, out, err)))
        return false;
    char lead = '?';
    for (size_t i = 0; i < S3_PARAMETERS; i++) {
        if (!query[i].value)
            continue;
        if (!bytes_format(out, err, "%c%s=", lead, query[i].name) ||
            !url_encode(span_of(query[i].value), out, err))
            return false;
        lead = '&';
    }
    return true;
}
