/* The server's settings. They come from the defaults, the file named by --config, the environment
 * and the flags, each over the one before. docs/operating.md says what each one does. They never
 * change after the start, so any thread may read them. */
#pragma once
#include "base/json.h"
#include "orchestrator/sandbox/programs.h"

#define SETTINGS_DEFAULT_LISTEN "127.0.0.1:9444"

struct fleet_settings {
    const char *bucket;  /* NULL on a server that stands alone */
    const char *secrets; /* the same */
    const char *endpoint, *address;
    int64_t lost_seconds, upload_seconds, cache_mb;
};

/* A text that was not given, and has no default, is NULL. */
struct settings {
    json_t *document; /* which the texts and lists point into */
    const char *listen, *data, *node, *cgroup, *timestamp_url, *public_url;
    int64_t pool, max_sessions, queue_length, queue_seconds, drain_seconds, reserve_mb;
    const json_t *allow;                   /* an array of host patterns for the default identity */
    const json_t *webhooks;                /* an array of {url, secret, events}, or NULL */
    const json_t *frame_origins;           /* an array, or NULL */
    const json_t *oidc;                    /* see oidc_settings.h; or NULL */
    const char *tls_certificate, *tls_key; /* paths; both or neither */
    struct sandbox_settings sandbox;
    struct fleet_settings fleet;
};

/* `config_path` and `flags` may be NULL. */
struct settings *settings_load(const char *config_path, const json_t *flags, struct error *err);
/* From the `document` of settings that were loaded. Keeps a reference. */
struct settings *settings_from_document(json_t *document);
void settings_free(struct settings **settings);
#define AUTO_SETTINGS __attribute__((cleanup(settings_free)))

char *settings_data_folder(void); /* from the environment; NULL if it gives none. Free it. */
