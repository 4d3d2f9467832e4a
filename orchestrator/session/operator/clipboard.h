/* Copies text out of the browser for the person in control: what is selected, or else what the page
 * has last put on the browser's clipboard, as its own "Copy" button does. */
#pragma once
#include "orchestrator/session/core/server_channel.h"
#include "orchestrator/session/operator/takeover.h"

struct clipboard;
extern const struct part clipboard_part;

struct clipboard *clipboard_new(struct session *session, struct server_channel *server,
                                const struct tabs *tabs, struct observer *observer,
                                struct takeover *takeover);

/* Unless it fails, it answers the MESSAGE_STEER `message` later, with the state {text}. */
bool clipboard_copy(struct clipboard *clipboard, json_t *message, struct error *err);
