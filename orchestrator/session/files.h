/* Files that enter or leave the browser, as evidence: named by Vitrine, hashed and logged. */
#pragma once
#include "orchestrator/session/session.h"

struct kept_file {
    const char *kind; /* download or upload */
    char id[16];
    char name[260]; /* its own, as text; never a path on this machine */
    char path[48];  /* in the bag; plain ASCII */
    int64_t size;
    struct digest digest; /* "" until it is kept */
};

void files_name(struct kept_file *file, const char *kind, struct span name);
/* Copies the rest of `fd` into the session's folder. Blocks. */
bool files_keep(struct kept_file *file, int fd, struct error *err);
/* Logs the file with `fields`, which it takes, and lists it. Only "allow" makes it available. */
bool files_record(struct session *session, const struct kept_file *file,
                  const struct action *action, json_t *fields, const char *verdict,
                  const char *why);
