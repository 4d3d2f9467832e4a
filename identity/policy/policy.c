#include "identity/policy/policy.h"

#include "base/memory.h"
#include "base/schema_export.h"
#include "base/schema_struct.h"
#include "base/text.h"
#include "identity/policy/policy_values.h"

#include <stdatomic.h>

#define MAX_ENTRIES 10000

/* Each of these begins a row: the key, and the member that it fills. IN is the struct that the
 * table at hand describes. */
#define ROW(name, kind, member) .key = (name), .type = (kind), .into = SCHEMA_MEMBER(IN, member)
#define TEXT(name, member) ROW(name, SCHEMA_TEXT, member)
#define FLAG(name, member) ROW(name, SCHEMA_BOOLEAN, member)
#define NUMBER(name, member, low, high) \
    ROW(name, SCHEMA_INTEGER, member), .min = (low), .max = (high)
#define OBJECT(name, member, table) ROW(name, SCHEMA_OBJECT, member), .fields = (table)
#define ITEMS(name, kind, member, of, limit) \
    .key = (name), .type = (kind), .into = SCHEMA_ITEMS(IN, member), .item = &(of), .max = (limit)
#define LIST(name, member, of, limit) ITEMS(name, SCHEMA_LIST, member, of, limit)
#define MAP(name, member, of, limit) ITEMS(name, SCHEMA_MAP, member, of, limit)
/* The rows of a section name members of the same struct as the rows beside it. */
#define SECTION(name, table) .key = (name), .type = SCHEMA_OBJECT, .fields = (table)

const char *const browser_engine_names[] = {"shell", "full", NULL};
const char *const isolation_names[] = {"namespaces", "vm", NULL};
const char *const monitor_action_names[] = {"off", "flag", "approve", "block", "end", NULL};
static const char *const command_recording_names[] = {"summary", "full", NULL};
static const char *const archive_mode_names[] = {"sent", "full", "off", NULL};

static const struct schema host_item = {.type = SCHEMA_TEXT, .check = host_pattern_check};
static const struct schema range_item = {.type = SCHEMA_TEXT, .check = policy_check_range};
static const struct schema address_item = {.type = SCHEMA_TEXT, .check = policy_check_address};
static const struct schema type_item = {.type = SCHEMA_TEXT, .check = file_rules_check_type};
static const struct schema method_item = {.type = SCHEMA_TEXT, .check = request_rules_check_method};
static const struct schema mask_item = {.type = SCHEMA_TEXT, .max = 200};
static const struct schema field_item = {.type = SCHEMA_TEXT, .max = 255};
static const struct schema header_item = {
    .type = SCHEMA_TEXT, .max = 255, .check = policy_check_header_text};
static const struct schema origin_item = {
    .type = SCHEMA_TEXT, .max = 2048, .check = secrets_check_origin};
static const struct schema certificate_item = {
    .type = SCHEMA_TEXT, .max = 65536, .check = policy_check_certificates};

#define IN struct viewport
const struct schema policy_viewport_fields[] = {
    {NUMBER("width", width, 100, 3840), .required = true, .fallback = 1280},
    {NUMBER("height", height, 100, 3840), .required = true, .fallback = 720},
    {0},
};
#undef IN

#define IN struct proxy_entry
static const struct schema proxy_fields[] = {
    {TEXT("server", server), .required = true, .check = policy_check_proxy_server},
    {LIST("hosts", hosts, host_item, MAX_ENTRIES)},
    {TEXT("username", username), .max = PROXY_CREDENTIAL_SIZE - 1},
    {TEXT("usernameSecret", username_secret), .check = schema_check_name},
    {TEXT("passwordSecret", password_secret), .check = schema_check_name},
    {0},
};
static const struct schema proxy_item = {SECTION(NULL, proxy_fields), .check = policy_check_proxy};
#undef IN

#define IN struct secret_rule
static const struct schema secret_fields[] = {
    {LIST("origins", origins, origin_item, 100), .required = true},
    {LIST("fields", fields, field_item, MAX_ENTRIES)},
    {LIST("parameters", parameters, field_item, MAX_ENTRIES)},
    {LIST("headers", headers, header_item, MAX_ENTRIES)},
    {FLAG("fill", fill)},
    {FLAG("totp", totp)},
    {0},
};
static const struct schema secret_item = {SECTION(NULL, secret_fields)};
#undef IN

