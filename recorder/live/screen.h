/* The pixels of a live view: each frame is centred on them. It uses libjpeg rather than the video's
 * canvas, since FFmpeg would slow each viewer's start and treble its memory. */
#pragma once
#include "base/bytes.h"
#include "recorder/video/cover.h"

#define SCREEN_PIXEL 4 /* bytes: red, green, blue, unused */

struct screen_area {
    int left, top, right, bottom; /* the last two are just outside */
};

struct screen {
    int width, height;
    unsigned char *pixels;
    struct screen_area frame; /* where the last one lies */
};

/* White, as a blank tab is. It lasts as long as the process. */
void screen_init(struct screen *screen, int width, int height);

/* Calls `on_changed` for each area that differs from before. */
bool screen_draw_jpeg(struct screen *screen, struct span jpeg, const struct cover *cover,
                      void (*on_changed)(void *user, struct screen_area area), void *user,
                      struct error *err);
