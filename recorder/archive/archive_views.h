/* An archive in other forms. Each function reads the archive `fd` and writes to `out_fd`, and is
 * given the server's order. Blocks. */
#pragma once
#include "base/json.h"

bool archive_write_har(int fd, const json_t *order, int out_fd, struct error *err); /* HAR 1.2 */
bool archive_write_notes(int fd, const json_t *order, int out_fd,
                         struct error *err); /* see notes.h */
/* All that was sent or run in the log's entry {seq}: a body, messages, or a script and its
 * arguments. It writes nothing if there is no such content. */
bool archive_write_entry(int fd, const json_t *order, int out_fd, struct error *err);
