/* An import's profiles, with every version. A head that it writes has "import": {instance, latest},
 * by which a later attempt knows the head, and whether the fleet has saved to it since. Blocks. */
#pragma once
#include "orchestrator/fleet/import/import_job.h"

/* Fails if the fleet has a profile, or a context's name, that the server has too. */
bool import_profiles_check(const struct import_job *job, struct error *err);
bool import_profiles_copy(const struct import_job *job, struct error *err);
