/* The rules on files that enter or leave a browser. `section` is "downloads" or "uploads". */
#pragma once
#include "base/json.h"

#define FILE_RULES_MAX_DOWNLOAD ((int64_t)2000 << 20)
#define FILE_RULES_MAX_UPLOAD ((int64_t)512 << 20)
#define FILE_RULES_MAX_FILES 1000

bool file_rules_check_type(json_t *value, struct error *err); /* a shape's `check` for `types` */

/* What is known before any byte has come. `count` is of the files that are taken already. */
bool file_rules_admit(const json_t *policy, const char *section, const char *name, size_t count,
                      struct error *err);
int64_t file_rules_max_bytes(const json_t *policy, const char *section);
bool file_rules_admit_size(const json_t *policy, const char *section, int64_t size,
                           struct error *err);
/* The content has to be of an allowed type too, and one that fits the name, unless that is NULL.
 * Blocks. */
bool file_rules_admit_content(const json_t *policy, const char *section, const char *name, int fd,
                              struct error *err);
