/* Keeps sessions off a browser that lacks a safeguard which they need (sandbox/safeguards.h). An
 * engine is tried when a session first needs a safeguard of it, and the verdict holds until the
 * browser's file or vitrine-host changes. Thread: the event loop. */
#pragma once
#include "base/os/callback.h"
#include "orchestrator/sandbox/programs.h"

enum vetting_state { VETTING_REFUSED, VETTING_PASSED, VETTING_UNDER_WAY };

struct vetting;

/* Keeps `sandbox`, and stores its verdicts in the folder `data_fd`. */
struct vetting *vetting_new(uv_loop_t *loop, const struct sandbox_settings *sandbox, int data_fd);

/* `needed` is from safeguards_required. After VETTING_UNDER_WAY, `on_tried` fires once; unless it
 * has a failure, ask again then. */
enum vetting_state vetting_ask(struct vetting *vetting, enum browser_engine engine, unsigned needed,
                               done_fn *on_tried, void *user, struct error *err);
