/* Starts a server for a user who has none. */
#pragma once
#include "base/error.h"

/* Does nothing if the environment names a server or a key, or if the data folder's server answers.
 * The new server outlives this process, because other clients may come to use it. */
bool own_server_ensure(struct error *err);
