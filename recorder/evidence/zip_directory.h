/* A ZIP names each file twice: before its content, and in the directory at its end. libarchive goes
 * by the first and unzip by the second, so a bundle could verify and yet unpack as other files.
 * Blocks. */
#pragma once
#include "base/error.h"

#include <stdint.h>

/* Whether the directory lists just `entries` entries, each as it stands before its content. */
bool zip_directory_agrees(int fd, int64_t entries, struct error *err);
