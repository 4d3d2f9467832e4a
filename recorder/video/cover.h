/* The parts of a frame that are painted over, as they show masked text. No I/O. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define COVER_MAX_BOXES 32 /* past it, the last box grows to hold the others */
#define COVER_GREY 96

/* In fractions of the frame's width and height, so that it fits the frame at any size. */
struct cover_box {
    double left, top, right, bottom;
};

struct cover {
    uint64_t count;
    struct cover_box boxes[COVER_MAX_BOXES];
};

struct cover_pixels {
    int left, top, right, bottom; /* the last two are just outside */
};

#define COVER_WHOLE ((struct cover_box){0, 0, 1, 1})

/* Adds what lies inside the frame. */
void cover_add(struct cover *cover, struct cover_box box);
/* The part of `box` that a frame inside a page shows, as a box of that page. */
struct cover_box cover_place(struct cover_box box, struct cover_box frame);
bool cover_box_is_empty(struct cover_box box);
/* With a margin, and on even pixels, since JPEG has one colour for each four. */
struct cover_pixels cover_pixels_of(struct cover_box box, int width, int height);
