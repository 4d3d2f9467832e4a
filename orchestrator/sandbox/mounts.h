/* The arguments with which bubblewrap builds a sandbox's files. `root` is the folder that the
 * browser will see as its root: "", or the one that is shared with a guest. */
#pragma once
#include "orchestrator/sandbox/command_line.h"
#include "orchestrator/wire/launch_plan.h"

void mounts_add_libraries(json_t *arguments, const char *root);
void mounts_add_scratch(json_t *arguments);
/* `folder` holds the plan's extensions. */
void mounts_add_extensions(json_t *arguments, const struct launch_plan *plan, const char *folder);
void mounts_add_certificate_tools(json_t *arguments, const struct launch_plan *plan);
void mounts_add_browser(json_t *arguments, const struct launch_plan *plan, const char *root);
/* From one of bubblewrap's descriptors, so it does not matter who may enter the file's folder. */
void mounts_add_copy(json_t *arguments, int fd, const char *root, const char *path);
