#include "identity/policy/extension_rules.h"

#include "base/memory.h"
#include "base/text.h"

/* These permissions stay within what the policy governs. One that is in neither list is refused. */
static const char *const harmless[] = {"activeTab",
                                       "alarms",
                                       "bookmarks",
                                       "clipboardRead",
                                       "clipboardWrite",
                                       "contextMenus",
                                       "debugger", /* which attaches to nothing here */
                                       "declarativeContent",
                                       "favicon",
                                       "fontSettings",
                                       "history",
                                       "idle",
                                       "notifications",
                                       "offscreen",
                                       "scripting",
                                       "sessions",
                                       "sidePanel",
                                       "storage",
                                       "tabGroups",
                                       "tabs",
                                       "topSites",
                                       "tts",
                                       "unlimitedStorage",
                                       "userScripts",
                                       "webNavigation",
                                       NULL};

enum power { READS_COOKIES = 1, READS_SECRETS = 2, CHANGES_REQUESTS = 4, SUPPLIES_RESPONSES = 8 };

/* A declarativeNetRequest rule can match on a Set-Cookie header, and so find out its value. */
#define REQUEST_RULES (READS_COOKIES | CHANGES_REQUESTS | SUPPLIES_RESPONSES)

static const struct {
    const char *permission;
    unsigned powers;
} powerful[] = {
    {"cookies", READS_COOKIES},
    {"webRequest", READS_COOKIES | READS_SECRETS},
    {"declarativeNetRequest", REQUEST_RULES},
    {"declarativeNetRequestWithHostAccess", REQUEST_RULES},
    {"declarativeNetRequestFeedback", REQUEST_RULES},
};

static const char *find_conflict(const struct policy *policy, unsigned powers) {
    if (powers & READS_COOKIES && !policy->cookies.reveal)
        return "can give away HttpOnly cookies; set cookies.reveal in the policy";
    if (powers & READS_SECRETS && policy->secrets.count)
        return "can read a secret in a request's headers; take secrets out of the policy";
    if (powers & CHANGES_REQUESTS && policy->requests.count)
        return "can change a request after the rules have passed it; take requests out of the "
               "policy";
    if (powers & CHANGES_REQUESTS && policy_monitor_intervenes(policy))
        return "can change a request after the monitor has passed it; set the monitor to flag";
    if (powers & SUPPLIES_RESPONSES && !policy->interception.allow)
        return "can answer in a site's place; set interception.allow in the policy";
    return NULL;
}

static const char *judge(const struct policy *policy, const char *permission) {
    for (size_t i = 0; i < COUNT(powerful); i++)
        if (text_equals(permission, powerful[i].permission))
            return find_conflict(policy, powerful[i].powers);
    return text_listed(permission, harmless)
               ? NULL
               : "Vitrine cannot govern; take it out of manifest.json";
}

bool extension_rules_check(const struct policy *policy, const json_t *extensions,
                           struct error *err) {
    if (json_array_size(extensions) && policy->browser.engine != ENGINE_FULL)
        return error_set(err, ERR_CONFLICT,
                         "the shell engine runs no extensions; set browser.engine to \"full\" in "
                         "the identity's policy");
    size_t index, place;
    json_t *extension, *permission;
    json_array_foreach (extensions, index, extension) {
        json_array_foreach (json_object_get(extension, "permissions"), place, permission) {
            const char *why = judge(policy, json_string_value(permission));
            if (why)
                return error_set(err, ERR_CONFLICT,
                                 "the extension %s has the permission %s, which %s, or do without "
                                 "the extension",
                                 json_text_at(extension, "name"), json_string_value(permission),
                                 why);
        }
    }
    return true;
}
