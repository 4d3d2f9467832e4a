/* When a browser context last changed each unit of an origin's storage, going by the browser's
 * events. The times are a JSON object, because storage_tab.js reads them. Its keys are "item NAME"
 * for localStorage, and "database NAME" and "store DATABASE NAME" for IndexedDB. "items" and
 * "databases" stand for all of their kind, and "schemas" for a database that was created, upgraded
 * or deleted. No I/O. */
#pragma once
#include "cdp/message.h"

/* The origin whose own storage has changed, or NULL for any other event. The caller frees it. */
char *change_times_origin(const struct cdp_message *event);
void change_times_note(json_t *times, const struct cdp_message *event, int64_t now_ms);
