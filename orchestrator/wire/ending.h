/* An end that the host or the server may be the first to see coming. */
#pragma once

#define ENDING_DISK_FULL "diskFull"
#define ENDING_DISK_FULL_MESSAGE \
    "the disk of the data folder is full; free some space, or erase old sessions"
