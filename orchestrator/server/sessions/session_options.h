/* What a request for a session may say: the body of POST /v1/sessions. No I/O. */
#pragma once
#include "identity/policy/policy.h"

/* Clients accept only Browserbase's four regions, and this is the one that means no choice. */
#define SESSION_REGION "us-west-2"

/* The archive that a re-run answers from. */
struct rerun_source {
    int fd;              /* a copy of its own, which has no name yet */
    const json_t *about; /* see archive_read_about */
    bool is_uploaded;    /* so nothing shows that a site ever sent what it holds */
};

/* What the request leaves out is NULL, 0 or false, unless a comment says otherwise. */
struct session_options {
    const char *identity, *project;
    int64_t timeout_seconds;
    bool keep_alive;
    struct viewport viewport;
    bool has_context, persist;
    const char *context; /* "default" if the request names none */
    bool has_video, video;
    bool declines_proxies;
    const char *rerun_id; /* records/reruns.h finds its archive, and that gives `rerun` */
    const struct rerun_source *rerun;
    bool repeat;
    const json_t *allowed_domains;                  /* an array of host patterns */
    const json_t *user_metadata, *browser_settings; /* for the session's record */
};

/* Normalises `document` in place. The options borrow from it. */
bool session_options_parse(json_t *document, struct session_options *out, struct error *err);
json_t *session_options_schema(void); /* as a JSON Schema */
