/* The connection to the session's browser, and what its events have said about the tabs. Each call
 * runs the event loop until it has its answer. */
#pragma once
#include "base/os/channel.h"
#include "cdp/message.h"

#define BROWSER_MAX_TABS 256
#define BROWSER_CALL_MS 30000

struct tab {
    char id[CDP_ID_SIZE];      /* also that of its main frame */
    char session[CDP_ID_SIZE]; /* "" until it is attached */
    json_t *info;              /* its TargetInfo */
    json_t *dialog, *chooser;  /* the event that opened one which is still open, or NULL */
    json_t *requests;          /* those that the current tool has caused and that still load */
    bool is_loading;
    int64_t document; /* changes with each navigation */
};

struct browser {
    struct channel *host;
    struct timer *deadline;
    struct bytes message;
    bool is_accepted, is_closed, is_late;
    int64_t last_id, awaited_id, last_document;
    json_t *reply;
    struct tab *tabs[BROWSER_MAX_TABS], *current; /* `current` is NULL if no tab is open */
    size_t tab_count;
    json_t *notices;   /* sentences that the agent has not been told yet, as keys */
    json_t *downloads; /* a sentence for each */
    int64_t approvals; /* how many requests wait for a person */
    bool has_new_approval, has_lost_tab; /* during the current tool */
};

/* Takes `fd`. `browser` starts zeroed. */
void browser_init(struct browser *browser, int fd);
bool browser_connect(struct browser *browser, const char *key, struct error *err);

/* Takes `params`. `session` and `params` may be NULL. It fails with ERR_CONFLICT as soon as a
 * dialog or an approval holds up the current tab, because the answer would wait for those. */
json_t *browser_call(struct browser *browser, const char *session, const char *method,
                     json_t *params, struct error *err);
json_t *browser_call_within(struct browser *browser, int64_t limit_ms, const char *session,
                            const char *method, json_t *params, struct error *err);
/* The same for the current tab, without the result. */
bool browser_do(struct browser *browser, const char *method, json_t *params, struct error *err);

/* Returns whether `is_done` became true in time. */
bool browser_wait(struct browser *browser, bool (*is_done)(const struct browser *browser),
                  int64_t limit_ms);
void browser_sleep(struct browser *browser, int64_t ms);

bool browser_is_held_up(const struct browser *browser);
bool browser_open_tab(struct browser *browser, struct error *err); /* and makes it current */
void browser_add_notice(struct browser *browser, const char *sentence);
