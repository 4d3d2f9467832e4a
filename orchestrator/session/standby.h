/* limits.standbySeconds: freezes the browser while nobody needs it. Whatever is sent to the browser
 * wakes it first, so no other part has to know whether it is frozen. */
#pragma once
#include "orchestrator/session/files/downloads.h"
#include "orchestrator/session/network/approvals.h"
#include "orchestrator/session/video/screencast.h"

struct standby;
extern const struct part standby_part;

struct standby *standby_new(struct session *session, struct server_channel *server,
                            struct tabs *tabs, const struct screencast *screencast,
                            const struct downloads *downloads, const struct approvals *approvals);
