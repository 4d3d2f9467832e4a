/* Which local folder a client has named for each download. No I/O. */
#pragma once
#include "base/json.h"
#include "cdp/message.h"

struct folders {
    json_t *by_context; /* {path, byGuid}, or null where it named none; "" is the default context */
    json_t *contexts;   /* of tabs by their id, and of downloads by their guid */
};

void folders_init(struct folders *folders);
void folders_clear(struct folders *folders);

/* For either setDownloadBehavior, which it changes so that the session reports downloads. */
void folders_note_behavior(struct folders *folders, json_t *command);
/* Returns a new {path, byGuid} if the event says that a download for that folder is complete. */
json_t *folders_note_event(struct folders *folders, const struct cdp_message *event);
