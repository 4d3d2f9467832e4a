/* Watches the data folder's disk. The file "reserve" holds reserveMb of it. With less than half as
 * much free besides, the disk counts as full: sessions are ended and refused, and their seals draw
 * on the reserve. Once it can be made whole again, service resumes. Thread: the event loop. */
#pragma once
#include "orchestrator/server/server.h"

void disk_start(struct server *server); /* blocks; before any session is recovered */

int64_t disk_low_bytes(const struct server *server); /* with less free, it counts as full */
bool disk_has_room(const struct server *server, struct error *err);
/* Sees to it that `quarters` of the reserve's size are free, as far as the reserve goes. */
void disk_make_room(struct server *server, int quarters);
