/* Watches the data folder's disk. The file "reserve" holds reserveMb of it. The disk counts as full
 * when less than half as much is free besides. The server then ends its sessions, and their seals
 * draw on the reserve. Service resumes once the reserve is whole again. Thread: the event loop. */
#pragma once
#include "orchestrator/data/data_folder.h"

#include <uv.h>

struct disk_events {
    void (*on_full)(void *user); /* may fire from inside disk_has_room and disk_make_room */
    void (*on_room)(void *user);
};

/* Keeps `data`. Blocks while it makes the reserve. */
struct disk *disk_new(uv_loop_t *loop, const struct data_folder *data, int64_t reserve_mb);
void disk_subscribe(struct disk *disk, const struct disk_events *events, void *user);

int64_t disk_low_bytes(const struct disk *disk); /* with less free, it counts as full */
bool disk_has_room(struct disk *disk, struct error *err);
/* Sees to it that `quarters` of the reserve's size are free, as far as the reserve goes. */
void disk_make_room(struct disk *disk, int quarters);
