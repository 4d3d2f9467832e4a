/* The frames of the screencast, on their way from the browser to whoever may see them. Each waits
 * here until its cover is known (covers.h). One whose cover cannot be told is held back, and if
 * that goes on, covered whole. The host decodes no image, so the recorder or the viewer paints the
 * cover.
 */
#pragma once
#include "orchestrator/session/covers.h"

struct picture {
    struct bytes jpeg; /* in base64; empty if there is none */
    int64_t number;    /* the same for the same picture */
    int64_t ms;        /* its position in the video */
    double page_width; /* in CSS pixels */
    struct covers_frame frame;
    struct cover cover; /* still to be painted */
};

enum picture_stage {
    PICTURE_AS_DRAWN, /* for the person in control alone */
    PICTURE_WITH_COVER,
    PICTURE_PAINTED, /* anyone may have these bytes */
    PICTURE_STAGES,
};

struct pictures_events {
    /* There is a newer frame at that stage, though it may be the same picture. */
    void (*on_picture)(void *user, enum picture_stage stage);
    void (*on_held_back)(void *user);
    void (*on_stale)(void *user); /* a new frame is wanted, even if the page has not changed */
};

struct pictures;
/* Keeps all four arguments. */
struct pictures *pictures_new(struct session *session, struct covers *covers,
                              const struct pictures_events *events, void *user);
void pictures_free(struct pictures *pictures); /* once no command waits */

/* Copies `jpeg`, and the time, width and frame of `about`. False if the picture is the last one's.
 */
bool pictures_add(struct pictures *pictures, struct span jpeg, const struct picture *about);
void pictures_add_painted(struct pictures *pictures, int64_t number, struct span jpeg);
void pictures_forget(struct pictures *pictures);
/* Good until the next frame. */
const struct picture *pictures_newest(const struct pictures *pictures, enum picture_stage stage);
bool pictures_are_behind(const struct pictures *pictures); /* the newest has no cover yet */
