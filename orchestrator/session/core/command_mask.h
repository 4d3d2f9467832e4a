/* A command's parameters as recording.commands "full" logs them. A client passes text before anyone
 * knows that it goes into a password field, so all text on its way into a field is left out; the
 * `input` entry has it if it is harmless. So are credentials and bodies. No I/O. */
#pragma once
#include "base/json.h"

void command_mask(const char *method, json_t *params);

/* Masks only what a script assigns to a field's value: a literal, or else its text arguments. Such
 * an assignment causes no event, so nobody may ever learn that the field was a masked one. */
void command_mask_assignments(json_t *params);
