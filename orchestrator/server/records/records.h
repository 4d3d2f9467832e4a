/* Finds sessions for a principal, whether they run or are stored, on this node or another.
 *
 * A session is reported as {record, attention}. The record is as in store/session_store.h.
 * `attention` is there only if the session is known to be running: it is the host's latest {holder,
 * handoff, approvals}, or {} before the first. Thread: the event loop. */
#pragma once
#include "orchestrator/server/access/principal.h"
#include "orchestrator/store/cluster.h"
#include "orchestrator/store/session_store.h"

struct registry;
/* Keeps its arguments. */
struct records *records_new(uv_loop_t *loop, struct session_store *store, struct cluster *cluster,
                            struct registry *registry);

enum records_detail {
    RECORDS_BRIEF,      /* a running session's record lacks its usage and files */
    RECORDS_WITH_USAGE, /* a running session first reports both */
    RECORDS_LATEST,     /* as the first, with the holds that other nodes have only just set */
};

/* Fails with ERR_NOT_FOUND unless `principal` may see the session. For a session that is ending,
 * it waits for the seal. */
void records_find(struct records *records, struct principal *principal, const char *id,
                  enum records_detail detail, result_fn *on_found, void *user);
/* The result is an array of the sessions that `principal` may see, newest first. `given` maps the
 * names of filters to their text, as in GET /v1/sessions. */
void records_list(struct records *records, struct principal *principal, const json_t *given,
                  result_fn *on_listed, void *user);
/* The result is an array of the bare records of the array `ids`, without repeats. Fails unless
 * `principal` may see each session, and each is sealed. */
void records_find_sealed(struct records *records, struct principal *principal, const json_t *ids,
                         result_fn *on_found, void *user);
/* The result is {sessions, durationMs, proxyBytes, browserMinutes}, over the sessions of `identity`
 * that `principal` may see. */
void records_sum_usage(struct records *records, const struct principal *principal,
                       const char *identity, result_fn *on_summed, void *user);

bool records_is_open(const struct records *records, const char *id); /* here, and not sealed yet */
