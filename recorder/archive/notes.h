/* A note says in brief what the archive holds for one entry of the action log. Readers of the log
 * put it into that entry as `content`. It is a JSON object with `seq`, and with place, sent for a
 * request that had a body place, messages, sent    for a WebSocket on which messages were sent
 *   script, arguments?, id   for a script of the agent's; the first note of each `id` has its
 * `source` cut                      for any of which the archive has only a part. All its text has
 * been masked. No I/O. */
#pragma once
#include "base/json.h"

#define NOTES_PATH "vitrine/notes.jsonl" /* in the archive */

/* Each returns a new string. */
json_t *notes_place(struct span url);
json_t *notes_summary(const char *content_type, struct span body); /* "amount 500, account DE02" */
json_t *notes_line(struct span text, size_t limit); /* as one line, with marks in words */

json_t *notes_by_seq(struct span lines); /* an object, whose keys are in decimal */
void notes_join(const json_t *by_seq, json_t *entry);
