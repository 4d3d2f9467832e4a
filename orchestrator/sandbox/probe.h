/* Proves that a sandbox works, by starting a browser in one and asking for its version. Blocks. */
#pragma once
#include "base/json.h"

/* Returns the browser's name and version, which the caller frees. */
char *probe_engine(const json_t *settings, const char *engine, struct error *err);

/* Runs one of Vitrine's programs with --check, and returns what it printed. */
char *probe_helper(const char *name, const json_t *input, struct error *err);

/* The other end, `vitrine-host --check`: a process of its own, since it gives up root. */
int probe_main(void);
