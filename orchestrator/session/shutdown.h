/* Ends a session in order, once session_end has been called:
 *
 * 1. The parts stop, and clients get nothing more until the session is sealed.
 * 2. The video gets its last frame, and then the gate shuts.
 * 3. The storage of clients' contexts and the cookies are read, and the browser closes.
 * 4. The profile is saved.
 * 5. Once every part has finished its work, the log gets its last entry and the channels close. */
#pragma once
#include "orchestrator/session/browser/extensions.h"
#include "orchestrator/session/network/session_gate.h"
#include "orchestrator/session/storage/profile.h"
#include "orchestrator/session/video/last_frame.h"

struct shutdown;
extern const struct part shutdown_part;

struct shutdown_needs {
    struct session *session;
    struct parts *parts;
    struct server_channel *server;
    const struct masking *masking;
    struct watchdog *watchdog;
    struct usage *usage;
    struct last_frame *last_frame;
    struct session_gate *gate;
    struct context_storage *contexts;
    struct jar_reader *jar_reader;
    struct extensions *extensions;
    struct profile *profile;
};

struct shutdown *shutdown_new(struct shutdown_needs needs);
void shutdown_note_browser_exit(struct shutdown *shutdown);
