#include "orchestrator/server/api/cdp/connect_options.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/schema.h"
#include "base/text.h"
#include "identity/policy/policy.h"

#define WINDOW_SIZE "--window-size"
#define LAUNCH_LIMIT (16 * KIB)

static bool is_off(const json_t *value) {
    return json_is_false(value) || text_equals(json_string_value(value), "false");
}

static bool check_off(json_t *value, struct error *err) {
    return is_off(value) ||
           error_set(err, ERR_INVALID,
                     "Vitrine has no such option, and the identity's policy sets up the browser; "
                     "leave it out");
}

static bool check_headless(json_t *value, struct error *err) {
    return !is_off(value) ||
           error_set(err, ERR_INVALID,
                     "the browser has no window; leave it out, and watch in the console");
}

// clang-format off
#define SWITCHES \
    {.key = "headless", .type = SCHEMA_ANY, .check = check_headless}, \
    {.key = "stealth", .type = SCHEMA_ANY, .check = check_off}, \
    {.key = "blockAds", .type = SCHEMA_ANY, .check = check_off}, \
    {.key = "ignoreHTTPSErrors", .type = SCHEMA_ANY, .check = check_off}, \
    {.key = "acceptInsecureCerts", .type = SCHEMA_ANY, .check = check_off}
// clang-format on

static const char *const flags[] = {"true", "false", NULL};
static const struct schema argument = {.type = SCHEMA_TEXT};

static const struct schema query_fields[] = {
    {.key = "apiKey", .type = SCHEMA_TEXT},
    {.key = "token", .type = SCHEMA_TEXT},
    {.key = "identity", .type = SCHEMA_TEXT},
    {.key = "persist", .type = SCHEMA_TEXT, .choices = flags},
    {.key = "timeout", .type = SCHEMA_TEXT},
    {.key = "trackingId", .type = SCHEMA_TEXT},
    {.key = "launch", .type = SCHEMA_TEXT},
    {.key = WINDOW_SIZE, .type = SCHEMA_TEXT},
    SWITCHES,
    {0},
};

static const struct schema launch_fields[] = {
    {.key = "args", .type = SCHEMA_LIST, .item = &argument, .max = 100},
    {.key = "defaultViewport", .type = SCHEMA_OBJECT, .fields = policy_viewport_fields},
    SWITCHES,
    {0},
};

static bool add_window_size(json_t *options, struct span size, struct error *err) {
    int64_t width, height;
    struct span first = span_cut(&size, ',');
    if (!text_to_number(first, 1, INT32_MAX, &width) ||
        !text_to_number(size, 1, INT32_MAX, &height))
        return error_set(err, ERR_INVALID, "write the size as in " WINDOW_SIZE "=1280,720");
    json_put(options, "browserSettings.viewport",
             json_pack("{si si}", "width", (int)width, "height", (int)height));
    return true;
}

/* browserless takes `launch` as JSON, either as it is or in base64. */
static bool add_launch(json_t *options, struct span text, struct error *err) {
    AUTO_BYTES struct bytes decoded = {.limit = LAUNCH_LIMIT};
    if (!span_starts(text, "{") && crypto_unbase64(text, &decoded, err))
        text = bytes_span(&decoded);
    json_auto_t *launch = json_read_document(text, err);
    if (!launch || !schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = launch_fields},
                                 launch, err))
        return false;
    const json_t *arguments = json_at(launch, "args");
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        struct span value = json_span(json_array_get(arguments, i));
        if (!span_equals(span_cut(&value, '='), WINDOW_SIZE))
            return error_set(
                err, ERR_INVALID,
                "args[%zu]: the identity's policy sets up the browser; leave out every "
                "flag but " WINDOW_SIZE,
                i);
        if (!add_window_size(options, value, err))
            return false;
    }
    if (json_at(launch, "defaultViewport"))
        json_put(options, "browserSettings.viewport",
                 json_incref(json_at(launch, "defaultViewport")));
    return true;
}

static bool add_timeout(json_t *options, struct span text, struct error *err) {
    int64_t ms;
    if (!text_to_number(text, 1000, (int64_t)POLICY_MAX_SECONDS * 1000, &ms))
        return error_set(err, ERR_INVALID,
                         "timeout: in a URL it is in milliseconds, from 1000 to %lld",
                         (long long)POLICY_MAX_SECONDS * 1000);
    json_put(options, "timeout", json_integer((ms + 999) / 1000));
    return true;
}

json_t *connect_options(const json_t *query, struct error *err) {
    json_auto_t *given = json_deep_copy(query);
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = query_fields}, given, err))
        return NULL;
    json_auto_t *options = json_pack("{sO*}", "identity", json_at(given, "identity"));
    if (json_at(given, "persist"))
        json_put(options, "browserSettings.context.persist",
                 json_boolean(!is_off(json_at(given, "persist"))));
    if (json_at(given, "trackingId"))
        json_put(options, "userMetadata.trackingId", json_incref(json_at(given, "trackingId")));
    struct span timeout = json_span(json_at(given, "timeout")),
                size = json_span(json_at(given, WINDOW_SIZE)),
                launch = json_span(json_at(given, "launch"));
    if (timeout.data && !add_timeout(options, timeout, err))
        return NULL;
    if (size.data && !add_window_size(options, size, err))
        return NULL;
    if (launch.data && !add_launch(options, launch, err)) {
        error_prefix(err, "launch");
        return NULL;
    }
    return json_incref(options);
}
