/* One Chromium in namespaces of its own, or in a virtual machine inside them (tier.h). Thread: the
 * event loop. */
#pragma once
#include "base/os/loop.h"
#include "orchestrator/sandbox/inside/layout.h"
#include "orchestrator/wire/launch_plan.h"

struct sandbox;

struct sandbox_events {
    /* The namespaces exist and the handles are there. The browser waits for sandbox_release. */
    void (*on_prepared)(void *user);
    /* Once, last. `why` is what to say if this came before the browser was ready. */
    void (*on_exit)(void *user, const struct error *why);
    /* For a plan with extensions, once root is given up: the folder that holds them, or NULL. */
    const char *(*unpack)(void *user, struct error *err);
    /* Optional. Fires from sandbox_release on, and before on_exit. */
    void (*on_report)(void *user, struct report report, bool is_from_guest);
};

/* If the calling process is root, it becomes the plan's uid
 * here, permanently. Sets *cdp_fd, which the caller owns. Keeps `plan`, `events` and `user`. */
struct sandbox *sandbox_start(uv_loop_t *loop, const struct launch_plan *plan,
                              const struct sandbox_events *events, void *user, int *cdp_fd,
                              struct error *err);

/* Borrowed. The folders are hostile: open what is in them with file_open alone. They outlive the
 * browser, until sandbox_free. */
int sandbox_handle(const struct sandbox *sandbox, enum sandbox_handle handle);
int sandbox_take_gate(struct sandbox *sandbox);
int64_t sandbox_bytes_in(const struct sandbox *sandbox, enum sandbox_handle folder);
bool sandbox_set_niceness(const struct sandbox *sandbox, int niceness); /* false: try again later */

bool sandbox_release(struct sandbox *sandbox, struct error *err);
void sandbox_set_frozen(struct sandbox *sandbox, bool is_frozen); /* stops all of its processes */
void sandbox_kill(struct sandbox *sandbox); /* leads to on_exit, when no process is left */
void sandbox_free(struct sandbox *sandbox); /* only after on_exit; accepts NULL */
