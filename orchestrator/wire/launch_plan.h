/* What is fixed when a browser starts, and the plan by which a host starts it. No I/O. */
#pragma once
#include "base/crypto.h"
#include "identity/policy/extension_rules.h"
#include "identity/policy/policy.h"
#include "profiles/vault.h"

#include <limits.h>
#include <sys/types.h>

struct launch_extension {
    char name[TEXT_NAME_SIZE], sha256[65], title[208], version[72];
    bool drive;         /* it may connect to the session as a client */
    bool has_worker;    /* a service worker */
    bool has_rule_sets; /* for declarativeNetRequest */
    bool uses_debugger; /* the server's alone: the host is not told */
    int descriptor;     /* in a plan, the host's descriptor of the package */
};

/* The version of a profile's site data that has to be in place before the browser starts. */
struct launch_profile {
    char identity[TEXT_NAME_SIZE], context[TEXT_NAME_SIZE];
    int64_t version;
    struct digest site_id; /* vault_id of the file */
    struct vault_key site_key;
};

/* Browsers with equal settings are interchangeable, so the pool keeps them by these. Copy them with
 * launch_settings_copy, because they own their certificates. */
struct launch_settings {
    enum browser_engine engine;
    enum isolation isolation;
    int64_t vm_memory_mb; /* limits.memoryMb in the tier vm, and else 0 */
    struct viewport viewport;
    char locale[36], user_agent[513]; /* "" for the browser's own */
    char timezone[65];
    bool video, webgl;
    char *ca_certificates; /* in PEM, one after another; NULL for none */
    /* An array of client_certificate_pack's objects, each with its `origins`; NULL for none.
     * Packing is salted, so settings are compared by a hash of the origins and the stored secrets.
     */
    json_t *client_certificates;
    struct digest client_certificates_id;
    /* The identity is named only with extensions, so that no other identity gets such a browser. */
    char identity[TEXT_NAME_SIZE];
    struct launch_extension extensions[EXTENSION_MAX_COUNT];
    size_t extension_count;
    bool has_profile;
    struct launch_profile profile;
};

/* `viewport` overrides the policy's, and may be NULL. */
void launch_settings_init(struct launch_settings *settings, const struct policy *policy,
                          const struct viewport *viewport);
/* `records` is the identity's list of stored extensions, and may be NULL. */
bool launch_settings_add_extensions(struct launch_settings *settings, const char *identity,
                                    const json_t *records, struct error *err);
/* Takes `packed`. */
void launch_settings_add_client_certificate(struct launch_settings *settings, json_t *packed,
                                            struct span stored);
void launch_settings_copy(struct launch_settings *to, const struct launch_settings *from);
void launch_settings_clear(struct launch_settings *settings);
bool launch_settings_equal(const struct launch_settings *a, const struct launch_settings *b);
#define AUTO_LAUNCH_SETTINGS __attribute__((cleanup(launch_settings_clear)))

struct launch_vm {
    char qemu[PATH_MAX], kernel[PATH_MAX], modules[PATH_MAX];
    gid_t kvm_group; /* which a host that is root keeps; 0 for none */
    bool is_emulated;
};

/* programs_plan (orchestrator/sandbox/programs.h) makes one. The server then fills in the
 * descriptors and the token. */
struct launch_plan {
    struct launch_settings settings;
    char bubblewrap[PATH_MAX], chromium[PATH_MAX];
    char certutil[PATH_MAX]; /* "" without certificates; pk12util lies beside it */
    uid_t uid;               /* what a host that is root becomes */
    bool merge_memory;
    char connect_token[256]; /* "" unless an extension drives */
    int memory_events_fd;    /* the host's descriptor of its cgroup's memory.events, or -1 */
    struct launch_vm vm;     /* zeroed in any other tier */
    bool try_safeguards;     /* for `vitrine-host --check` */
    bool runs_probe;         /* vitrine-probe takes the browser's place */
};

/* How long to wait for what the plan's browser should do in `usual_ms`. */
int64_t launch_plan_patience(const struct launch_plan *plan, int64_t usual_ms);

/* The JSON is the "plan" of the message "launch". Clear a plan that was read, even after a failure.
 */
json_t *launch_plan_to_json(const struct launch_plan *plan);
bool launch_plan_from_json(const json_t *json, struct launch_plan *plan, struct error *err);
void launch_plan_clear(struct launch_plan *plan);
#define AUTO_LAUNCH_PLAN __attribute__((cleanup(launch_plan_clear)))
