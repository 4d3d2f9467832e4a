/* What the host knows of the document in each frame, for the sake of pictures: whether it has been
 * drawn yet, and which of its fields hold masked text. documents.js reports both. */
#pragma once
#include "orchestrator/session/session.h"

#include <sys/queue.h>

#define DOCUMENTS_GLOBAL "pictures" /* with the world's name after it, the script's object */
/* How much older than its time of drawing the content of a frame is taken to be, at most. */
#define DOCUMENTS_LAG_MS 700

/* How long a field is covered. Each includes the one before. */
enum document_mark {
    MARK_NONE,
    MARK_WHILE_TYPED,   /* the keys so far may be the start of a secret */
    MARK_WHILE_AWAITED, /* or of a card's number, for whose rest the log waits longer */
    MARK_WHILE_FOCUSED,
    MARK_UNTIL_EMPTY,
};

/* Times are the wall clock's, as those of frames are. */
struct document {
    LIST_ENTRY(document) link;
    char frame[CDP_ID_SIZE], parent[CDP_ID_SIZE], session[CDP_ID_SIZE];
    int64_t context;   /* of the script; 0 between documents */
    json_t *marks;     /* by the id of a field, its document_mark */
    bool is_watched;   /* it has fields that are, or may come to be, masked */
    bool has_too_many; /* marks */
    bool shows_marked; /* readable text, when last known */
    bool is_skewed;    /* a client's emulation draws it elsewhere than it believes */
    bool is_silent;    /* it is late with an answer */
    bool owner_is_asked;
    int64_t owner_known_ms; /* since when its parent has followed the frame's element; or 0 */
    int64_t painted_ms;     /* 0 while the document before it may still be on show */
    int64_t vanished_ms;    /* when a document that showed masked text left the frame; or 0 */
    bool is_removed;        /* the frame itself has gone */
};

struct documents;
struct documents *documents_new(struct session *session);
void documents_free(struct documents *documents);
/* For each event of the host's own. True if it was for nobody else. */
bool documents_event(struct documents *documents, const struct cdp_message *event);

/* These are good until the next event. */
struct document *documents_find(const struct documents *documents, const char *frame);
struct document *documents_next(const struct documents *documents,
                                struct document *after); /* NULL for the first */
bool documents_is_within(const struct documents *documents, const struct document *document,
                         const char *frame);
