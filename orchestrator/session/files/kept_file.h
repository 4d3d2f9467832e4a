/* A file that enters or leaves the browser, as evidence: it gets an id, and is copied into the
 * session's folder and hashed. The copy is what the policy's rules are checked on, because the
 * browser could still change the original. All but kept_file_init block. */
#pragma once
#include "identity/policy/file_rules.h"
#include "orchestrator/session/files/file_copy.h"

struct kept_file {
    const char *kind; /* "download" or "upload" */
    char id[16];
    char name[260];   /* its own, as text; never a path on this machine */
    char path[48];    /* in the bag; plain ASCII */
    bool is_nameless; /* a request sent it without a name, so `name` is from the URL */
    int64_t size;
    struct digest digest; /* "" until it is kept */
    struct file_copy copy;
};

void kept_file_init(struct kept_file *file, const char *kind, struct span name);

/* Copies what a growing file has so far, to leave less for kept_file_keep. If that call never
 * comes, clear the copy. */
bool kept_file_begin(struct kept_file *file, const struct file_rules *rules, int fd,
                     struct error *err);
bool kept_file_keep(struct kept_file *file, const struct file_rules *rules, int fd,
                    struct error *err);
bool kept_file_keep_bytes(struct kept_file *file, const struct file_rules *rules,
                          struct span content, struct error *err);
