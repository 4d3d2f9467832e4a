#include "orchestrator/data/oidc_settings.h"

#include "base/schema.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"

bool oidc_settings_check_url(json_t *value, struct error *err) {
    struct url url = url_split(json_span(value));
    struct host host;
    if (url.host.len && host_parse(url.host, &host, err)) {
        bool is_loopback = text_has_word("localhost 127.0.0.1 ::1", host.name);
        if (span_equals(url.scheme, "https") || (span_equals(url.scheme, "http") && is_loopback))
            return true;
    }
    return error_set(err, ERR_INVALID,
                     "must be an https:// URL, since secrets and tokens travel there");
}

static bool check_rule(json_t *rule, struct error *err) {
    if (text_equals(json_text_at(rule, "role"), "admin") && json_at(rule, "identities"))
        return error_set(err, ERR_INVALID,
                         "an admin could give themselves any identity; leave the identities out");
    return !json_at(rule, "identities") || json_array_size(json_at(rule, "identities")) ||
           error_set(err, ERR_INVALID,
                     "name at least one identity, or leave the list out to mean all");
}

bool oidc_settings_check(json_t *value, struct error *err) {
    static const char *const roles[] = {"operator", "auditor", "admin", NULL};
    static const struct schema name = {.type = SCHEMA_TEXT, .check = schema_check_name};
    static const struct schema rule_fields[] = {
        {"group", SCHEMA_TEXT, .required = true, .max = 256},
        {"role", SCHEMA_TEXT, .required = true, .choices = roles},
        {"identities", SCHEMA_LIST, .item = &name, .max = 1000},
        {0},
    };
    static const struct schema rule = {
        .type = SCHEMA_OBJECT, .fields = rule_fields, .check = check_rule};
    static const struct schema fields[] = {
        {"issuer", SCHEMA_TEXT, .required = true, .max = 2000, .check = oidc_settings_check_url},
        {"clientId", SCHEMA_TEXT, .required = true, .max = 1000},
        {"clientSecret", SCHEMA_TEXT, .max = 1000},
        {"scope", SCHEMA_TEXT, .max = 1000},
        {"nameClaim", SCHEMA_TEXT, .max = 256},
        {"groupsClaim", SCHEMA_TEXT, .max = 256},
        {"groups", SCHEMA_LIST, .required = true, .item = &rule, .max = 1000},
        {0},
    };
    if (!schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, value, err))
        return false;
    json_object_update_missing_new(value, json_pack("{ss ss ss}", "scope", "openid email profile",
                                                    "nameClaim", "email", "groupsClaim", "groups"));
    return true;
}

json_t *oidc_settings_grant(const json_t *oidc, const json_t *groups) {
    json_t *grant = NULL, *rule;
    bool opens_all = false;
    size_t index;
    json_array_foreach (json_at(oidc, "groups"), index, rule) {
        if (!json_lists(groups, json_text_at(rule, "group")))
            continue;
        if (!grant)
            grant =
                json_pack("{sO s[] s[]}", "role", json_at(rule, "role"), "identities", "groups");
        if (!json_equal(json_at(grant, "role"), json_at(rule, "role")))
            continue;
        json_array_append(json_at(grant, "groups"), json_at(rule, "group"));
        json_array_extend(json_at(grant, "identities"), json_at(rule, "identities"));
        opens_all |= !json_at(rule, "identities");
    }
    if (opens_all)
        json_array_clear(json_at(grant, "identities"));
    return grant;
}
