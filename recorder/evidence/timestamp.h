/* Checks RFC 3161 timestamps. A bag's own is for its payload manifest. One that came after the seal
 * is for its tag manifest, and lies beside the bag as ID.tsr, with the signature ID.tsr.minisig. */
#pragma once
#include "base/json.h"

#define TIMESTAMP_LATE ".tsr"
#define TIMESTAMP_LATE_LIMIT ((size_t)64 << 10) /* so that it fits a line of the audit log */

struct authorities;
/* The certificates to trust, from a file in PEM or DER. Blocks. */
struct authorities *authorities_read(const char *path, struct error *err);
void authorities_free(struct authorities *authorities); /* accepts NULL */

/* Returns {time, authority} if `answer` is a granted timestamp for `content`, and comes from one of
 * `trusted`. That may be NULL; then nothing shows who made it, and `authority` is null. */
json_t *timestamp_check(struct span answer, struct span content, struct authorities *trusted,
                        struct error *err);
