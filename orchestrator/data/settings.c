#include "orchestrator/data/settings.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/schema.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"
#include "orchestrator/sandbox/user.h"
#include "orchestrator/server/api/address.h"
#include "orchestrator/server/events/webhook_format.h"

#include <pwd.h>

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
    if (!url_port(&url) || !address_is_prefix(url.path))
        return error_set(err, ERR_INVALID,
                         "may have a port from 1 to 65535, and a path of up to 200 letters, digits "
                         "and - . _ ~ /");
    return host_parse(url.host, &host, err);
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

static const struct schema chromium_fields[] = {
    {.key = "shell", .type = SCHEMA_TEXT},
    {.key = "full", .type = SCHEMA_TEXT},
    {0},
};

static bool check_bucket(json_t *value, struct error *err) {
    struct span text = span_trim(json_span(value));
    while (text.len && text.data[text.len - 1] == '/')
        text.len--;
    AUTO_FREE char *bare = memory_format("%.*s", (int)text.len, text.data);
    struct url url = url_split(span_of(bare));
    if (!span_equals_nocase(url.scheme, "s3") || !url.host.len || url.userinfo.data ||
        url.port.data || url.query.data || url.fragment.data || !address_is_prefix(url.path))
        return error_set(
            err, ERR_INVALID,
            "write s3://BUCKET or s3://BUCKET/PREFIX, the prefix of letters, digits and - . _ ~ /");
    bare[0] = 's';
    return json_string_set(value, bare) == 0;
}

static const struct schema fleet_fields[] = {
    {.key = "bucket", .type = SCHEMA_TEXT, .max = 300, .check = check_bucket},
    {.key = "endpoint", .type = SCHEMA_TEXT, .max = 2000, .check = check_public_url},
    {.key = "secrets", .type = SCHEMA_TEXT},
    {.key = "address", .type = SCHEMA_TEXT, .check = check_listen},
    {.key = "lostSeconds", .type = SCHEMA_INTEGER, .min = 4, .max = 3600},
    {.key = "uploadSeconds", .type = SCHEMA_INTEGER, .min = 1, .max = 604800},
    {.key = "cacheMb", .type = SCHEMA_INTEGER, .max = INT32_MAX},
    {0},
};

static const struct schema settings_fields[] = {
    {.key = "listen", .type = SCHEMA_TEXT, .check = check_listen},
    {.key = "data", .type = SCHEMA_TEXT},
    {.key = "pool", .type = SCHEMA_INTEGER, .max = 1000},
    {.key = "maxSessions", .type = SCHEMA_INTEGER, .min = 1, .max = 10000},
    {.key = "queueLength", .type = SCHEMA_INTEGER, .max = 2000},
    {.key = "queueSeconds", .type = SCHEMA_INTEGER, .min = 1, .max = 3600},
    {.key = "drainSeconds", .type = SCHEMA_INTEGER, .max = 604800},
    {.key = "reserveMb", .type = SCHEMA_INTEGER, .min = 8, .max = 65536},
    {.key = "allow", .type = SCHEMA_LIST, .item = &host_entry, .max = 1000},
    {.key = "node", .type = SCHEMA_TEXT, .max = 24, .check = check_node},
    {.key = "fleet", .type = SCHEMA_OBJECT, .fields = fleet_fields},
    {.key = "chromium", .type = SCHEMA_OBJECT, .fields = chromium_fields},
    {.key = "timestampUrl", .type = SCHEMA_TEXT, .max = 2000, .check = check_url},
    {.key = "publicUrl", .type = SCHEMA_TEXT, .max = 2000, .check = check_public_url},
    {.key = "webhooks",
     .type = SCHEMA_LIST,
     .item = &webhook_entry,
     .max = 16,
     .check = check_webhooks},
    {.key = "mergeMemory", .type = SCHEMA_BOOLEAN},
    {.key = "cgroup", .type = SCHEMA_TEXT, .max = 2000},
    {.key = "sandboxUid", .type = SCHEMA_INTEGER, .min = 1, .max = INT32_MAX},
    {0},
};

static const struct schema settings_shape = {.type = SCHEMA_OBJECT, .fields = settings_fields};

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
    if (!file || !schema_check(&settings_shape, file, err))
        return error_prefix(err, "%s", path);
    return json_object_update(settings, file) == 0;
}

static bool complete_fleet(json_t *settings, struct error *err) {
    json_t *fleet = json_object_get(settings, "fleet");
    if (!fleet)
        return true;
    json_object_update_missing_new(
        fleet, json_pack("{si si si}", "lostSeconds", 30, "uploadSeconds", 60, "cacheMb", 10240));
    if (!json_at(fleet, "bucket") || !json_at(fleet, "secrets"))
        return error_set(err, ERR_INVALID,
                         "a fleet needs both fleet.bucket (VITRINE_BUCKET) and fleet.secrets "
                         "(VITRINE_SECRETS); see docs/fleet.md");
    return !text_equals(json_text_at(settings, "node"), "local") ||
           error_set(err, ERR_INVALID,
                     "each node of a fleet needs a name of its own; set node, or VITRINE_NODE");
}

json_t *settings_load(const char *config_path, const json_t *flags, struct error *err) {
    static const char *const variables[][2] = {{"VITRINE_DATA", "data"},
                                               {"VITRINE_NODE", "node"},
                                               {"VITRINE_BUCKET", "fleet.bucket"},
                                               {"VITRINE_SECRETS", "fleet.secrets"},
                                               {"VITRINE_ADDRESS", "fleet.address"},
                                               {"VITRINE_CHROMIUM_SHELL", "chromium.shell"},
                                               {"VITRINE_CHROMIUM_FULL", "chromium.full"}};
    AUTO_FREE char *data = settings_data_folder();
    json_auto_t *settings =
        json_pack("{ss ss* si si s[] ss}", "listen", SETTINGS_DEFAULT_LISTEN, "data", data, "pool",
                  2, "maxSessions", 32, "allow", "node", "local");
    json_object_update_new(settings, json_pack("{si si si}", "queueLength", 128, "queueSeconds", 10,
                                               "drainSeconds", 20));
    json_put(settings, "reserveMb", json_integer(64));
    if (config_path && !add_file(settings, config_path, err))
        return NULL;
    for (size_t i = 0; i < COUNT(variables); i++)
        if (variable(variables[i][0]))
            json_put(settings, variables[i][1], json_string(variable(variables[i][0])));
    json_auto_t *given = flags ? json_deep_copy(flags) : json_object();
    if (!schema_check(&settings_shape, settings, err) || !complete_fleet(settings, err) ||
        !schema_check(&settings_shape, given, err))
        return NULL;
    json_array_extend(json_object_get(settings, "allow"), json_object_get(given, "allow"));
    json_object_del(given, "allow");
    json_object_update(settings, given);
    const char *folder = json_text_at(settings, "data");
    if (folder && !json_at(settings, "sandboxUid"))
        json_put(settings, "sandboxUid", json_integer(geteuid() ?: user_for_folder(folder)));
    if (folder)
        return json_incref(settings);
    error_set(err, ERR_INVALID, "there is no home folder to keep data in; pass --data DIR");
    return NULL;
}
