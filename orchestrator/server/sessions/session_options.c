#include "orchestrator/server/sessions/session_options.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/net/host.h"
#include "identity/policy/policy.h"

#define METADATA_LIMIT (8 * KIB)

static bool check_domain(json_t *value, struct error *err) {
    struct host_pattern pattern;
    if (!host_pattern_parse(json_span(value), &pattern, err))
        return false;
    if (pattern.kind == HOST_EXACT)
        pattern.kind = HOST_SUBDOMAINS;
    return json_string_set(value, host_pattern_format(&pattern).text) == 0;
}

static bool check_metadata(json_t *value, struct error *err) {
    return json_dumpb(value, NULL, 0, JSON_COMPACT) <= METADATA_LIMIT ||
           error_set(err, ERR_INVALID, "may take at most 8 KiB as JSON");
}

static bool check_proxies(json_t *value, struct error *err) {
    bool asks_none = json_is_false(value) || json_is_array(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        asks_none &= text_equals(json_text_at(json_array_get(value, i), "type"), "none");
    return asks_none ||
           error_set(err, ERR_INVALID,
                     "a session cannot choose its proxies; leave it out, and set egress.proxies in "
                     "the identity's policy");
}

#define NO_STEALTH "Vitrine does not disguise its browsers; leave it out"
#define NO_CAPTCHAS \
    "Vitrine solves no captchas; leave it out, and ask a person with Vitrine.requestHandoff"
#define NO_EXTENSIONS                                                                          \
    "a session cannot bring an extension; leave it out, and have an admin install it for the " \
    "identity"

/* Browserbase's other options. Each passes only with the value, in JSON, that asks for what happens
 * anyway. */
static const struct {
    const char *section, *key, *passes, *refusal;
} fixed_options[] = {
    {NULL, "region", "\"" SESSION_REGION "\"",
     "Vitrine has no regions, and runs the session on its own machine; leave it out"},
    {NULL, "extensionId", NULL, NO_EXTENSIONS},
    {"proxySettings", "caCertificates", "[]",
     "a session cannot add trust; leave it out, and set browser.caCertificates in the identity's "
     "policy"},
    {NULL, "proxySettings", "{}", "Vitrine has no such settings; leave it out"},
    {"browserSettings", "extensionId", NULL, NO_EXTENSIONS},
    {"browserSettings", "advancedStealth", "false", NO_STEALTH},
    {"browserSettings", "verified", "false", NO_STEALTH},
    {"browserSettings", "fingerprint", "{}", NO_STEALTH},
    {"browserSettings", "os", "\"linux\"",
     NO_STEALTH ", or set browser.userAgent in the identity's policy"},
    {"browserSettings", "solveCaptchas", "false", NO_CAPTCHAS},
    {"browserSettings", "captchaImageSelector", NULL, NO_CAPTCHAS},
    {"browserSettings", "captchaInputSelector", NULL, NO_CAPTCHAS},
    {"browserSettings", "blockAds", "false",
     "Vitrine has no list of ads; leave it out, and name hosts under egress.deny in the identity's "
     "policy"},
    {"browserSettings", "ignoreCertificateErrors", "false",
     "certificates are always checked; leave it out, and set browser.caCertificates in the "
     "identity's policy"},
    {"browserSettings", "logSession", "true", "every session is logged; leave it out"},
    {"browserSettings", "riskPolicyId", NULL,
     "the identity's policy applies; leave it out, and narrow that with "
     "browserSettings.allowedDomains"},
};

/* Removes those that pass. */
static bool check_fixed(json_t *options, struct error *err) {
    for (size_t i = 0; i < COUNT(fixed_options); i++) {
        const char *section = fixed_options[i].section, *key = fixed_options[i].key;
        json_t *parent = section ? json_object_get(options, section) : options;
        const json_t *value = json_object_get(parent, key);
        AUTO_FREE char *given = value && !json_is_null(value) ? json_compact(value) : NULL;
        if (given && !text_equals(given, fixed_options[i].passes))
            return error_set(err, ERR_INVALID, "%s%s%s: %s", section ?: "", section ? "." : "", key,
                             fixed_options[i].refusal);
        json_object_del(parent, key);
    }
    return true;
}

static const struct schema anything = {.type = SCHEMA_ANY};
static const struct schema domain = {.type = SCHEMA_TEXT, .check = check_domain};

static const struct schema viewport_fields[] = {
    {.key = "width", .type = SCHEMA_INTEGER, .min = 100, .max = 3840},
    {.key = "height", .type = SCHEMA_INTEGER, .min = 100, .max = 3840},
    {0},
};

static const struct schema context_fields[] = {
    {.key = "id", .type = SCHEMA_TEXT, .check = schema_check_name},
    {.key = "persist", .type = SCHEMA_BOOLEAN},
    {0},
};

static const struct schema browser_fields[] = {
    {.key = "viewport", .type = SCHEMA_OBJECT, .fields = viewport_fields},
    {.key = "allowedDomains", .type = SCHEMA_LIST, .item = &domain, .max = 1000},
    {.key = "context", .type = SCHEMA_OBJECT, .fields = context_fields},
    {.key = "recordSession", .type = SCHEMA_BOOLEAN},
    {0},
};

static const struct schema option_fields[] = {
    {.key = "identity", .type = SCHEMA_TEXT, .check = schema_check_name},
    {.key = "timeout", .type = SCHEMA_INTEGER, .min = 1, .max = POLICY_MAX_SECONDS},
    {.key = "keepAlive", .type = SCHEMA_BOOLEAN},
    {.key = "userMetadata", .type = SCHEMA_MAP, .item = &anything, .check = check_metadata},
    {.key = "browserSettings", .type = SCHEMA_OBJECT, .fields = browser_fields},
    {.key = "projectId", .type = SCHEMA_TEXT},
    {.key = "proxies", .type = SCHEMA_ANY, .check = check_proxies},
    {0},
};

static const struct schema body = {.type = SCHEMA_OBJECT, .fields = option_fields};

bool session_options_check(json_t *options, struct error *err) {
    return check_fixed(options, err) && schema_check(&body, options, err);
}

bool session_options_fit(const json_t *options, const json_t *policy, struct error *err) {
    bool video = json_bool_or(policy, "recording.video", true);
    if (json_bool_or(options, "browserSettings.recordSession", video) != video)
        return error_set(
            err, ERR_INVALID,
            "browserSettings.recordSession: the identity \"%s\" has video %s; leave it "
            "out, or change recording.video in its policy",
            json_text_at(policy, "name"), video ? "on" : "off");
    return !json_array_size(json_at(options, "proxies")) ||
           !json_array_size(json_at(policy, "egress.proxies")) ||
           error_set(err, ERR_INVALID,
                     "proxies: a session cannot go round the proxies of the identity \"%s\"; leave "
                     "it out, or change egress.proxies in its policy",
                     json_text_at(policy, "name"));
}

json_t *session_options_schema(void) {
    json_t *schema = schema_schema(&body);
    for (size_t i = 0; i < COUNT(fixed_options); i++) {
        const char *section = fixed_options[i].section, *passes = fixed_options[i].passes;
        AUTO_FREE char *path = memory_format("properties.%s%s%s", section ?: "",
                                             section ? ".properties." : "", fixed_options[i].key);
        if (passes && !json_at(schema, path))
            json_put(schema, path,
                     json_pack("{so}", "const", json_loads(passes, JSON_DECODE_ANY, NULL)));
    }
    return schema;
}