#define IN struct request_rule
static const struct schema request_fields[] = {
    {LIST("methods", methods, method_item, MAX_ENTRIES)},
    {TEXT("url", url), .required = true, .max = 2048, .check = request_rules_check_url},
    {MAP("fields", fields, field_item, 16)},
    {LIST("after", after, host_item, 100), .check = request_rules_check_after},
    {TEXT("action", action), .required = true, .choices = request_action_names,
     .fallback = REQUEST_BLOCK},
    {0},
};
static const struct schema request_item = {SECTION(NULL, request_fields)};
#undef IN

#define IN struct client_certificate_rule
static const struct schema https_origin_item = {
    .type = SCHEMA_TEXT, .max = 2048, .check = policy_check_https_origin};
static const struct schema client_certificate_fields[] = {
    {LIST("origins", origins, https_origin_item, 100), .required = true},
    {TEXT("secret", secret), .required = true, .check = schema_check_name},
    {0},
};
static const struct schema client_certificate_item = {SECTION(NULL, client_certificate_fields)};
#undef IN

#define IN struct browser_policy
static const struct schema browser_fields[] = {
    {TEXT("engine", engine), .choices = browser_engine_names},
    {TEXT("isolation", isolation), .choices = isolation_names},
    {OBJECT("viewport", viewport, policy_viewport_fields)},
    {LIST("caCertificates", ca_certificates, certificate_item, 16)},
    {LIST("clientCertificates", client_certificates, client_certificate_item, 16)},
    {TEXT("locale", locale), .max = 35, .check = policy_check_locale},
    {TEXT("timezone", timezone), .max = 64, .check = policy_check_timezone, .fallback_text = "UTC"},
    {TEXT("userAgent", user_agent), .max = 512, .check = policy_check_header_text},
    {FLAG("webgl", webgl), .fallback = true},
    {0},
};
#undef IN

#define IN struct egress_policy
static const struct schema egress_fields[] = {
    {LIST("allow", allow, host_item, MAX_ENTRIES)},
    {LIST("deny", deny, host_item, MAX_ENTRIES)},
    {MAP("hosts", hosts, address_item, MAX_ENTRIES), .check = policy_check_mapped_names},
    {LIST("allowPrivate", allow_private, range_item, MAX_ENTRIES)},
    {LIST("proxies", proxies, proxy_item, 64)},
    {0},
};
#undef IN

#define IN struct recording_policy
static const struct schema recording_fields[] = {
    {FLAG("video", video), .fallback = true},
    {TEXT("commands", commands), .choices = command_recording_names},
    {TEXT("archive", archive), .choices = archive_mode_names},
    {LIST("maskFields", mask_fields, mask_item, MAX_ENTRIES)},
    {LIST("maskParameters", mask_parameters, mask_item, MAX_ENTRIES)},
    {NUMBER("retentionDays", retention_days, 1, 36500)},
    {0},
};
#undef IN

#define IN struct monitor_policy
static const struct schema monitor_fields[] = {
    {TEXT("dataFlow", data_flow), .choices = monitor_action_names, .fallback = MONITOR_FLAG},
    {TEXT("hiddenText", hidden_text), .choices = monitor_action_names, .fallback = MONITOR_FLAG},
    {TEXT("unusual", unusual), .choices = monitor_action_names, .fallback = MONITOR_FLAG},
    {0},
};
#undef IN

