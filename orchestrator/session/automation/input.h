/* Sends key and mouse events to the tab or frame of a CDP session. Nothing waits for the page,
 * because a dialog would hold up the reply; the browser keeps the events in order. */
#pragma once
#include "cdp/pipe.h"

struct input_target {
    struct cdp_pipe *pipe;
    const char *session;
};

struct point {
    double x, y;
};

void input_press(struct input_target target,
                 const char *keys); /* as "a", "Enter" or "Control+End" */
void input_type(struct input_target target, struct span text); /* key by key */
void input_insert(struct input_target target, struct span text);
/* `button` is left, middle or right. `count` is 2 for the second click of a double click. */
void input_click(struct input_target target, struct point at, const char *button, int count);
void input_drag(struct input_target target, struct point from, struct point to);
