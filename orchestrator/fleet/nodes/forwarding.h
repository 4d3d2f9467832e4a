/* Passes a request for another node's session on to that node, as bytes over mutual TLS. The
 * connection carries that one request and then closes, and each side stops when the other is slow.
 * If the node cannot be reached, or the session is in the bucket, the request comes back to this
 * node's own routes. store/cluster.h describes the calls. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/nodes/peer_sessions.h"
#include "orchestrator/store/cluster.h"

#define FORWARDING_MAX 4096
#define FORWARDING_MAX_FOR_KEY 2048 /* or for one session's token */

/* Finds out, without waiting for the bucket, whether the session is there. */
typedef void is_stored_fn(void *source, const char *id,
                          void (*on_known)(void *user, bool is_stored), void *user);

struct forwarding *forwarding_new(const struct node *self, struct peers *peers,
                                  struct peer_sessions *sessions,
                                  const struct subscribers *subscribers, is_stored_fn *is_stored,
                                  void *source);

bool forwarding_check_ours(const struct forwarding *all, const char *session, struct error *err);
bool forwarding_is_wanted(const struct forwarding *all, const char *session);
bool forwarding_check_room(const struct forwarding *all, const char *asker, struct error *err);
void forwarding_begin(struct forwarding *all, const struct cluster_request *request, int fd,
                      struct span begun, const struct cluster_return *back);

size_t forwarding_count(const struct forwarding *all);
/* Those that a node should not leave in the middle of: CDP sockets, and requests that change. */
size_t forwarding_count_awaited(const struct forwarding *all);
