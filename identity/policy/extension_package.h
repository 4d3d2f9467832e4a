/* An extension as a ZIP, or as a CRX, which is a ZIP behind a signature that is not checked. The
 * manifest is at the top, or in the one folder that holds everything. Every call blocks. */
#pragma once
#include "base/json.h"

#define EXTENSION_MAX_UNPACKED ((int64_t)256 << 20)
#define EXTENSION_MAX_FILES 10000

/* Reads all of it, and writes nothing. Returns {title, version, permissions, worker, ruleSets,
 * files, size}. */
json_t *extension_package_inspect(struct span package, struct error *err);
bool extension_package_unpack(struct span package, int folder_fd, struct error *err);
/* Appends a ZIP of the folder. The same names and contents give the same bytes. */
bool extension_package_pack(int folder_fd, struct bytes *out, struct error *err);
