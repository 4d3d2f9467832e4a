/* What the session does with a client's commands: its own checks, the log entry, and the answers to
 * those that the browser never sees. The hooks' `user` is the session. */
#pragma once
#include "cdp/relay.h"

const struct cdp_relay_hooks *commands_hooks(void);
