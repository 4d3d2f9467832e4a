/* Takes a session from the server's MESSAGE_LAUNCH to its running state, and holds it to its time
 * limit.
 *
 * LAUNCHING: the recorder and the sandbox start, the host confines itself, the stored site data
 * goes in, and the browser starts and loads its extensions. READY:     the host waits in the pool
 * for MESSAGE_BEGIN. STARTING:  the cookies and any imported site data go in. RUNNING:   the log
 * gets its first entry, and the parts start. */
#pragma once
#include "orchestrator/session/agent/commands.h"
#include "orchestrator/session/agent/extension_endpoint.h"
#include "orchestrator/session/core/sandbox_reports.h"
#include "orchestrator/session/rerun/replayer.h"
#include "orchestrator/session/shutdown.h"

struct startup;
extern const struct part startup_part;

struct startup_needs {
    struct session *session;
    struct parts *parts;
    struct server_channel *server;
    struct recording *recording;
    struct extensions *extensions;
    struct profile *profile;
    struct session_gate *gate;
    struct commands *commands;
    struct clients *clients;
    struct extension_endpoint *endpoint;
    struct shutdown *shutdown;
    struct replayer *replayer;
    struct sandbox_reports *reports;
};

struct startup *startup_new(struct startup_needs needs);
