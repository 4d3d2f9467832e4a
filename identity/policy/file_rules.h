/* A policy's `downloads` and `uploads`: the rules on files that enter or leave a browser. */
#pragma once
#include "base/json.h"
#include "base/text.h"

#define FILE_RULES_MAX_DOWNLOAD ((int64_t)2000 << 20)
#define FILE_RULES_MAX_UPLOAD ((int64_t)512 << 20)
#define FILE_RULES_MAX_FILES 1000

struct file_rules {
    const char *section; /* "downloads" or "uploads" */
    bool allow;
    struct text_list types; /* every type is allowed if the list is left out */
    int64_t max_bytes, max_files;
};

bool file_rules_check_type(json_t *value, struct error *err); /* a schema's `check` for `types` */

/* Checks what is known before any byte has come. `count` is the number of files that the session
 * has taken already. `name` is NULL for a file without one. */
bool file_rules_allow_name(const struct file_rules *rules, const char *name, size_t count,
                           struct error *err);
bool file_rules_allow_size(const struct file_rules *rules, int64_t size, struct error *err);
/* The content has to be of an allowed type too, and of one that fits the name. Blocks. */
bool file_rules_allow_content(const struct file_rules *rules, const char *name, int fd,
                              struct error *err);
