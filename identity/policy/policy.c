#include "identity/policy/policy.h"

#include "identity/net/proxy.h"
#include "identity/policy/file_rules.h"
#include "identity/policy/limits.h"
#include "identity/policy/policy_values.h"
#include "identity/requests/request_rules.h"
#include "identity/secrets/secrets.h"

#define MAX_ENTRIES 10000

#define CHECKED(name, limit, how) \
    { .key = (name), .type = SCHEMA_TEXT, .max = (limit), .check = (how) }
#define SECTION(name, table) \
    { .key = (name), .type = SCHEMA_OBJECT, .fields = (table) }
#define NUMBER(name, low, high) \
    { .key = (name), .type = SCHEMA_INTEGER, .min = (low), .max = (high) }
#define FLAG(name) \
    { .key = (name), .type = SCHEMA_BOOLEAN }
#define LIST(name, of) \
    { .key = (name), .type = SCHEMA_LIST, .item = &(of), .max = MAX_ENTRIES }
#define CHOICE(name, list) \
    { .key = (name), .type = SCHEMA_TEXT, .choices = (list) }

static const struct schema host_entry = {.type = SCHEMA_TEXT, .check = host_pattern_check};
static const struct schema range_entry = {.type = SCHEMA_TEXT, .check = policy_check_range};
static const struct schema address_entry = {.type = SCHEMA_TEXT, .check = policy_check_address};
static const struct schema certificate_entry = {
    .type = SCHEMA_TEXT, .max = 65536, .check = policy_check_certificates};

static const char *const engines[] = {"shell", "full", NULL};
static const char *const command_modes[] = {"summary", "full", NULL};

const struct schema policy_viewport_fields[] = {
    {.key = "width", .type = SCHEMA_INTEGER, .required = true, .min = 100, .max = 3840},
    {.key = "height", .type = SCHEMA_INTEGER, .required = true, .min = 100, .max = 3840},
    {0},
};

static const struct schema browser_fields[] = {
    CHOICE("engine", engines),
    SECTION("viewport", policy_viewport_fields),
    {.key = "caCertificates", .type = SCHEMA_LIST, .item = &certificate_entry, .max = 16},
    CHECKED("locale", 35, policy_check_locale),
    CHECKED("timezone", 64, policy_check_timezone),
    CHECKED("userAgent", 512, policy_check_header_text),
    FLAG("webgl"),
    {0},
};

static const struct schema proxy_fields[] = {
    {.key = "server", .type = SCHEMA_TEXT, .required = true, .check = policy_check_proxy_server},
    LIST("hosts", host_entry),
    CHECKED("username", PROXY_CREDENTIAL_SIZE - 1, NULL),
    CHECKED("usernameSecret", 0, schema_check_name),
    CHECKED("passwordSecret", 0, schema_check_name),
    {0},
};

static const struct schema proxy_entry = {
    .type = SCHEMA_OBJECT, .fields = proxy_fields, .check = policy_check_proxy};

static const struct schema egress_fields[] = {
    LIST("allow", host_entry),
    LIST("deny", host_entry),
    {.key = "hosts",
     .type = SCHEMA_MAP,
     .item = &address_entry,
     .max = MAX_ENTRIES,
     .check = policy_check_mapped_names},
    LIST("allowPrivate", range_entry),
    {.key = "proxies", .type = SCHEMA_LIST, .item = &proxy_entry, .max = 64},
    {0},
};

static const struct schema mask_entry = CHECKED(NULL, 200, NULL);

static const struct schema recording_fields[] = {
    FLAG("video"),
    CHOICE("commands", command_modes),
    LIST("maskFields", mask_entry),
    LIST("maskParameters", mask_entry),
    NUMBER("retentionDays", 1, 36500),
    {0},
};

static const struct schema limits_fields[] = {
    NUMBER("timeoutSeconds", 1, POLICY_MAX_SECONDS),
    NUMBER("idleSeconds", 1, POLICY_MAX_SECONDS),
    NUMBER("approvalSeconds", 1, POLICY_MAX_SECONDS),
    NUMBER("sessions", 1, 10000),
    NUMBER("memoryMb", 256, 1048576),
    NUMBER("scratchMb", 16, 4096),
    NUMBER("processes", 16, LIMITS_MAX_PROCESSES),
    NUMBER("cpuShare", 1, LIMITS_FULL_CPU_SHARE),
    NUMBER("tabs", 1, 1000),
    NUMBER("connections", 1, 4096),
    NUMBER("requestsPerMinute", 1, 10000000),
    NUMBER("logMb", 1, 1000),
    {0},
};

