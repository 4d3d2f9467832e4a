/* Keeps the mouse that sandbox/arguments.c declares and a client's touch emulation from undoing
 * each other. Chromium takes that mouse from its command line whenever a page gets new preferences,
 * even over an emulation. It also forgets the mouse when it is told to end an emulation, even if
 * there was none. */
#pragma once
#include "orchestrator/session/core/command_handler.h"
#include "orchestrator/session/core/parts.h"

struct touch_emulation;
extern const struct part touch_emulation_part;
extern const struct command_handler touch_emulation_commands;

struct touch_emulation *touch_emulation_new(struct session *session);
