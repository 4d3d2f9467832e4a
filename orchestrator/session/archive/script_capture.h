/* Spools each script that a client runs, with its arguments, before the browser gets it. */
#pragma once
#include "orchestrator/session/archive/spooler.h"
#include "orchestrator/session/core/command_handler.h"

struct script_capture;
extern const struct part script_capture_part;
/* Its row has to come first, so that the last entry of the log is still the command's. */
extern const struct command_handler script_capture_commands;

struct script_capture *script_capture_new(struct session *session, struct spooler *spooler);
