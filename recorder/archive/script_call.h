/* What a CDP command that runs a script comes to. Client libraries wrap an agent's script in their
 * own, and run many of their own besides. They are known by their look, which an agent could copy;
 * so the archive keeps their calls too, and only readers skip them. No I/O. */
#pragma once
#include "base/json.h"

struct script_call {
    json_t *source;    /* a string */
    json_t *arguments; /* an array of plain values; a string if they could not be parsed */
    bool is_library;
};

/* `source` is the command's script as a string, and `arguments` are its CallArguments as written.
 */
struct script_call script_call_read(json_t *source, struct span arguments);
void script_call_clear(struct script_call *call);
#define AUTO_SCRIPT_CALL __attribute__((cleanup(script_call_clear)))