#define IN struct limits
static const struct schema limits_fields[] = {
    {NUMBER("timeoutSeconds", timeout_seconds, 1, POLICY_MAX_SECONDS), .fallback = 900,
     .given = SCHEMA_MEMBER(IN, has_timeout)},
    {NUMBER("idleSeconds", idle_seconds, 1, POLICY_MAX_SECONDS), .fallback = 300},
    {NUMBER("standbySeconds", standby_seconds, 1, POLICY_MAX_SECONDS)},
    {NUMBER("approvalSeconds", approval_seconds, 1, POLICY_MAX_SECONDS), .fallback = 300},
    {NUMBER("sessions", sessions, 1, 10000), .fallback = LIMITS_ANY_SESSIONS},
    {NUMBER("memoryMb", memory_mb, 256, 1048576), .fallback = 4096},
    {NUMBER("scratchMb", scratch_mb, 16, 4096), .fallback = 3072},
    {NUMBER("processes", processes, 16, LIMITS_MAX_PROCESSES), .fallback = 256},
    {NUMBER("cpuShare", cpu_share, 1, LIMITS_FULL_CPU_SHARE), .fallback = LIMITS_FULL_CPU_SHARE},
    {NUMBER("tabs", tabs, 1, 1000), .fallback = 100},
    {NUMBER("connections", connections, 1, 4096), .fallback = 512},
    {NUMBER("requestsPerMinute", requests_per_minute, 1, 10000000), .fallback = 20000},
    {NUMBER("logMb", log_mb, 1, 1000), .fallback = 512},
    {NUMBER("archiveMb", archive_mb, 1, 4000), .fallback = 512},
    {NUMBER("archiveBodyMb", archive_body_mb, 1, 4000), .fallback = 32},
    {0},
};
#undef IN

#define IN struct file_rules
static const struct schema downloads_fields[] = {
    {FLAG("allow", allow), .fallback = true},
    {LIST("types", types, type_item, MAX_ENTRIES)},
    {NUMBER("maxBytes", max_bytes, 0, FILE_RULES_MAX_DOWNLOAD),
     .fallback = FILE_RULES_MAX_DOWNLOAD},
    {NUMBER("maxFiles", max_files, 0, FILE_RULES_MAX_FILES), .fallback = FILE_RULES_MAX_FILES},
    {0},
};

static const struct schema uploads_fields[] = {
    {FLAG("allow", allow), .fallback = true},
    {LIST("types", types, type_item, MAX_ENTRIES)},
    {NUMBER("maxBytes", max_bytes, 0, FILE_RULES_MAX_UPLOAD), .fallback = FILE_RULES_MAX_UPLOAD},
    {NUMBER("maxFiles", max_files, 0, FILE_RULES_MAX_FILES), .fallback = FILE_RULES_MAX_FILES},
    {0},
};
#undef IN

#define IN struct policy
static const struct schema profile_fields[] = {
    {FLAG("persist", profile.persist), .given = SCHEMA_MEMBER(IN, profile.has_persist)},
    {0},
};

static const struct schema cookies_fields[] = {
    {LIST("keep", cookies.keep, host_item, MAX_ENTRIES)},
    {FLAG("reveal", cookies.reveal)},
    {0},
};

static const struct schema cdp_fields[] = {
    {FLAG("allow", cdp.allow), .fallback = true},
    {0},
};

static const struct schema scripts_fields[] = {
    {FLAG("allow", scripts.allow), .fallback = true},
    {0},
};

static const struct schema clipboard_fields[] = {
    {FLAG("allow", clipboard.allow), .fallback = true},
    {0},
};
static const struct schema interception_fields[] = {
    {FLAG("allow", interception.allow), .fallback = true},
    {0},
};

static const struct schema policy_fields[] = {
    {"$schema", SCHEMA_TEXT, .max = 2048},
    {TEXT("name", name), .required = true, .check = schema_check_name},
    {OBJECT("browser", browser, browser_fields)},
    {OBJECT("egress", egress, egress_fields)},
    {OBJECT("recording", recording, recording_fields)},
    {OBJECT("monitor", monitor, monitor_fields)},
    {OBJECT("limits", limits, limits_fields)},
    {SECTION("profile", profile_fields)},
    {SECTION("cookies", cookies_fields)},
    {OBJECT("downloads", downloads, downloads_fields)},
    {OBJECT("uploads", uploads, uploads_fields)},
    {MAP("secrets", secrets, secret_item, POLICY_MAX_SECRETS), .check = policy_check_secret_names},
    {SECTION("interception", interception_fields)},
    {SECTION("cdp", cdp_fields)},
    {SECTION("scripts", scripts_fields)},
    {SECTION("clipboard", clipboard_fields)},
    {LIST("requests", requests, request_item, 1000)},
    {0},
};
#undef IN

static const struct schema whole = {SECTION(NULL, policy_fields)};

