/* What a process finds of its own powers and surroundings. It blocks, and adds a seccomp filter. */
#pragma once
#include "base/json.h"

#define SURVEY_CALLS 512 /* the numbers that are tried */

/* Gives {bootId, kernel, capabilities, rootWritable, interfaces, descriptors, openCalls,
 * openSocketFamilies}. The last two are numbers. */
json_t *survey_take(void);
char *survey_boot_id(void); /* differs between two running kernels; the caller frees it */
