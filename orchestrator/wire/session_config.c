#include "orchestrator/wire/session_config.h"

#include "orchestrator/wire/messages.h"

static json_t *profile_to_json(const struct session_config_profile *profile) {
    json_t *json =
        json_pack("{ss sI}", "context", profile->context, "version", (json_int_t)profile->version);
    if (profile->has_write_key)
        json_put(json, "writeKey", vault_key_to_json(&profile->write_key));
    if (profile->has_jar_key)
        json_put(json, "jarKey", vault_key_to_json(&profile->jar_key));
    return json;
}

json_t *session_config_to_json(const struct session_config *config) {
    return json_pack("{ss sO* sO sO sI si sO* so sI ss}", "type", MESSAGE_BEGIN, "secrets",
                     config->secrets, "session", config->record, "policy", config->policy->document,
                     "timeoutSeconds", (json_int_t)config->timeout_seconds, "serverPort",
                     config->server_port, "allowedDomains", config->allowed_domains, "profile",
                     profile_to_json(&config->profile), "diskLowBytes",
                     (json_int_t)config->disk_low_bytes, "spoolKey", config->spool_key.hex);
}

/* A key that cannot be read must not pass for an absent one: the session would start without its
 * cookies, or save nothing. */
static bool read_key(const json_t *profile, const char *name, struct vault_key *key, bool *has_key,
                     struct error *err) {
    const json_t *text = json_object_get(profile, name);
    *has_key = text != NULL;
    if (text && !vault_key_from_json(text, key))
        return error_set(err, ERR_INVALID, "the session's profile.%s is not a key", name);
    return true;
}

static bool profile_from_json(const json_t *json, struct session_config_profile *profile,
                              struct error *err) {
    TEXT_SET(profile->context, json_text_or(json, "context", ""));
    profile->version = json_int_or(json, "version", 0);
    return read_key(json, "jarKey", &profile->jar_key, &profile->has_jar_key, err) &&
           read_key(json, "writeKey", &profile->write_key, &profile->has_write_key, err);
}

bool session_config_from_json(const json_t *message, struct session_config *config,
                              struct error *err) {
    *config = (struct session_config){0};
    json_t *record = json_object_get(message, "session");
    json_t *policy = json_object_get(message, "policy");
    if (!json_text_at(record, "id") || !json_text_at(record, "key"))
        return error_set(err, ERR_INVALID, "the session's config has no id or no key");
    if (!json_text_at(policy, "name"))
        return error_set(err, ERR_INVALID, "the session's config has no policy");
    if (!profile_from_json(json_object_get(message, "profile"), &config->profile, err)) {
        session_config_clear(config);
        return false;
    }
    config->record = json_incref(record);
    config->policy = policy_new(policy);
    config->secrets = json_incref(json_object_get(message, "secrets"));
    config->allowed_domains = json_incref(json_object_get(message, "allowedDomains"));
    config->baseline = json_incref(json_object_get(message, "baseline"));
    config->timeout_seconds = json_int_or(message, "timeoutSeconds", 0);
    config->server_port = (int)json_int_or(message, "serverPort", 0);
    config->disk_low_bytes = json_int_or(message, "diskLowBytes", 0);
    TEXT_SET(config->spool_key.hex, json_text_or(message, "spoolKey", ""));
    return true;
}

void session_config_clear(struct session_config *config) {
    json_decref(config->record);
    policy_unref(config->policy);
    json_decref(config->secrets);
    json_decref(config->allowed_domains);
    json_decref(config->baseline);
    sodium_memzero(config, sizeof *config);
}

const char *session_config_id(const struct session_config *config) {
    return json_text_at(config->record, "id");
}

const char *session_config_key(const struct session_config *config) {
    return json_text_at(config->record, "key");
}

bool session_config_keeps_alive(const struct session_config *config) {
    return json_bool_or(config->record, "keepAlive", false);
}

bool session_config_is_login(const struct session_config *config) {
    return json_bool_or(config->record, "login", false);
}

enum session_rerun session_config_rerun(const struct session_config *config) {
    if (!json_at(config->record, "rerun"))
        return RERUN_NONE;
    return json_bool_or(config->record, "rerun.repeat", false) ? RERUN_BY_ITSELF : RERUN_WITH_AGENT;
}
