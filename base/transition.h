/* TRANSITION: lets callers that still hold JSON call the typed functions. It is about to go. */
#pragma once
#include "base/json.h"
// clang-format off
const void *transition(const void *json, const char *part);
#define OLD(x, part) _Generic((x), json_t *: transition(x, part), const json_t *: transition(x, part), default: (x))
int transition_engine(const char *name);
#define OLD_ENGINE(x) _Generic((x), char *: transition_engine((const char *)(uintptr_t)(x)), const char *: transition_engine((const char *)(uintptr_t)(x)), default: (x))
#define TRANSITION_RULES(s) ((s)->rules ? (const struct secret_rules *)transition((s)->rules, "secrets") : &(s)->allowed)
