/* The server or the host may be the first to notice a full disk, and both end the session with the
 * same reason and message. */
#pragma once

#define ENDING_DISK_FULL "diskFull"
#define ENDING_DISK_FULL_MESSAGE \
    "the disk of the data folder is full; free some space, or erase old sessions"
#define ENDING_IDENTITY_PAUSED "identityPaused"
