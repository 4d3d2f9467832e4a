/* Keeps the word file (data/catalog/word_file.h) in step with the catalog. It works in the
 * background: it adds the words of sealed sessions, whichever server or node sealed them, and
 * removes those of erased ones. Thread: the event loop. */
#pragma once
#include "orchestrator/data/catalog/catalog.h"

/* `on_open` takes `fd`, which is -1 after a failure, and may fire before the call returns.
 * Only ERR_UNAVAILABLE is tried again soon. */
typedef void log_opened_fn(void *user, int fd, const struct error *failure);
typedef void log_opener_fn(void *owner, const char *id, log_opened_fn *on_open, void *user);

/* Keeps its arguments. It does nothing until it is started or asked. */
struct word_index *word_index_new(uv_loop_t *loop, const char *folder, log_opener_fn *open_log,
                                  void *owner);
void word_index_start(struct word_index *index);
/* Between these it leaves the file alone, so that the owner can put one there. The first must come
 * before the index is started or asked. */
void word_index_pause(struct word_index *index);
void word_index_resume(struct word_index *index);

/* Fires once every session that is sealed now is in the index. It fails if that takes long, since
 * a search would then miss sessions. After a success, word_index_file may be read. */
void word_index_await(struct word_index *index, done_fn *on_ready, void *user);
struct catalog *word_index_file(const struct word_index *index);

/* Fires once the file no longer holds any word of an erased session. `on_done` may be NULL
 * if word_index_file is not. */
void word_index_forget_erased(struct word_index *index, done_fn *on_done, void *user);
