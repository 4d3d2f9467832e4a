/* Reads a bundle once, as a stream, and notes what it holds. Nothing is unpacked, so a hostile
 * archive can fill no disk and write no file. Blocks. */
#pragma once
#include "base/json.h"

#define INVENTORY_MAX_FILES 200000

/* `path` is a ZIP, or a folder: an unpacked bundle, or one session of it. Returns an object that
 * maps each file's path to {"sha256"}, with "text" for the small files that a check has to read,
 * "chain" ({"entries", "head", "ended"} or {"fault"}) for an action log, or "fault" alone. */
json_t *inventory_read(const char *path, struct error *err);
