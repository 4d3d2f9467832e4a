/* Finds the running session that a request names, by its id or by its token. */
#pragma once
#include "orchestrator/server/api/route.h"
#include "orchestrator/server/records/records.h"
#include "orchestrator/server/sessions/registry.h"
#include "orchestrator/store/cluster.h"

struct session_lookup {
    const struct registry *registry;
    struct records *records;
    const struct cluster *cluster;
    const struct data_folder *data; /* to check tokens */
};

/* The session in the route's first parameter, if the key may see it and it runs. Otherwise this
 * returns NULL, and answers the request with the cause. */
struct active_session *session_lookup_running(const struct session_lookup *lookup,
                                              struct request *request);

struct active_session *session_lookup_token(const struct session_lookup *lookup, const char *token,
                                            struct error *err);

/* Fails if the record is of a session that runs on another node. A request for such a session is
 * served here only if that node could not be reached. */
bool session_lookup_check_reached(const struct session_lookup *lookup, const json_t *record,
                                  struct error *err);
