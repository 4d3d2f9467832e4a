/* Rewrites a browser's plain HTTP requests for an HTTP proxy, since proxies commonly refuse CONNECT
 * to any port but 443. Every request gets the host that the gate judged, whatever it names. No I/O.
 */
#pragma once
#include "identity/net/proxy.h"

struct forward;

struct forward *forward_new(const struct proxy *proxy, const struct host *host, int port);
void forward_free(struct forward *forward);

/* Appends what to send to the proxy. False if the bytes are not requests that may be forwarded. */
bool forward_request(struct forward *forward, struct span in, struct bytes *out);
/* Overwrites the credentials in a piece of a response: some proxies' error pages quote the request.
 */
void forward_conceal(const struct forward *forward, char *piece, size_t len);
