/* What other commands share with `vitrine export`. */
#pragma once
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/command.h"
#include "recorder/evidence/trust.h"

bool evidence_cli_can_write(const char *path, struct error *err);
/* The file appears whole or not at all. "-" is standard output. */
bool evidence_cli_download(struct client_request request, const char *path, bool show_progress,
                           struct error *err);
/* The same for a bundle. */
bool evidence_cli_export(const json_t *ids, const json_t *query, const char *path,
                         bool show_progress, struct error *err);
/* The keys named by --key, else this machine's. */
bool evidence_cli_trust(const struct invocation *call, struct trust *trust, struct error *err);
/* Prints a report's problems, and fails with the first. */
bool evidence_cli_judge(const struct invocation *call, const char *subject, const json_t *report,
                        struct error *err);
