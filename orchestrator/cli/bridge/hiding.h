/* Hides the servers' keys from the command of `vitrine run`.
 *
 * This process moves into user and mount namespaces of its own, in which each of key_folders.h's
 * paths is covered. So the bridge, which opens files for the command, sees no more than the command
 * does. The kernel keeps a process in there from looking into one outside, by /proc or by tracing.
 * Everything else stays: users, processes, the terminal, the network, all other files. */
#pragma once
#include "base/error.h"

/* This is permanent. Call it while the process has one thread, and exit if it fails. */
bool hiding_begin(struct error *err);
