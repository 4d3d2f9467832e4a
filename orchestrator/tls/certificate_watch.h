/* Keeps the server's certificate as its two files have it. It reads them by their paths every
 * second, which also finds a swapped symlink, a new mount and a change on a network disk, where
 * inotify does not. A pair that cannot be used is logged once, and the last good one stays.
 * Thread: the event loop; the files are read on another. */
#pragma once
#include "base/os/loop.h"
#include "orchestrator/tls/certificate_pair.h"

struct certificate_watch;

/* Fails unless the files hold a good pair now. Keeps the paths, and lasts as long as the process.
 * Blocks. */
struct certificate_watch *certificate_watch_new(uv_loop_t *loop, const char *chain_path,
                                                const char *key_path, struct error *err);
/* Borrowed until the loop's next turn. */
const struct certificate_pair *certificate_watch_current(const struct certificate_watch *watch);