static const struct schema profile_fields[] = {FLAG("persist"), {0}};
static const struct schema cookies_fields[] = {LIST("keep", host_entry), FLAG("reveal"), {0}};
static const struct schema interception_fields[] = {FLAG("allow"), {0}};

static const struct schema type_entry = CHECKED(NULL, 0, file_rules_check_type);

#define FILE_FIELDS(max_bytes)                                                      \
    {                                                                               \
        FLAG("allow"), LIST("types", type_entry), NUMBER("maxBytes", 0, max_bytes), \
            NUMBER("maxFiles", 0, FILE_RULES_MAX_FILES), {                          \
            0                                                                       \
        }                                                                           \
    }

static const struct schema downloads_fields[] = FILE_FIELDS(FILE_RULES_MAX_DOWNLOAD);
static const struct schema uploads_fields[] = FILE_FIELDS(FILE_RULES_MAX_UPLOAD);

static const struct schema origin_entry = CHECKED(NULL, 2048, secrets_check_origin);
static const struct schema field_entry = CHECKED(NULL, 255, NULL);
static const struct schema header_entry = CHECKED(NULL, 255, policy_check_header_text);

static const struct schema secret_fields[] = {
    {.key = "origins", .type = SCHEMA_LIST, .required = true, .item = &origin_entry, .max = 100},
    LIST("fields", field_entry),
    LIST("parameters", field_entry),
    LIST("headers", header_entry),
    FLAG("fill"),
    FLAG("totp"),
    {0},
};

static const struct schema secret_entry = SECTION(NULL, secret_fields);
static const struct schema method_entry = CHECKED(NULL, 0, request_rules_check_method);

static const struct schema field_value = CHECKED(NULL, 255, NULL);

static const struct schema request_fields[] = {
    LIST("methods", method_entry),
    {.key = "url",
     .type = SCHEMA_TEXT,
     .required = true,
     .max = 2048,
     .check = request_rules_check_url},
    {.key = "fields", .type = SCHEMA_MAP, .item = &field_value, .max = 16},
    {.key = "action", .type = SCHEMA_TEXT, .required = true, .choices = request_action_names},
    {0},
};

static const struct schema request_entry = SECTION(NULL, request_fields);

static const struct schema policy_fields[] = {
    CHECKED("$schema", 2048, NULL),
    {.key = "name", .type = SCHEMA_TEXT, .required = true, .check = schema_check_name},
    SECTION("browser", browser_fields),
    SECTION("egress", egress_fields),
    SECTION("recording", recording_fields),
    SECTION("limits", limits_fields),
    SECTION("profile", profile_fields),
    SECTION("cookies", cookies_fields),
    SECTION("downloads", downloads_fields),
    SECTION("uploads", uploads_fields),
    {.key = "secrets",
     .type = SCHEMA_MAP,
     .item = &secret_entry,
     .max = POLICY_MAX_SECRETS,
     .check = policy_check_secret_names},
    SECTION("interception", interception_fields),
    {.key = "requests", .type = SCHEMA_LIST, .item = &request_entry, .max = 1000},
    {0},
};

static const struct schema whole = SECTION(NULL, policy_fields);

bool policy_check(json_t *policy, struct error *err) {
    return schema_check(&whole, policy, err);
}

json_t *policy_schema(void) {
    json_t *schema = json_pack("{ss ss}", "$schema", "https://json-schema.org/draft/2020-12/schema",
                               "title", "Vitrine identity policy");
    json_object_update_new(schema, schema_schema(&whole));
    return schema;
}

json_t *policy_default(void) {
    return json_pack("{ss s{s[s]} s{sb}}", "name", "default", "egress", "allow", "*", "cookies",
                     "reveal", true);
}

json_t *policy_launch_settings(const json_t *policy, const json_t *viewport) {
    if (!viewport)
        viewport = json_at(policy, "browser.viewport");
    return json_pack("{ss* ss ss* ss sI sI sO* sb sb}", "locale",
                     json_text_at(policy, "browser.locale"), "timezone",
                     json_text_or(policy, "browser.timezone", "UTC"), "userAgent",
                     json_text_at(policy, "browser.userAgent"), "engine",
                     json_text_or(policy, "browser.engine", "shell"), "width",
                     (json_int_t)json_int_or(viewport, "width", 1280), "height",
                     (json_int_t)json_int_or(viewport, "height", 720), "caCertificates",
                     json_at(policy, "browser.caCertificates"), "video",
                     json_bool_or(policy, "recording.video", true), "webgl",
                     json_bool_or(policy, "browser.webgl", true));
}
