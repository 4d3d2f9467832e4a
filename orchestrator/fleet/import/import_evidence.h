/* An import's sessions and audit log. In the fleet, they are those of the node AUDIT_IMPORTED_NODE,
 * with the source's instance. Blocks. */
#pragma once
#include "orchestrator/fleet/import/import_job.h"

bool import_evidence_copy(const struct import_job *job, struct error *err);
