/* Loading FFmpeg costs a recorder more than most sessions' videos do. So one process, the launcher,
 * loads it once and forks. Each child forks a recorder and then becomes the session's host, which
 * thus has that recorder as its own child, in its own cgroup.
 *
 * The launcher itself learns nothing about a session. It gets a message of one byte and one socket,
 * and forks. The child writes its pid_t to that socket, and gets its order from there. */
#pragma once
#include <limits.h>

#define LAUNCHER_ARGUMENT "--launcher"
#define LAUNCHER_SOCKET_FD 3
#define LAUNCHER_FIRST_FD 3

/* The descriptors that come with it become the program's, from LAUNCHER_FIRST_FD on. */
struct launcher_order {
    char program[PATH_MAX], argument[64];
};

/* Serves until the server hangs up, or it has had no child for a while, and then exits. It returns
 * only in a new recorder, whose one descriptor beyond the standard three is VIDEO_CHANNEL_FD. */
void launcher_serve(void);
