/* Reads cookies as browsers' tools save them, telling the format from the content: cookies.txt, a
 * JSON list, or a Playwright state file. No I/O. */
#pragma once
#include "base/json.h"
#include "base/text.h"

#define COOKIE_FILE_LIMIT ((size_t)16 << 20)

/* Returns {"cookies", "origins": [{origin, localStorage, indexedDB}], "skipped": [{line, name,
 * reason}]}. What is bad, expired or outside the policy's cookies.keep is skipped, and never with
 * its value. A file that leaves nothing is an error. */
json_t *cookie_file_read(struct span raw, const struct text_list *keep, int64_t now_seconds,
                         struct error *err);
