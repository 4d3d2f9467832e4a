/* The folder extensions/ of the data folder. It holds each package that an extension names, as it
 * was sent, under its SHA-256. Blocks; for any thread. */
#pragma once
#include "base/json.h"

int package_folder_make_file(int folder_fd, struct error *err); /* it has no name yet */
/* Gives such a file its name. */
bool package_folder_keep(int folder_fd, int fd, const char *sha256, struct error *err);
/* `name` is the extension's, for the message. */
int package_folder_open(int folder_fd, const char *name, const char *sha256, struct error *err);
/* Removes every file whose name is not a key of `wanted`. */
bool package_folder_sweep(int folder_fd, const json_t *wanted, struct error *err);
