/* What the host knows of the document in each frame, for the sake of pictures: whether it has been
 * drawn yet, and which of its fields hold masked text. documents.js reports both. */
#pragma once
#include "orchestrator/session/browser/tabs.h"
#include "orchestrator/session/page/field_marks.h"

/* The script's global object has this name, followed by the name of the world. */
#define DOCUMENTS_GLOBAL "pictures"
/* How much older than its time of drawing the content of a frame is taken to be, at most. */
#define DOCUMENTS_LAG_MS 700

/* Times are the wall clock's, as those of frames are. */
struct document {
    LIST_ENTRY(document) link;
    char frame[CDP_ID_SIZE], parent[CDP_ID_SIZE], session[CDP_ID_SIZE];
    int64_t context;   /* of the script; 0 between documents */
    json_t *marks;     /* by the id of a field, its field_mark */
    bool is_watched;   /* it has fields that are, or may come to be, masked */
    bool has_too_many; /* it has more marks than are kept, so all of it is covered */
    bool shows_marked; /* it showed marked text when the host last heard */
    bool is_skewed;    /* a client's emulation draws it elsewhere than it believes */
    bool is_silent;    /* it is late with an answer */
    bool owner_is_asked;
    int64_t owner_known_ms; /* since when its parent has followed the frame's element; or 0 */
    int64_t painted_ms;     /* 0 while the document before it may still be on show */
    int64_t vanished_ms;    /* when a document that showed masked text left the frame; or 0 */
    bool is_removed;        /* the frame itself has gone */
};

struct documents;
extern const struct part documents_part;

struct documents_events {
    void (*on_reported)(void *user); /* a document was drawn, or its fields have changed */
};

struct documents *documents_new(struct session *session, const struct masking *masking,
                                struct tabs *tabs);
void documents_subscribe(struct documents *documents, const struct documents_events *events,
                         void *user);

/* A document is valid until the next CDP event. */
struct document *documents_find(const struct documents *documents, const char *frame);
struct document *documents_next(const struct documents *documents,
                                struct document *after); /* NULL for the first */
bool documents_is_within(const struct documents *documents, const struct document *document,
                         const char *frame);
