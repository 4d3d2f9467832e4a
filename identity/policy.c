#include "identity/policy.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/host.h"

#define MAX_ENTRIES 10000
#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

static bool check_range(json_t *value, struct error *err) {
    struct host_pattern pattern;
    if (!host_pattern_parse(json_span(value), &pattern, err))
        return false;
    if (pattern.kind != HOST_RANGE)
        return error_set(err, ERR_INVALID,
                         "must be an address or a range, as in \"10.1.0.0/16\"; names go in "
                         "egress.allow");
    return host_pattern_check(value, err);
}

static bool check_address(json_t *value, struct error *err) {
    struct host host;
    if (!host_parse(span_trim(json_span(value)), &host, err) || !host.is_address)
        return error_set(err, ERR_INVALID,
                         "must be an IP address without a port, as in \"10.1.2.3\"");
    return json_string_set(value, host.name) == 0;
}

static bool check_mapped_names(json_t *hosts, struct error *err) {
    json_auto_t *canonical = json_object();
    const char *name;
    json_t *address;
    json_object_foreach (hosts, name, address) {
        struct host_pattern pattern;
        if (!host_pattern_parse(span_of(name), &pattern, err))
            return false;
        struct host_text text = host_pattern_format(&pattern);
        if (pattern.port || pattern.kind == HOST_RANGE || pattern.kind == HOST_ANY)
            return error_set(err, ERR_INVALID, "\"%s\": map a name, without scheme or port",
                             text.text);
        if (json_object_get(canonical, text.text))
            return error_set(err, ERR_INVALID, "\"%s\" is mapped twice; keep one", text.text);
        json_object_set(canonical, text.text, address);
    }
    return json_object_clear(hosts) == 0 && json_object_update(hosts, canonical) == 0;
}

/* Keeps only the certificates, in one spelling: a pasted file may also hold its private key. */
static bool check_certificates(json_t *value, struct error *err) {
    AUTO_BYTES struct bytes kept = {.limit = 2 * json_string_length(value) + 128};
    for (const char *at = json_string_value(value); (at = strstr(at, PEM_BEGIN));) {
        at += strlen(PEM_BEGIN);
        const char *end = strstr(at, PEM_END);
        AUTO_BYTES struct bytes der = {.limit = kept.limit};
        if (!end || !crypto_unbase64((struct span){at, (size_t)(end - at)}, &der, err) ||
            der.len < 4 || der.data[0] != 0x30)
            return error_set(err, ERR_INVALID, "the certificate is damaged; paste it again, whole");
        AUTO_FREE char *text = crypto_base64(der.data, der.len);
        if (!bytes_format(&kept, err, PEM_BEGIN "\n"))
            return false;
        for (size_t i = 0, len = strlen(text); i < len; i += 64)
            bytes_format(&kept, err, "%.64s\n", text + i);
        bytes_format(&kept, err, PEM_END "\n");
    }
    if (!kept.len)
        return error_set(err, ERR_INVALID,
                         "must be the text of a PEM certificate, from \"" PEM_BEGIN "\" on, not "
                         "the name of a file");
    return json_string_set(value, kept.data) == 0;
}

#define UNBUILT(name) \
    { .key = (name), .type = SHAPE_UNBUILT }
#define SECTION(name, table) \
    { .key = (name), .type = SHAPE_OBJECT, .fields = (table) }
#define NUMBER(name, low, high) \
    { .key = (name), .type = SHAPE_INTEGER, .min = (low), .max = (high) }
#define FLAG(name) \
    { .key = (name), .type = SHAPE_BOOLEAN }
#define LIST(name, of) \
    { .key = (name), .type = SHAPE_LIST, .item = &(of), .max = MAX_ENTRIES }
#define CHOICE(name, list) \
    { .key = (name), .type = SHAPE_TEXT, .choices = (list) }

static const struct shape host_entry = {.type = SHAPE_TEXT, .check = host_pattern_check};
static const struct shape range_entry = {.type = SHAPE_TEXT, .check = check_range};
static const struct shape address_entry = {.type = SHAPE_TEXT, .check = check_address};
static const struct shape certificate_entry = {
    .type = SHAPE_TEXT, .max = 65536, .check = check_certificates};

static const char *const engines[] = {"shell", "full", NULL};
static const char *const command_modes[] = {"summary", NULL};

const struct shape policy_viewport_fields[] = {
    {.key = "width", .type = SHAPE_INTEGER, .required = true, .min = 100, .max = 3840},
    {.key = "height", .type = SHAPE_INTEGER, .required = true, .min = 100, .max = 3840},
    {0},
};

static const struct shape browser_fields[] = {
    CHOICE("engine", engines),
    SECTION("viewport", policy_viewport_fields),
    {.key = "caCertificates", .type = SHAPE_LIST, .item = &certificate_entry, .max = 16},
    UNBUILT("locale"),
    UNBUILT("timezone"),
    UNBUILT("userAgent"),
    {0},
};

static const struct shape egress_fields[] = {
    LIST("allow", host_entry),
    LIST("deny", host_entry),
    {.key = "hosts",
     .type = SHAPE_MAP,
     .item = &address_entry,
     .max = MAX_ENTRIES,
     .check = check_mapped_names},
    LIST("allowPrivate", range_entry),
    UNBUILT("proxies"),
    {0},
};

static const struct shape recording_fields[] = {
    FLAG("video"),
    CHOICE("commands", command_modes),
    UNBUILT("retentionDays"),
    {0},
};

static const struct shape limits_fields[] = {
    NUMBER("timeoutSeconds", 1, POLICY_MAX_SECONDS),
    NUMBER("idleSeconds", 1, POLICY_MAX_SECONDS),
    NUMBER("sessions", 1, 10000),
    UNBUILT("memoryMb"),
    {0},
};

static const struct shape policy_fields[] = {
    {.key = "name", .type = SHAPE_TEXT, .required = true, .check = shape_check_name},
    SECTION("browser", browser_fields),
    SECTION("egress", egress_fields),
    SECTION("recording", recording_fields),
    SECTION("limits", limits_fields),
    UNBUILT("profile"),
    UNBUILT("cookies"),
    UNBUILT("downloads"),
    UNBUILT("uploads"),
    UNBUILT("secrets"),
    UNBUILT("interception"),
    UNBUILT("requests"),
    {0},
};

bool policy_check(json_t *policy, struct error *err) {
    static const struct shape whole = SECTION(NULL, policy_fields);
    return shape_check(&whole, policy, err);
}

json_t *policy_default(void) {
    return json_pack("{ss s{s[s]}}", "name", "default", "egress", "allow", "*");
}

json_t *policy_launch_settings(const json_t *policy, const json_t *viewport) {
    if (!viewport)
        viewport = json_at(policy, "browser.viewport");
    return json_pack("{ss sI sI sO* sb}", "engine", json_text_or(policy, "browser.engine", "shell"),
                     "width", (json_int_t)json_int_or(viewport, "width", 1280), "height",
                     (json_int_t)json_int_or(viewport, "height", 720), "caCertificates",
                     json_at(policy, "browser.caCertificates"), "video",
                     json_bool_or(policy, "recording.video", true));
}
