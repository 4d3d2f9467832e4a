/* The names of webhooks' events, and their signatures as Standard Webhooks has them. No I/O. */
#pragma once
#include "base/json.h"

extern const char *const webhook_events[];

bool webhook_check_secret(json_t *value, struct error *err); /* a schema's `check` */
/* In base64, by a checked secret. The caller frees it. */
char *webhook_sign(struct span secret, const char *id, const char *seconds, const char *body);
