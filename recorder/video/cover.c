#include "recorder/video/cover.h"

#include <sys/param.h>

#define MARGIN_PIXELS 2

static struct cover_box clipped(struct cover_box box) {
    return (struct cover_box){MIN(MAX(box.left, 0), 1), MIN(MAX(box.top, 0), 1),
                              MIN(MAX(box.right, 0), 1), MIN(MAX(box.bottom, 0), 1)};
}

bool cover_box_is_empty(struct cover_box box) {
    box = clipped(box);
    return box.left >= box.right || box.top >= box.bottom;
}

void cover_add(struct cover *cover, struct cover_box box) {
    if (cover_box_is_empty(box))
        return;
    box = clipped(box);
    if (cover->count < COVER_MAX_BOXES) {
        cover->boxes[cover->count++] = box;
        return;
    }
    struct cover_box *last = &cover->boxes[COVER_MAX_BOXES - 1];
    *last = (struct cover_box){MIN(last->left, box.left), MIN(last->top, box.top),
                               MAX(last->right, box.right), MAX(last->bottom, box.bottom)};
}

struct cover_box cover_place(struct cover_box box, struct cover_box frame) {
    double width = frame.right - frame.left, height = frame.bottom - frame.top;
    box = clipped(box);
    return (struct cover_box){frame.left + box.left * width, frame.top + box.top * height,
                              frame.left + box.right * width, frame.top + box.bottom * height};
}

static int pixel_before(double fraction, int size) {
    return MAX((int)(fraction * size) - MARGIN_PIXELS, 0) & ~1;
}

static int pixel_after(double fraction, int size) {
    return MIN(((int)(fraction * size) + MARGIN_PIXELS + 2) & ~1, size);
}

struct cover_pixels cover_pixels_of(struct cover_box box, int width, int height) {
    box = clipped(box);
    return (struct cover_pixels){pixel_before(box.left, width), pixel_before(box.top, height),
                                 pixel_after(box.right, width), pixel_after(box.bottom, height)};
}
