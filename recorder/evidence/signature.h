/* The last step of a seal. It is apart from the rest so that the server, which holds the key, links
 * no code that parses a session's content. */
#pragma once
#include "recorder/log/minisign.h"

/* Signs the tag manifest, which is all that the holder of the key reads. Blocks. */
bool signature_write(int dir_fd, const char *id, const struct minisign_secret *key,
                     struct digest *signed_hash, struct error *err);