struct counted_policy {
    struct policy policy;
    atomic_size_t references;
};

static bool check_client_certificates(json_t *document, struct error *err) {
    AUTO_POLICY const struct policy *policy = policy_new(document);
    for (size_t i = 0; i < policy->browser.client_certificates.count; i++) {
        const char *name = policy->browser.client_certificates.items[i].secret;
        if (policy->browser.engine != ENGINE_FULL)
            return error_set(err, ERR_INVALID,
                             "browser.clientCertificates: the shell engine never presents a "
                             "certificate; set browser.engine to \"full\"");
        if (policy_uses_secret(policy, name))
            return error_set(
                err, ERR_INVALID,
                "browser.clientCertificates: the secret \"%s\" holds a private key, so it must not "
                "be sent anywhere; take it out of the rest of the policy",
                name);
    }
    return true;
}

bool policy_check(json_t *document, struct error *err) {
    if (!schema_check(&whole, document, err) || !check_client_certificates(document, err))
        return false;
    if (text_equals(json_text_at(document, "browser.isolation"), isolation_names[ISOLATION_VM]) &&
        json_int_or(document, "limits.memoryMb", LIMITS_LEAST_VM_MB) < LIMITS_LEAST_VM_MB)
        return error_set(err, ERR_INVALID,
                         "limits.memoryMb: a virtual machine needs at least %d; raise it",
                         LIMITS_LEAST_VM_MB);
    if (!json_bool_or(document, "scripts.allow", true) && json_bool_or(document, "cdp.allow", true))
        return error_set(err, ERR_INVALID,
                         "scripts.allow: CDP has too many ways to run a script for Vitrine to "
                         "refuse them all; set cdp.allow to false as well");
    return true;
}

const struct policy *policy_new(json_t *document) {
    struct counted_policy *counted = memory_new(sizeof *counted);
    struct policy *policy = &counted->policy;
    atomic_init(&counted->references, 1);
    policy->document = json_incref(document);
    policy->downloads.section = "downloads";
    policy->uploads.section = "uploads";
    schema_fill(&whole, document, policy);
    return policy;
}

const struct policy *policy_parse(json_t *document, struct error *err) {
    return policy_check(document, err) ? policy_new(document) : NULL;
}

const struct policy *policy_ref(const struct policy *policy) {
    if (policy)
        atomic_fetch_add(&((struct counted_policy *)policy)->references, 1);
    return policy;
}

void policy_unref(const struct policy *policy) {
    struct counted_policy *counted = (struct counted_policy *)policy;
    if (!policy || atomic_fetch_sub(&counted->references, 1) > 1)
        return;
    schema_clear(&whole, &counted->policy);
    json_decref(policy->document);
    free(counted);
}

bool policy_uses_secret(const struct policy *policy, const char *name) {
    for (size_t i = 0; i < policy->egress.proxies.count; i++) {
        const struct proxy_entry *proxy = &policy->egress.proxies.items[i];
        if (text_equals(proxy->username_secret, name) || text_equals(proxy->password_secret, name))
            return true;
    }
    return secret_rules_find(&policy->secrets, name) != NULL;
}

bool policy_uses_certificate(const struct policy *policy, const char *name) {
    for (size_t i = 0; i < policy->browser.client_certificates.count; i++)
        if (text_equals(policy->browser.client_certificates.items[i].secret, name))
            return true;
    return false;
}

bool policy_monitor_intervenes(const struct policy *policy) {
    const struct monitor_policy *monitor = &policy->monitor;
    return monitor->data_flow > MONITOR_FLAG || monitor->hidden_text > MONITOR_FLAG ||
           monitor->unusual > MONITOR_FLAG;
}

bool policy_judges_requests(const struct policy *policy) {
    return policy->requests.count || policy_monitor_intervenes(policy);
}

json_t *policy_default(void) {
    return json_pack("{ss s{s[s]} s{sb}}", "name", "default", "egress", "allow", "*", "cookies",
                     "reveal", true);
}

json_t *policy_schema(void) {
    json_t *schema = json_pack("{ss ss}", "$schema", "https://json-schema.org/draft/2020-12/schema",
                               "title", "Vitrine identity policy");
    json_object_update_new(schema, schema_export(&whole));
    return schema;
}
