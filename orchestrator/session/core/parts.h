/* The parts of a session, and the ordered table that drives them. A module that is a part exports
 * a `struct part` named after it, and session.c gives it a row. */
#pragma once
#include "cdp/message.h"

/* Each function is optional, and gets the row's object as `user`. */
struct part {
    void (*launch)(void *user); /* the browser has been let run; the session has no config yet */
    void (*start)(void *user);  /* the session runs, and its first entry is in the log */
    /* Sees each event from the browser. True keeps the event from the rows below. */
    bool (*on_cdp_event)(void *user, const struct cdp_message *event);
    /* The session begins to end, perhaps without having started. The browser may still be there,
     * and the part may delay the end by session_await. */
    void (*stop)(void *user);
    void (*flush)(void *user); /* its last chance to write to the log */
    void (*close)(void *user); /* the session has ended */
    void (*free)(void *user);  /* the loop has run dry; it must not use other parts */
};

struct part_row {
    const struct part *part;
    void *user;
};

struct parts { /* starts zeroed */
    struct part_row *rows;
    size_t count;
    bool has_stopped;
};

void parts_set(struct parts *parts, const struct part_row *rows, size_t count); /* copies them */

/* These go down the table. */
void parts_launch(const struct parts *parts);
void parts_start(const struct parts *parts); /* breaks off if a part ends the session */
void parts_dispatch(const struct parts *parts, const struct cdp_message *event);
void parts_flush(const struct parts *parts);
void parts_close(const struct parts *parts);

/* These go up the table. */
void parts_stop(struct parts *parts);
void parts_free(struct parts *parts);
