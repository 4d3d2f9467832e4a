/* An identity's policy. docs/policy.md is the reference of its keys.
 *
 * A policy is read once from its JSON document, with the defaults filled in, and never changes. So
 * any thread may read it, and may take or drop a reference. To add a key, add a member here and a
 * row to the table in policy.c. */
#pragma once
#include "base/schema.h"
#include "identity/net/proxy.h"
#include "identity/policy/file_rules.h"
#include "identity/policy/limits.h"
#include "identity/requests/request_rules.h"
#include "identity/secrets/secrets.h"

#define POLICY_MAX_SECONDS 604800
#define POLICY_MAX_SECRETS 256
#define POLICY_NO_CDP \
    "cdp.allow is false for this identity; use its tools, as docs/mcp.md describes"

enum browser_engine { ENGINE_SHELL, ENGINE_FULL };
extern const char *const browser_engine_names[]; /* ends with NULL */

enum isolation { ISOLATION_NAMESPACES, ISOLATION_VM, ISOLATION_COUNT };
extern const char *const isolation_names[]; /* ends with NULL */

struct viewport {
    int width, height;
};

extern const struct schema policy_viewport_fields[]; /* fills a struct viewport */

struct client_certificate_rule {
    struct text_list origins;
    const char *secret; /* the name of the secret that holds the certificate and its key */
};

struct browser_policy {
    enum browser_engine engine;
    enum isolation isolation;
    struct viewport viewport;
    struct text_list ca_certificates; /* in PEM; an item may hold several */
    struct {
        const struct client_certificate_rule *items;
        size_t count;
    } client_certificates;
    const char *locale, *user_agent; /* NULL for the browser's own */
    const char *timezone;
    bool webgl;
};

struct egress_policy {
    struct text_list allow, deny, allow_private;
    struct text_map hosts; /* from a name or a wildcard to an address */
    struct proxy_entries proxies;
};

enum command_recording { COMMANDS_SUMMARY, COMMANDS_FULL };

enum archive_mode { ARCHIVE_SENT, ARCHIVE_FULL, ARCHIVE_OFF };

struct recording_policy {
    bool video;
    enum archive_mode archive;
    enum command_recording commands;
    struct text_list mask_fields, mask_parameters;
    int64_t retention_days; /* 0 if the policy sets none */
};

/* What a detector of the monitor does about a finding. Each is stricter than the one before. */
enum monitor_action { MONITOR_OFF, MONITOR_FLAG, MONITOR_APPROVE, MONITOR_BLOCK, MONITOR_END };
extern const char *const monitor_action_names[];

struct monitor_policy {
    enum monitor_action data_flow, hidden_text, unusual;
};

struct policy {
    const char *name;
    struct browser_policy browser;
    struct egress_policy egress;
    struct recording_policy recording;
    struct monitor_policy monitor;
    struct limits limits;
    struct {
        bool persist, has_persist;
    } profile;
    struct {
        struct text_list keep; /* every cookie is kept if the list is left out */
        bool reveal;
    } cookies;
    struct file_rules downloads, uploads;
    struct secret_rules secrets;
    struct {
        bool allow;
    } interception, cdp, scripts, clipboard;
    struct request_rule_list requests;
    json_t *document; /* for storing, showing and the evidence; never change it */
};

/* Refuses the whole document for any mistake. Rewrites hosts and choices to their canonical form,
 * so that readers can compare them as they are. Call proxy_take_credentials first. */
bool policy_check(json_t *document, struct error *err);

/* `document` has passed policy_check, perhaps in another process. The policy keeps a reference to
 * it, so the caller must not change it afterwards. */
const struct policy *policy_new(json_t *document);
const struct policy *policy_parse(json_t *document, struct error *err); /* both of the above */

const struct policy *policy_ref(const struct policy *policy); /* both accept NULL */
void policy_unref(const struct policy *policy);

static inline void drop_policy(const struct policy **variable) {
    policy_unref(*variable);
}

#define AUTO_POLICY __attribute__((cleanup(drop_policy)))

/* Whether the policy refers to this secret, under `secrets` or as a proxy's credential. */
bool policy_uses_secret(const struct policy *policy, const char *name);

/* Whether it names the secret as a client certificate, which is then no other kind of secret. */
bool policy_uses_certificate(const struct policy *policy, const char *name);
/* Whether the monitor may stop a request, and so has to see each one before it is sent. */
bool policy_monitor_intervenes(const struct policy *policy);
/* Whether a rule or the monitor may stop a request. */
bool policy_judges_requests(const struct policy *policy);

/* The document of the `default` identity, until an operator replaces it. */
json_t *policy_default(void);
json_t *policy_schema(void); /* a JSON Schema of the document */
