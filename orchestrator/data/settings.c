#include "orchestrator/data/settings.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/schema_struct.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"
#include "orchestrator/data/oidc_settings.h"
#include "orchestrator/data/url_path.h"
#include "orchestrator/data/webhook_format.h"
#include "orchestrator/sandbox/user.h"

#include <pwd.h>

#define DEFAULT_NODE "local"

static bool check_listen(json_t *value, struct error *err) {
    struct span text = span_trim(json_span(value));
    struct url url = url_split(text);
    int64_t port = 0;
    if (text_to_number(text, 0, 65535, &port))
        url = (struct url){.port = text};
    struct host host;
    if (!url.host.len || span_equals_nocase(url.host, "localhost"))
        url.host = SPAN("127.0.0.1");
    if (!host_parse(url.host, &host, err) || !host.is_address || url.path.len > 1 ||
        !text_to_number(url.port, 0, 65535, &port))
        return error_set(err, ERR_INVALID,
                         "must be an IP address and a port, as in " SETTINGS_DEFAULT_LISTEN
                         " or [::1]:9444");
    AUTO_FREE char *canonical = memory_format("%s:%d", host_format(&host, 0).text, (int)port);
    return json_string_set(value, canonical) == 0;
}

static bool check_node(json_t *value, struct error *err) {
    const char *name = json_string_value(value);
    return (*name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789")]) ||
           error_set(err, ERR_INVALID, "must be made of lower-case letters and digits");
}

static bool check_url(json_t *value, struct error *err) {
    struct url url = url_split(json_span(value));
    return (url.host.len &&
            (span_equals_nocase(url.scheme, "http") || span_equals_nocase(url.scheme, "https"))) ||
           error_set(err, ERR_INVALID, "must be an http:// or https:// URL");
}

static bool check_public_url(json_t *value, struct error *err) {
    struct span text = span_trim(json_span(value));
    struct url url = url_split(text);
    if (url.userinfo.data || url.query.data || url.fragment.data)
        return error_set(err, ERR_INVALID, "may have a path, but no user, ? or #");
    while (text.len && text.data[text.len - 1] == '/')
        text.len--;
    AUTO_FREE char *bare = memory_format("%.*s", (int)text.len, text.data);
    if (json_string_set(value, bare) != 0 || !check_url(value, err))
        return false;
    url = url_split(span_of(bare));
    struct host host;
    if (!url_port(&url) || !url_path_is_prefix(url.path))
        return error_set(err, ERR_INVALID,
                         "may have a port from 1 to 65535, and a path of up to 200 letters, digits "
                         "and - . _ ~ /");
    return host_parse(url.host, &host, err);
}

/* Messages name the path, so a key that was pasted in its place would reach the log. */
static bool check_pem_path(json_t *value, struct error *err) {
    return !span_contains(json_span(value), "-----BEGIN") ||
           error_set(err, ERR_INVALID, "must be the path of a PEM file, not the file's content");
}

static bool check_webhooks(json_t *list, struct error *err) {
    for (size_t i = 0; i < json_array_size(list); i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (json_equal(json_at(json_array_get(list, i), "url"),
                           json_at(json_array_get(list, earlier), "url")))
                return error_set(err, ERR_INVALID,
                                 "two entries have the same url; list their events in one");
    return true;
}

static const struct schema event_entry = {.type = SCHEMA_TEXT, .choices = webhook_events};
static const struct schema webhook_fields[] = {
    {.key = "url", .type = SCHEMA_TEXT, .required = true, .max = 2000, .check = check_url},
    {.key = "secret", .type = SCHEMA_TEXT, .required = true, .check = webhook_check_secret},
    {.key = "events", .type = SCHEMA_LIST, .item = &event_entry, .max = 100},
    {0},
};
static const struct schema webhook_entry = {.type = SCHEMA_OBJECT, .fields = webhook_fields};
static const struct schema host_entry = {.type = SCHEMA_TEXT, .check = host_pattern_check};

#define INTO(member) .into = SCHEMA_MEMBER(struct settings, member)

static const struct schema chromium_fields[] = {
    {"shell", SCHEMA_TEXT, INTO(sandbox.chromium_shell)},
    {"full", SCHEMA_TEXT, INTO(sandbox.chromium_full)},
    {0},
};

static const struct schema vm_fields[] = {
    {"kernel", SCHEMA_TEXT, .max = 2000, INTO(sandbox.vm_kernel)},
    {"emulate", SCHEMA_BOOLEAN, INTO(sandbox.vm_emulate)},
    {0},
};

static const struct schema tls_fields[] = {
    {"certificate", SCHEMA_TEXT, .max = 2000, .check = check_pem_path, INTO(tls_certificate)},
    {"key", SCHEMA_TEXT, .max = 2000, .check = check_pem_path, INTO(tls_key)},
    {0},
};

static bool check_bucket(json_t *value, struct error *err) {
    struct span text = span_trim(json_span(value));
    while (text.len && text.data[text.len - 1] == '/')
        text.len--;
    AUTO_FREE char *bare = memory_format("%.*s", (int)text.len, text.data);
    struct url url = url_split(span_of(bare));
    if (!span_equals_nocase(url.scheme, "s3") || !url.host.len || url.userinfo.data ||
        url.port.data || url.query.data || url.fragment.data || !url_path_is_prefix(url.path))
        return error_set(
            err, ERR_INVALID,
            "write s3://BUCKET or s3://BUCKET/PREFIX, the prefix of letters, digits and - . _ ~ /");
    bare[0] = 's';
    return json_string_set(value, bare) == 0;
}

static const struct schema fleet_fields[] = {
    {"bucket", SCHEMA_TEXT, .max = 300, .check = check_bucket, INTO(fleet.bucket)},
    {"endpoint", SCHEMA_TEXT, .max = 2000, .check = check_public_url, INTO(fleet.endpoint)},
    {"secrets", SCHEMA_TEXT, INTO(fleet.secrets)},
    {"address", SCHEMA_TEXT, .check = check_listen, INTO(fleet.address)},
    {"lostSeconds", SCHEMA_INTEGER, .min = 4, .max = 3600, .fallback = 30,
     INTO(fleet.lost_seconds)},
    {"uploadSeconds", SCHEMA_INTEGER, .min = 1, .max = 604800, .fallback = 60,
     INTO(fleet.upload_seconds)},
    {"cacheMb", SCHEMA_INTEGER, .max = INT32_MAX, .fallback = 10240, INTO(fleet.cache_mb)},
    {0},
};

static bool check_frame_origin(json_t *value, struct error *err) {
    struct span text = span_trim(json_span(value));
    text.len -= text.len && text.data[text.len - 1] == '/';
    AUTO_FREE char *origin = memory_format("%.*s", (int)text.len, text.data);
    struct url url = url_split(span_of(origin));
    text_lower(origin);
    bool is_plain = !origin[strspn(origin, "abcdefghijklmnopqrstuvwxyz0123456789-.:/*")];
    if (!is_plain || url.path.len || span_equals(url.host, "*"))
        return error_set(err, ERR_INVALID,
                         "must be an origin without a path, as in https://app.example.com or "
                         "https://*.example.com");
    return json_string_set(value, origin) == 0 && check_url(value, err);
}

static const struct schema frame_origin_entry = {
    .type = SCHEMA_TEXT, .max = 300, .check = check_frame_origin};

static const struct schema settings_fields[] = {
    {"listen", SCHEMA_TEXT, .check = check_listen, .fallback_text = SETTINGS_DEFAULT_LISTEN,
     INTO(listen)},
    {"tls", SCHEMA_OBJECT, .fields = tls_fields},
    {"data", SCHEMA_TEXT, INTO(data)},
    {"pool", SCHEMA_INTEGER, .max = 1000, .fallback = 2, INTO(pool)},
    {"maxSessions", SCHEMA_INTEGER, .min = 1, .max = 10000, .fallback = 32, INTO(max_sessions)},
    {"queueLength", SCHEMA_INTEGER, .max = 2000, .fallback = 128, INTO(queue_length)},
    {"queueSeconds", SCHEMA_INTEGER, .min = 1, .max = 3600, .fallback = 10, INTO(queue_seconds)},
    {"drainSeconds", SCHEMA_INTEGER, .max = 604800, .fallback = 20, INTO(drain_seconds)},
    {"reserveMb", SCHEMA_INTEGER, .min = 8, .max = 65536, .fallback = 64, INTO(reserve_mb)},
    {"allow", SCHEMA_LIST, .item = &host_entry, .max = 1000, INTO(allow)},
    {"node", SCHEMA_TEXT, .max = 24, .check = check_node, .fallback_text = DEFAULT_NODE,
     INTO(node)},
    {"fleet", SCHEMA_OBJECT, .fields = fleet_fields},
    {"chromium", SCHEMA_OBJECT, .fields = chromium_fields},
    {"vm", SCHEMA_OBJECT, .fields = vm_fields},
    {"timestampUrl", SCHEMA_TEXT, .max = 2000, .check = check_url, INTO(timestamp_url)},
    {"publicUrl", SCHEMA_TEXT, .max = 2000, .check = check_public_url, INTO(public_url)},
    {"webhooks", SCHEMA_LIST, .item = &webhook_entry, .max = 16, .check = check_webhooks,
     INTO(webhooks)},
    {"frameOrigins", SCHEMA_LIST, .item = &frame_origin_entry, .max = 32, INTO(frame_origins)},
    {"oidc", SCHEMA_ANY, .check = oidc_settings_check, INTO(oidc)},
    {"mergeMemory", SCHEMA_BOOLEAN, INTO(sandbox.merge_memory)},
    {"cgroup", SCHEMA_TEXT, .max = 2000, INTO(cgroup)},
    {"sandboxUid", SCHEMA_INTEGER, .min = 1, .max = INT32_MAX, INTO(sandbox.uid)},
    {0},
};
static const struct schema settings_schema = {.type = SCHEMA_OBJECT, .fields = settings_fields};

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *settings_data_folder(void) {
    if (variable("VITRINE_DATA"))
        return memory_text(variable("VITRINE_DATA"));
    if (variable("XDG_DATA_HOME"))
        return memory_format("%s/vitrine", variable("XDG_DATA_HOME"));
    const struct passwd *user = variable("HOME") ? NULL : getpwuid(geteuid());
    const char *home = user ? user->pw_dir : variable("HOME");
    return home ? memory_format("%s/.local/share/vitrine", home) : NULL;
}

static bool add_file(json_t *settings, const char *path, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = MIB};
    if (!file_read_path(path, &text, err))
        return false;
    json_auto_t *file = json_read_document(bytes_span(&text), err);
    if (!file || !schema_check(&settings_schema, file, err))
        return error_prefix(err, "%s", path);
    return json_object_update(settings, file) == 0;
}

static bool check_fleet(const json_t *document, struct error *err) {
    const json_t *fleet = json_object_get(document, "fleet");
    if (!fleet)
        return true;
    if (!json_at(fleet, "bucket") || !json_at(fleet, "secrets"))
        return error_set(err, ERR_INVALID,
                         "a fleet needs both fleet.bucket (VITRINE_BUCKET) and fleet.secrets "
                         "(VITRINE_SECRETS); see docs/fleet.md");
    return !text_equals(json_text_or(document, "node", DEFAULT_NODE), DEFAULT_NODE) ||
           error_set(err, ERR_INVALID,
                     "each node of a fleet needs a name of its own; set node, or VITRINE_NODE");
}

static bool check_tls(const json_t *document, struct error *err) {
    return !json_at(document, "tls.certificate") == !json_at(document, "tls.key") ||
           error_set(err, ERR_INVALID,
                     "TLS needs both tls.certificate (--tls-certificate) and tls.key (--tls-key); "
                     "they may name the same file");
}

static void add_environment(json_t *document) {
    static const char *const variables[][2] = {{"VITRINE_DATA", "data"},
                                               {"VITRINE_NODE", "node"},
                                               {"VITRINE_BUCKET", "fleet.bucket"},
                                               {"VITRINE_SECRETS", "fleet.secrets"},
                                               {"VITRINE_ADDRESS", "fleet.address"},
                                               {"VITRINE_CHROMIUM_SHELL", "chromium.shell"},
                                               {"VITRINE_CHROMIUM_FULL", "chromium.full"}};
    for (size_t i = 0; i < COUNT(variables); i++)
        if (variable(variables[i][0]))
            json_put(document, variables[i][1], json_string(variable(variables[i][0])));
}

/* --allow adds to the file's list. Every other flag replaces its setting. */
static bool add_flags(json_t *document, const json_t *flags, struct error *err) {
    json_auto_t *given = flags ? json_deep_copy(flags) : json_object();
    if (!schema_check(&settings_schema, given, err))
        return false;
    json_array_extend(json_object_get(document, "allow"), json_object_get(given, "allow"));
    json_object_del(given, "allow");
    return json_object_update_recursive(document, given) == 0;
}

struct settings *settings_load(const char *config_path, const json_t *flags, struct error *err) {
    AUTO_FREE char *data = settings_data_folder();
    json_auto_t *document = json_pack("{ss* s[]}", "data", data, "allow");
    if (config_path && !add_file(document, config_path, err))
        return NULL;
    add_environment(document);
    if (!schema_check(&settings_schema, document, err) || !check_fleet(document, err))
        return NULL;
    if (!add_flags(document, flags, err) || !check_tls(document, err))
        return NULL;
    const char *folder = json_text_at(document, "data");
    if (!folder) {
        error_set(err, ERR_INVALID, "there is no home folder to keep data in; pass --data DIR");
        return NULL;
    }
    if (!json_at(document, "sandboxUid"))
        json_put(document, "sandboxUid", json_integer(geteuid() ?: user_for_folder(folder)));
    return settings_from_document(document);
}

struct settings *settings_from_document(json_t *document) {
    struct settings *settings = memory_new(sizeof *settings);
    settings->document = json_incref(document);
    schema_fill(&settings_schema, document, settings);
    return settings;
}

void settings_free(struct settings **settings) {
    if (*settings)
        json_decref((*settings)->document);
    free(*settings);
}
