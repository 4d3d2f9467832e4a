/* The token in a session's connect URL: its id, a dash and a MAC of the id. Whoever has it may
 * drive that session. Every node of a fleet makes the same tokens. For any thread. */
#pragma once
#include "orchestrator/data/data_folder.h"

char *session_token_make(const struct data_folder *data, const char *id); /* the caller frees it */
/* Whether this server made the token. If so, `id` gets the session's id. */
bool session_token_read(const struct data_folder *data, const char *token, char *id,
                        size_t id_size);
