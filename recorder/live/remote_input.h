/* Turns a VNC viewer's pointer, keys and clipboard into commands of CDP's Input domain. No I/O. */
#pragma once
#include "base/json.h"

/* Start one as {.send = ..., .user = ...}. */
struct remote_input {
    void (*send)(void *user, const char *method, json_t *params); /* takes `params` */
    void *user;
    int modifiers, buttons, clicks, clicked_button;
    double clicked_x, clicked_y;
    int64_t clicked_ms;
    uint32_t dead_key;
    json_t *clipboard; /* the viewer's, unless the page has copied something since */
};

void remote_input_clear(struct remote_input *input);
/* `mask` is RFB's: three buttons, then the wheel's four directions. */
void remote_input_pointer(struct remote_input *input, int mask, double x, double y, int64_t now_ms);
void remote_input_key(struct remote_input *input, bool down, uint32_t keysym);
/* Text that is not UTF-8 is Latin-1. */
void remote_input_clipboard(struct remote_input *input, struct span text, bool is_utf8);
void remote_input_text(struct remote_input *input, struct span utf8); /* the clipboard stays */
