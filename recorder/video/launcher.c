#include "recorder/video/launcher.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/fd_message.h"
#include "base/os/process.h"
#include "recorder/video/video.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define LINGER_MS 2000

_Static_assert(VIDEO_CHANNEL_FD == LAUNCHER_FIRST_FD, "keep_only puts the socket there");

/* Closes every descriptor but the standard three and these, which get the next numbers. All of them
 * stay open across exec. */
static bool keep_only(const int *fds, int count) {
    const int first = LAUNCHER_FIRST_FD;
    int copies[FD_MESSAGE_MAX_FDS + 1];
    for (int fd = 0; fd < first; fd++)
        fcntl(fd, F_SETFD, 0);
    for (int i = 0; i < count; i++)
        if ((copies[i] = fcntl(fds[i], F_DUPFD, first + count)) < 0)
            return false;
    for (int i = 0; i < count; i++)
        if (dup2(copies[i], first + i) < 0)
            return false;
    closefrom(first + count);
    return true;
}

static _Noreturn void give_up(const char *doing) {
    log_error("launcher: cannot %s: %m", doing);
    _exit(1);
}

static _Noreturn void become_host(struct launcher_order *order, const struct fd_message *message,
                                  pid_t recorder, int channel) {
    int fds[FD_MESSAGE_MAX_FDS + 1], count = (int)message->fd_count;
    memcpy(fds, message->fds, sizeof message->fds);
    fds[count] = channel;
    char forked[32];
    snprintf(forked, sizeof forked, "%d %d", recorder, LAUNCHER_FIRST_FD + count);
    if (keep_only(fds, count + 1) && setenv(VIDEO_FORKED, forked, 1) == 0)
        execl(order->program, order->program, order->argument, NULL);
    give_up("start a session host");
}

/* The order comes once the server has put this process into the session's cgroup. */
static void start_session(int link) {
    struct launcher_order order;
    struct fd_message message = {.record = &order, .size = sizeof order};
    struct error err;
    pid_t self = getpid();
    if (setsid() < 0 || write(link, &self, sizeof self) != sizeof self ||
        !fd_message_receive(link, &message, &err))
        _exit(1); /* the server has started this host by itself, or has gone */
    int for_host = -1, for_recorder = -1;
    pid_t recorder = process_socket_pair(&for_host, &for_recorder, &err) ? fork() : -1;
    if (recorder > 0)
        become_host(&order, &message, recorder, for_host);
    if (recorder < 0 || !keep_only(&for_recorder, 1))
        give_up("start a recorder");
}

static bool reap_and_find_child(int exits) {
    struct signalfd_siginfo signalled;
    while (read(exits, &signalled, sizeof signalled) > 0)
        continue;
    pid_t found;
    while ((found = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return found == 0;
}

/* After an upgrade, the hosts would be newer than their recorders. */
static bool is_outdated(void) {
    struct stat own;
    return stat("/proc/self/exe", &own) == 0 && own.st_nlink == 0;
}

void launcher_serve(void) {
    sigset_t child_signal, usual;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, &usual);
    int exits = signalfd(-1, &child_signal, SFD_NONBLOCK | SFD_CLOEXEC);
    if (exits < 0)
        give_up("watch its children");
    struct pollfd watched[] = {{LAUNCHER_SOCKET_FD, POLLIN, 0}, {exits, POLLIN, 0}};
    while (poll(watched, COUNT(watched), reap_and_find_child(exits) ? -1 : LINGER_MS) > 0) {
        struct fd_message message = {.record = &(char){0}, .size = 1};
        struct error hung_up;
        if (!watched[0].revents)
            continue;
        if (!fd_message_receive(LAUNCHER_SOCKET_FD, &message, &hung_up) || message.fd_count != 1 ||
            is_outdated())
            break;
        if (fork() == 0) {
            close(LAUNCHER_SOCKET_FD);
            close(exits);
            sigprocmask(SIG_SETMASK, &usual, NULL);
            start_session(message.fds[0]);
            return;
        }
        close(message.fds[0]); /* if there is no child, this tells the server */
    }
    _exit(0);
}
