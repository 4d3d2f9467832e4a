/* The browsers of MCP clients. Each session names its client in its userMetadata, so the server
 * keeps no table, and a client finds its browser again after a restart of the server.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/sessions/starting.h"

struct tool_browsers;

struct browser_wish {
    struct principal *principal;
    const char *client;   /* its Mcp-Session-Id, or NULL */
    const char *identity; /* or NULL */
    bool is_extra;        /* it is another one than the client's own */
};

struct tool_browsers *tool_browsers_new(struct registry *registry, struct starting *starting);

/* The client's own browser, if that is running. */
struct active_session *tool_browsers_find(const struct tool_browsers *browsers,
                                          struct browser_wish wish);
/* Calls that wish for the client's own browser while it starts all get the same one. */
void tool_browsers_start(struct tool_browsers *browsers, struct browser_wish wish,
                         start_fn *on_started, void *user);
/* Ends all that the client has started on this server. */
void tool_browsers_release(struct tool_browsers *browsers, const struct principal *principal,
                           const char *client);
