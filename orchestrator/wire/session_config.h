/* What a host needs to begin a session: the server's decision on admission. It travels as
 * MESSAGE_BEGIN. No I/O. */
#pragma once
#include "identity/policy/policy.h"
#include "profiles/vault.h"

/* The profile that the session starts from; handover.h has its files. */
struct session_config_profile {
    char context[TEXT_NAME_SIZE];
    int64_t version;  /* 0 if none is stored yet */
    bool has_jar_key; /* that version has a cookie jar */
    struct vault_key jar_key;
    bool has_write_key; /* the session holds the lease, and saves under this key */
    struct vault_key write_key;
};

/* A re-run answers every request from the archive HANDOVER_RERUN. */
enum session_rerun { RERUN_NONE, RERUN_WITH_AGENT, RERUN_BY_ITSELF };

/* It starts zeroed, and holds a reference to each thing that it points to. */
struct session_config {
    json_t *record; /* the session as the API shows it; the host gives it to clients */
    const struct policy *policy;
    json_t *secrets;         /* the values of the policy's secrets, by name */
    json_t *allowed_domains; /* the request's browserSettings.allowedDomains, or NULL */
    json_t *baseline; /* see baseline.h; the server adds it to the message, or leaves it out */
    int64_t timeout_seconds;
    int server_port;        /* Vitrine's own, which the gate never opens */
    int64_t disk_low_bytes; /* the disk counts as full with less free space than this */
    struct session_config_profile profile;
    struct digest
        spool_key; /* for recorder/archive/spool.h; "" from a server that knows no archive */
};

json_t *session_config_to_json(const struct session_config *config); /* with its "type" */
/* After a failure, `config` is left zeroed. */
bool session_config_from_json(const json_t *message, struct session_config *config,
                              struct error *err);
void session_config_clear(struct session_config *config); /* also wipes the keys */
#define AUTO_SESSION_CONFIG __attribute__((cleanup(session_config_clear)))

/* These read the record. */
const char *session_config_id(const struct session_config *config);
const char *session_config_key(const struct session_config *config);  /* its creator's key's name */
bool session_config_keeps_alive(const struct session_config *config); /* it outlives its clients */
enum session_rerun session_config_rerun(const struct session_config *config);
bool session_config_is_login(const struct session_config *config); /* a person signs in by it */
