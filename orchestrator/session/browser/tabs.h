/* The host's own view of the browser. It attaches to every tab, cross-site frame and worker, holds
 * each until its subscribers have set it up, and decides which tab is on show. */
#pragma once
#include "orchestrator/session/core/command_handler.h"
#include "orchestrator/session/core/watchdog.h"

#include <sys/queue.h>

struct tabs;
extern const struct part tabs_part;
extern const struct command_handler tabs_commands;

struct target {
    TAILQ_ENTRY(target) link;
    char id[CDP_ID_SIZE];
    char session[CDP_ID_SIZE]; /* the host's CDP session on it */
    char context[CDP_ID_SIZE]; /* its browser context; "" for the default one */
    /* Tabs count from 1 in the order of opening. A frame or a worker has the number of its tab, or
     * 0 if it has none. */
    int tab;
    bool is_tab, is_worker;
};

struct tabs_events {
    /* The target has not run a script yet, and commands that are sent now take effect first. */
    void (*on_attached)(void *user, const struct target *target);
    void (*on_detached)(void *user, const struct target *target);
    /* An event has come on the host's session with the target. */
    void (*on_target_event)(void *user, const struct target *target,
                            const struct cdp_message *event);
    void (*on_tab_shown)(void *user, const struct target *tab); /* the video follows this tab */
};

struct tabs *tabs_new(struct session *session, struct watchdog *watchdog);
void tabs_subscribe(struct tabs *tabs, const struct tabs_events *events, void *user);

/* Each returns NULL if there is no such target. A target is valid until the next CDP event. */
const struct target *tabs_find(const struct tabs *tabs, const char *id);
const struct target *tabs_find_number(const struct tabs *tabs, int number);
const struct target *tabs_shown(const struct tabs *tabs);
/* The tab or frame that a client's command addresses or names. */
const struct target *tabs_find_addressed(const struct tabs *tabs,
                                         const struct cdp_command *command);
/* Steps through all targets. Start with NULL. */
const struct target *tabs_next(const struct tabs *tabs, const struct target *after);

int tabs_number(const struct tabs *tabs, const char *id); /* that target's `tab`, or 0 */
int tabs_shown_number(const struct tabs *tabs);
bool tabs_is_top_frame(const struct tabs *tabs, const char *frame);
size_t tabs_count(const struct tabs *tabs);

void tabs_show(struct tabs *tabs, int number);
/* Sends a command to every tab and frame. Borrows `params`, which may be NULL. */
void tabs_call_all(struct tabs *tabs, const char *method, json_t *params);
