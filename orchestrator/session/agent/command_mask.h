/* A command's parameters as recording.commands "full" logs them. A client passes text before anyone
 * knows that it goes into a password field, so all text on its way into a field is left out; the
 * `input` entry has it if it is harmless. So are credentials and bodies. No I/O. */
#pragma once
#include "base/json.h"

void command_mask(const char *method, json_t *params);
