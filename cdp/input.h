/* Turns keys and clicks into the commands that a keyboard and a mouse would cause. No I/O. */
#pragma once
#include "base/json.h"

struct input_target {
    void (*send)(void *user, const char *method, json_t *params); /* takes `params` */
    void *user;
};

struct point {
    double x, y;
};

int input_modifier(struct span name); /* CDP's bit for a key such as "Shift", or 0 */

/* `keys` is written as "a", "Enter" or "Control+End". */
bool input_is_key(const char *keys);
void input_press(struct input_target target, const char *keys);
void input_type(struct input_target target, struct span text); /* key by key */
void input_insert(struct input_target target, struct span text);

void input_move(struct input_target target, struct point to);
/* `button` is left, middle or right. `count` is 2 for the second click of a double click. */
void input_click(struct input_target target, struct point at, const char *button, int count);
void input_drag(struct input_target target, struct point from, struct point to);
