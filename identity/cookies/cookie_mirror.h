/* The cookies of one browser context. Chromium holds 3,300, and 180 of one site, and evicts past
 * that. So those that do not fit wait outside it until their site is visited, and an evicted one
 * joins them. Each map has cookies by cookie_identity. No I/O. */
#pragma once
#include "base/json.h"

#define MIRROR_SITE_ROOM 180
#define MIRROR_ROOM 2500 /* what goes in at first, which leaves room for the session's own */

struct cookie_mirror {
    json_t *held;    /* by the browser, at the last reading */
    json_t *waiting; /* none of these is held */
    json_t *leaving; /* held ones that are being taken out to make room */
    json_t *served;  /* hosts for which nothing more is to be put in */
};

void cookie_mirror_init(struct cookie_mirror *mirror, const json_t *cookies); /* all wait */
void cookie_mirror_clear(struct cookie_mirror *mirror);
void cookie_mirror_add_waiting(struct cookie_mirror *mirror, const char *identity, json_t *cookie);

/* The waiting cookies to put into the browser for `host`, or for a new context if that is NULL.
 * Where not all fit, HttpOnly ones come first. */
json_t *cookie_mirror_pick(const struct cookie_mirror *mirror, const char *host);
/* Chromium evicts cookies that it has never sent first, so in a full browser new ones do not stay.
 * This gives the cookies of other hosts, as expired, which make room if they are set before
 * `picked`. Until cookie_mirror_end_leaving, their going counts as an eviction. */
json_t *cookie_mirror_make_room(struct cookie_mirror *mirror, const char *host,
                                const json_t *picked);
void cookie_mirror_end_leaving(struct cookie_mirror *mirror);
bool cookie_mirror_lacks(struct cookie_mirror *mirror, const char *host); /* has any to pick */
void cookie_mirror_note_served(struct cookie_mirror *mirror, const char *host);

enum cookie_change {
    COOKIE_SET,
    COOKIE_RETOUCHED, /* its value is the same */
    COOKIE_REMOVED,
    COOKIE_EVICTED,
    COOKIE_RESPELLED, /* it went in, and the browser holds it under another identity */
};

/* Takes in the list of all that the browser holds, and reports each change. */
void cookie_mirror_update(struct cookie_mirror *mirror, const json_t *cookies,
                          void (*on_change)(void *user, enum cookie_change change,
                                            const char *identity, json_t *cookie),
                          void *user);
