/* Helpers for the Criterion tests. */
#pragma once
#include "base/json.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <criterion/criterion.h>

#define assert_contains(text, part) \
    cr_assert(strstr(text, part), "\"%s\" lacks \"%s\"", (const char *)(text), (const char *)(part))

json_t *unit_json(const char *text);   /* written with ' for ", to spare the backslashes */
uint32_t unit_random(uint32_t *state); /* seeded, so a failure repeats */

struct scratch {
    char path[64];
    int fd;
};

struct scratch scratch_new(void);
void scratch_remove(struct scratch *scratch);
#define AUTO_SCRATCH __attribute__((cleanup(scratch_remove)))

/* The rows of a file in tests/inputs after its header, each an array of its cells. */
json_t *unit_table(const char *name);
const char *unit_cell(const json_t *row, size_t index);
