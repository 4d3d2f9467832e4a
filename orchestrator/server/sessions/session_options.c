#include "orchestrator/server/sessions/session_options.h"

#include "base/memory.h"
#include "base/schema_export.h"
#include "base/schema_struct.h"
#include "base/text.h"
#include "identity/net/host.h"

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

/* Browserbase's other options. Vitrine accepts each only with the value (`passes`, in JSON) that
 * asks for what it does anyway. */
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

/* Removes the options that pass, so that the schema need not know them. */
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

#define OPTION(member) SCHEMA_MEMBER(struct session_options, member)

static const struct schema viewport_fields[] = {
    {"width", SCHEMA_INTEGER, .min = 100, .max = 3840, .into = OPTION(viewport.width)},
    {"height", SCHEMA_INTEGER, .min = 100, .max = 3840, .into = OPTION(viewport.height)},
    {0},
};

static const struct schema context_fields[] = {
    {"id", SCHEMA_TEXT, .check = schema_check_name, .into = OPTION(context),
     .fallback_text = "default"},
    {"persist", SCHEMA_BOOLEAN, .into = OPTION(persist)},
    {0},
};

static const struct schema browser_fields[] = {
    {"viewport", SCHEMA_OBJECT, .fields = viewport_fields},
    {"allowedDomains", SCHEMA_LIST, .item = &domain, .max = 1000, .into = OPTION(allowed_domains)},
    {"context", SCHEMA_OBJECT, .fields = context_fields, .given = OPTION(has_context)},
    {"recordSession", SCHEMA_BOOLEAN, .into = OPTION(video), .given = OPTION(has_video)},
    {0},
};

static const struct schema option_fields[] = {
    {"identity", SCHEMA_TEXT, .check = schema_check_name, .into = OPTION(identity)},
    {"timeout", SCHEMA_INTEGER, .min = 1, .max = POLICY_MAX_SECONDS,
     .into = OPTION(timeout_seconds)},
    {"keepAlive", SCHEMA_BOOLEAN, .into = OPTION(keep_alive)},
    {"userMetadata", SCHEMA_MAP, .item = &anything, .check = check_metadata,
     .into = OPTION(user_metadata)},
    {"browserSettings", SCHEMA_OBJECT, .fields = browser_fields},
    {"projectId", SCHEMA_TEXT, .into = OPTION(project)},
    {"rerun", SCHEMA_TEXT, .max = 128, .into = OPTION(rerun_id)},
    {"repeat", SCHEMA_BOOLEAN, .into = OPTION(repeat)},
    {"proxies", SCHEMA_ANY, .check = check_proxies},
    {0},
};

static const struct schema body = {.type = SCHEMA_OBJECT, .fields = option_fields};

bool session_options_parse(json_t *document, struct session_options *out, struct error *err) {
    if (!check_fixed(document, err) || !schema_check(&body, document, err))
        return false;
    schema_fill(&body, document, out);
    out->browser_settings = json_object_get(document, "browserSettings");
    out->declines_proxies = json_array_size(json_object_get(document, "proxies")) > 0;
    return true;
}

json_t *session_options_schema(void) {
    json_t *schema = schema_export(&body);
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
