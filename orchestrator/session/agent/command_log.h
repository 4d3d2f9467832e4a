/* Writes the entry for each command of a client. By default it has little more than the method,
 * because parameters hold scripts and typed text. */
#pragma once
#include "orchestrator/session/browser/tabs.h"
#include "orchestrator/session/core/masking.h"
#include "orchestrator/session/core/usage.h"

struct command_log;
extern const struct part command_log_part;

struct command_log *command_log_new(struct session *session, const struct masking *masking,
                                    struct usage *usage, const struct tabs *tabs);

/* `refusal` is NULL for a command that was admitted. */
bool command_log_write(struct command_log *log, const struct cdp_command *command,
                       const struct error *refusal);
