/* When a browser context last changed each part of an origin's storage, from the browser's events.
 * The times are an object with a member for each unit: "item NAME" in localStorage, and "database
 * NAME" and "store DATABASE NAME" in IndexedDB. "items" and "databases" stand for all of their
 * kind, and "schemas" for a database that was made, upgraded or deleted. No I/O. */
#pragma once
#include "cdp/message.h"

/* The origin whose own storage the event says has changed; NULL for any other event. Free it. */
char *edits_origin(const struct cdp_message *event);
void edits_note(json_t *times, const struct cdp_message *event, int64_t now_ms);
