/* Runs this folder's scripts in an isolated world of every frame, and passes their reports on.
 * Clients are not told of that world, and may not name it. */
#pragma once
#include "orchestrator/session/browser/tabs.h"

/* The scripts tell a person's pointer by this pen angle, which no mouse has. */
#define OBSERVER_PERSON_TWIST 1
#define OBSERVER_FILES_LIMIT ((size_t)128 << 20) /* in bytes, of the files in one report */
#define OBSERVER_SCRIPT_URL "vitrine:observer"
#define OBSERVER_NAME_LIMIT 120
#define OBSERVER_FIELDS "globalThis[Symbol.for('fields')]"
#define OBSERVER_AIDS "globalThis[Symbol.for('aids')]" /* what takeover_aids.js returns */
#define OBSERVER_SEND "globalThis[Symbol.for('send')]" /* takes a report as JSON text */
/* Each script holds one function, and this gives it to a %.*s without its final semicolon. */
#define OBSERVER_FUNCTION(script) (int)(strrchr(script, '}') - (script)) + 1, script

struct observer;
extern const struct part observer_part;
extern const struct command_handler observer_commands;

/* A renderer wrote the report, so take only known fields from it, each with a limit. */
struct page_report {
    const struct target *target;
    int64_t context; /* the execution context that sent it */
    const char *type;
    const json_t *fields;
    struct span stack; /* of the script that fired the event; absent for real input */
    bool with_place;   /* its entry has to say where the element is, for a re-run */
};

struct observer_events {
    void (*on_report)(void *user, const struct page_report *report);
};

struct observer *observer_new(struct session *session, struct tabs *tabs);
void observer_subscribe(struct observer *observer, const struct observer_events *events,
                        void *user);

/* Runs `source` in the isolated world of each of a target's frames, now and in every new document.
 */
void observer_add_script(const struct session *session, const struct target *target,
                         const char *source);
/* Runs `expression` in the isolated world of each of a target's frames. */
void observer_evaluate(const struct observer *observer, const char *target, const char *expression);
/* The same, with a reply for each frame that is in the CDP session `reply->session`.
 * Returns the number of replies to come. In `expression`, OBSERVER_FIELDS names what fields.js
 * returns. */
size_t observer_ask(const struct observer *observer, const char *target, const char *expression,
                    cdp_reply_fn *on_reply, void *user);
/* The element that a report is about, as the fields {tab, role, name} of an entry. */
json_t *observer_describe(const struct journal *journal, const struct page_report *report);
