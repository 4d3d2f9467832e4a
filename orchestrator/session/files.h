/* Files that enter or leave the browser, as evidence: named by Vitrine, hashed and logged. */
#pragma once
#include "orchestrator/session/file_copy.h"
#include "orchestrator/session/session.h"

struct kept_file {
    const char *kind; /* download or upload */
    char id[16];
    char name[260];   /* its own, as text; never a path on this machine */
    char path[48];    /* in the bag; plain ASCII */
    bool is_nameless; /* a request sent it without a name, so `name` is from the URL */
    int64_t size;
    struct digest digest; /* "" until it is kept */
    struct file_copy copy;
};

void files_name(struct kept_file *file, const char *kind, struct span name);
/* Copies what a growing file has so far, to leave less for files_keep. If that never comes, clear
 * the copy. Blocks. */
bool files_begin_keeping(struct kept_file *file, const json_t *policy, int fd, struct error *err);
/* Copies the rest of `fd`, or `size` bytes of it, into the session's folder, and checks that copy
 * against the policy: the browser could still change the original. Blocks. */
bool files_keep(struct kept_file *file, const json_t *policy, int fd, int64_t size,
                struct error *err);
bool files_keep_bytes(struct kept_file *file, const json_t *policy, struct span content,
                      struct error *err);
/* Logs that the file is on its way, so that the seal can account for it if the host dies. `action`
 * is as for files_record, which has to follow. `url` may be NULL. */
void files_announce(struct session *session, const struct kept_file *file,
                    const struct action *action, const json_t *url);
/* Logs the file with `fields`, which it takes, and lists it. With a `failure` it is not available.
 * Returns its entry in the list, or NULL if it could not be logged or listed. */
json_t *files_record(struct session *session, const struct kept_file *file,
                     const struct action *action, json_t *fields, const struct error *failure);
