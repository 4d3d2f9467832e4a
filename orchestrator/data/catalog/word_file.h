/* search.sqlite, the index of the words in sessions' logs. It is apart from the catalog, because an
 * erasure has to rewrite it, which takes seconds. The logs can give it all again, so it has no
 * migrations and is in no backup. Its connection can also read the catalog's tables.
 *
 *   logs (number, id, text, moments)   see recorder/log/words.h; `id` is "" if the log was
 * unreadable words                              the FTS5 index of `text`, by the session's number
 *   first_hit(marked, moments)         words_first_hit, as JSON text */
#pragma once
#include "orchestrator/data/catalog/catalog.h"

#define WORD_FILE "search.sqlite"

/* Begins anew if the file is damaged or has another format. Blocks. */
struct catalog *word_file_open(uv_loop_t *loop, const char *folder, struct error *err);
