#include "orchestrator/server/session_options.h"

#include "base/memory.h"
#include "identity/host.h"
#include "identity/policy.h"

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

static const struct shape anything = {.type = SHAPE_ANY};
static const struct shape domain = {.type = SHAPE_TEXT, .check = check_domain};

static const struct shape context_fields[] = {
    {.key = "id", .type = SHAPE_TEXT, .check = shape_check_name},
    {.key = "persist", .type = SHAPE_BOOLEAN},
    {0},
};

static const struct shape browser_fields[] = {
    {.key = "viewport", .type = SHAPE_OBJECT, .fields = policy_viewport_fields},
    {.key = "allowedDomains", .type = SHAPE_LIST, .item = &domain, .max = 1000},
    {.key = "context", .type = SHAPE_OBJECT, .fields = context_fields},
    {0},
};

static const struct shape option_fields[] = {
    {.key = "identity", .type = SHAPE_TEXT, .check = shape_check_name},
    {.key = "timeout", .type = SHAPE_INTEGER, .min = 1, .max = POLICY_MAX_SECONDS},
    {.key = "keepAlive", .type = SHAPE_BOOLEAN},
    {.key = "userMetadata", .type = SHAPE_MAP, .item = &anything, .check = check_metadata},
    {.key = "browserSettings", .type = SHAPE_OBJECT, .fields = browser_fields},
    {0},
};

bool session_options_check(json_t *options, struct error *err) {
    return shape_check(&(struct shape){.type = SHAPE_OBJECT, .fields = option_fields}, options,
                       err);
}
