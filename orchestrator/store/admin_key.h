/* admin.key in the data folder, where the command line finds the first API key. Blocks. */
#pragma once
#include "orchestrator/data/audit_log.h"

bool admin_key_is_written(const struct data_folder *data, const char *key);
/* Also writes the key's creation to the audit log. */
bool admin_key_write(const struct data_folder *data, struct audit_log *audit, const char *key,
                     struct error *err);
