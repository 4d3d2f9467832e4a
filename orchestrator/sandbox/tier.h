/* How a browser is launched for each value of browser.isolation. Every tier runs in bubblewrap
 * under vitrine-init, and gives the host the same pipe, gate and folders. So no code outside this
 * folder asks which tier it has. */
#pragma once
#include "orchestrator/wire/launch_plan.h"

/* The server's settings that concern every sandbox. */
struct sandbox_settings {
    const char *chromium_shell, *chromium_full; /* NULL to search PATH */
    const char *vm_kernel;                      /* NULL for the newest in /boot */
    uid_t uid;
    bool merge_memory, vm_emulate;
};

#define TIER_MAX_PROGRAMS 3

struct tier_program {
    const char *name, *path; /* one of Vitrine's programs, and where the sandbox has it */
};

/* The functions are optional. */
struct tier {
    struct tier_program programs[TIER_MAX_PROGRAMS + 1]; /* ends with an empty row */
    const char *browser_root;                            /* see mounts.h */
    /* In the server: adds to the plan what the tier needs of the machine, or says what it lacks. */
    bool (*plan)(const struct sandbox_settings *settings, struct launch_plan *plan,
                 struct error *err);
    void (*add_mounts)(json_t *arguments, const struct launch_plan *plan);
    /* The words that come between vitrine-init and the browser's command line. */
    void (*add_starter)(json_t *arguments, const struct launch_plan *plan);
};

extern const struct tier vm_tier;
const struct tier *tier_of(const struct launch_plan *plan);
