/* Carries the files that an MCP client names in browser_file_upload to its session. */
#pragma once
#include "base/json.h"

/* Stages each of `paths` that lies in `folder`, and replaces it by its place in the browser. The
 * others stay as they are, for the session to judge. `folder` is a real path. */
bool local_files_stage(const char *folder, const char *session, json_t *paths, struct error *err);
