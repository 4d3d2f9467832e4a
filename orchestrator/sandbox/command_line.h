/* A command line that is being built, as a JSON array of strings. */
#pragma once
#include "base/json.h"

static inline void command_line_add(json_t *arguments, const char *const *list) {
    for (; *list; list++)
        json_array_append_new(arguments, json_string(*list));
}

#define ADD(arguments, ...) command_line_add(arguments, (const char *const[]){__VA_ARGS__, NULL})
#define ADD_FORMAT(arguments, ...) json_array_append_new(arguments, json_sprintf(__VA_ARGS__))
