/* Things that a sandbox must not reach, made for the purpose: files, a process, sockets and shared
 * memory, which all bear one random mark. Nothing else is ever looked for. Every call blocks. */
#pragma once
#include "base/json.h"

/* Plants them for as long as this process lives, with a file in each of `folders` (which ends with
 * NULL) that is writable. Returns their description, or NULL. */
json_t *fixtures_plant(const char *const *folders, struct error *err);
void fixtures_remove(const json_t *fixtures); /* those that would outlast the process */
/* Tries each kind. Returns {KIND: whether it was reached}. */
json_t *fixtures_reach(const json_t *fixtures);
