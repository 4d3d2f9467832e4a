#include "orchestrator/server/access/identity.h"

#include "base/memory.h"
#include "orchestrator/store/config_edits.h"

struct identity *identity_ref(struct identity *identity) {
    if (identity)
        identity->references++;
    return identity;
}

void identity_unref(struct identity *identity) {
    if (!identity || --identity->references)
        return;
    policy_unref(identity->policy);
    json_decref(identity->applied);
    json_decref(identity->pause);
    json_decref(identity->secrets);
    json_decref(identity->extensions);
    free(identity);
}

bool identity_is_paused(const struct identity *identity) {
    return identity && json_at(identity->pause, "time");
}

json_t *identity_policy_in_force(const char *name, const json_t *stored,
                                 const json_t *added_hosts) {
    json_t *document = json_deep_copy(stored) ?: policy_default(), *host;
    size_t index;
    if (!text_equals(name, CONFIG_DEFAULT_IDENTITY))
        return document;
    if (!json_at(document, "egress.allow"))
        json_put(document, "egress.allow", json_array());
    json_t *allow = json_at(document, "egress.allow");
    json_array_foreach (added_hosts, index, host)
        if (!json_lists(allow, json_string_value(host)))
            json_array_append(allow, host);
    return document;
}

/* The hosts of the setting were checked at the start, and do not count towards a policy's limit. */
struct identity *identity_new(const char *name, const json_t *entry, const json_t *added_hosts,
                              struct error *err) {
    json_auto_t *stored = json_deep_copy(json_at(entry, "policy"));
    if (stored && !policy_check(stored, err))
        return NULL;
    json_auto_t *document = identity_policy_in_force(name, stored, added_hosts);
    struct identity *identity = memory_new(sizeof *identity);
    *identity = (struct identity){.references = 1,
                                  .policy = policy_new(document),
                                  .applied_by = json_text_at(entry, "applied.key"),
                                  .applied_at = json_text_at(entry, "applied.time"),
                                  .applied = json_incref(json_at(entry, "applied")),
                                  .pause = json_incref(json_at(entry, "pause")),
                                  .secrets = json_incref(json_at(entry, "secrets")),
                                  .extensions = json_incref(json_at(entry, "extensions"))};
    TEXT_SET(identity->name, name);
    return identity;
}
