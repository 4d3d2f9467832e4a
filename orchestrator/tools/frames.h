/* Calls page/controls.js in the frames of the current tab. A reference is "e7" in a tab's main
 * frame, and "f2e7" in another. No two elements of a session ever get the same number. */
#pragma once
#include "orchestrator/tools/browser.h"

#define FRAMES_MAX 256

struct frame {
    char id[CDP_ID_SIZE], session[CDP_ID_SIZE];
    char script[96]; /* the remote object of controls.js; "" until it is installed */
    char prefix[16];
    struct frame *parent;
    int64_t owner; /* the number of its element in the parent */
};

struct frames {
    struct browser *browser;
    const json_t *mask_fields;
    int64_t document; /* whose frames these are */
    int64_t next_number;
    size_t count;
    struct frame all[FRAMES_MAX]; /* the main frame first */
};

struct element {
    struct frame *frame;
    int64_t number;
};

struct frame *frames_main(struct frames *frames, struct error *err);
struct frame *frames_inside(struct frames *frames, struct element owner, struct error *err);
bool frames_find(struct frames *frames, const char *reference, struct element *out,
                 struct error *err);

/* Takes `options`, which may be NULL. An `element` with the number 0 stands for its frame. */
json_t *frames_call(struct frames *frames, struct element element, const char *name,
                    json_t *options, struct error *err);
/* The result has `lines`, `hidden` and `title`. `format` is a function of page/formats.js. */
json_t *frames_read(struct frames *frames, struct frame *frame, const char *format,
                    struct error *err);
/* The result of DOM.describeNode. */
json_t *frames_describe(struct frames *frames, struct element element, struct error *err);
