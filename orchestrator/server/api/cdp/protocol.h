/* /json/protocol: the installed Chromium's description of CDP, with Vitrine's own domain added. A
 * browser on a pipe does not serve it, so it is read from the browser's resources, which blocks the
 * loop once. */
#pragma once
#include "orchestrator/server/api/route.h"

route_fn protocol_reply;
