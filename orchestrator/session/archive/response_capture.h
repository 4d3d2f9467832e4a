/* Spools every request and response of a session whose archive is full.
 *
 * The browser has two ways to give a body. It streams one only from the moment at which it is
 * asked, which may be too late, and it keeps whole ones only up to a size. So bodies that can be
 * large or endless are streamed, and any that did not arrive whole is asked for at its end. */
#pragma once
#include "orchestrator/session/archive/spooler.h"
#include "orchestrator/session/browser/tabs.h"

struct response_capture;
extern const struct part response_capture_part;

struct response_capture *response_capture_new(struct session *session, struct spooler *spooler,
                                              struct tabs *tabs);
