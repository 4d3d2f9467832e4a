/* Child processes, and what each of Vitrine's programs does first. */
#pragma once
#include "base/bytes.h"
#include "base/os/loop.h"

#include <limits.h>

struct path {
    char text[PATH_MAX];
};

/* Makes failed writes errors rather than signals, keeps new files private, and stops inherited
 * descriptors from reaching children. Returns false, having said why, if libsodium cannot start. */
bool process_prepare(void);

/* Finds one of Vitrine's own programs, in the folder of the running one. That holds also if it was
 * started through a link, or if an upgrade has since replaced its file. */
bool process_find_helper(const char *name, struct path *out, struct error *err);
bool process_find_on_path(const char *name, struct path *out);

/* As root, becomes `uid` permanently, with the group of the same number. For anyone, closes the
 * process's memory and descriptors to other processes of its user. */
bool process_drop_privileges(uid_t uid, struct error *err);
/* The same, and root also becomes a member of `group`, unless that is 0. */
bool process_drop_privileges_with(uid_t uid, gid_t group, struct error *err);

#define PROCESS_MAX_FDS 16

struct process_spec {
    /* argv[0] is a full path, or the bare name of one of Vitrine's own programs, such as
     * "vitrine-host", which process_find_helper then finds. */
    const char *const *argv;
    const int *fds; /* borrowed; become 0, 1, 2, ... in the child; -1 is /dev/null */
    size_t fd_count;
    bool detached; /* in a session of its own, out of reach of the terminal's signals */
    /* `status` is the exit status, or 128 plus the signal. The process is freed afterwards. */
    void (*on_exit)(void *user, int status);
    void *user;
};

/* The child gets an empty environment, but for the sanitizers' options. */
struct process;
struct process *process_start(uv_loop_t *loop, const struct process_spec *spec, struct error *err);
/* For a child that this process had before its exec. */
struct process *process_adopt(uv_loop_t *loop, pid_t child, void (*on_exit)(void *user, int status),
                              void *user, struct error *err);
pid_t process_id(const struct process *process);
void process_kill(struct process *process); /* accepts NULL */

/* Runs a program to its end; `argv` is as above. Its standard input is `input`, its descriptor 3 is
 * `fd` unless that is -1, and what it prints goes to `output`. `on_done` fires once, unless this
 * fails. */
bool process_run(uv_loop_t *loop, const char *const *argv, struct span input, int fd,
                 void (*on_done)(void *user, int status, struct span output), void *user,
                 struct error *err);
/* The same for a program that calls out with libcurl. It alone gets the proxy variables, which may
 * hold a password. */
bool process_run_online(uv_loop_t *loop, const char *const *argv, struct span input, int fd,
                        void (*on_done)(void *user, int status, struct span output), void *user,
                        struct error *err);
/* Text for the end of such a program's error message; "" if no proxy is set. */
const char *process_proxy_hint(void);

bool process_socket_pair(int *ours, int *theirs, struct error *err);
