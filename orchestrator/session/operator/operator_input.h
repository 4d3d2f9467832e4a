/* The pointer, keys and text of the person in control. It logs them, and sends them to the tab on
 * show. */
#pragma once
#include "orchestrator/session/operator/takeover.h"

struct operator_input;
extern const struct part operator_input_part;

struct operator_input *operator_input_new(const struct tabs *tabs, struct takeover *takeover);

/* `method` is Input.dispatchMouseEvent, Input.dispatchKeyEvent or Input.insertText. False if the
 * input is dropped, as that of anyone but the holder is. */
bool operator_input_send(struct operator_input *input, const char *key, const char *method,
                         json_t *params);
