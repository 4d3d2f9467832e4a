#include "orchestrator/cli/own_server.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/output.h"
#include "orchestrator/data/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#define START_MS 30000
#define RIVAL_MS 3000 /* ours exits at once if another client's server has taken the folder */

static bool is_answering(void) {
    struct error err;
    json_auto_t *health =
        client_fetch((struct client_request){"GET", "/healthz", .without_key = true}, &err);
    return health != NULL;
}

static bool spawn(const char *log, pid_t *child, struct error *err) {
    struct path program;
    if (!process_find_helper("vitrine", &program, err))
        return false;
    const char *argv[] = {program.text, "serve", "--listen", "127.0.0.1:0", "--pool", "1", NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log,
                                     O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    errno = posix_spawn(child, program.text, &files, &attributes, (char **)argv, environ);
    bool ok =
        !errno || error_set(err, ERR_SYSTEM, "cannot start a server that logs to %.300s: %m", log);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return ok;
}

bool own_server_ensure(struct error *err) {
    if (span_of(getenv("VITRINE_URL")).len || span_of(getenv("VITRINE_API_KEY")).len ||
        is_answering())
        return true;
    AUTO_FREE char *folder = settings_data_folder();
    if (!folder)
        return error_set(err, ERR_INVALID, "there is no data folder; set HOME or VITRINE_DATA");
    AUTO_FREE char *log = memory_format("%s/server.log", folder);
    pid_t child = 0;
    if (!file_make_path(folder, err) || !spawn(log, &child, err))
        return false;
    for (int64_t end_ms = clock_steady_ms() + START_MS; !is_answering(); usleep(20000)) {
        if (child && waitpid(child, NULL, WNOHANG) == child) {
            child = 0;
            end_ms = clock_steady_ms() + RIVAL_MS;
        }
        if (clock_steady_ms() > end_ms)
            return error_set(err, ERR_UNAVAILABLE,
                             "the server did not start; read %.300s, and run `vitrine doctor`",
                             log);
    }
    if (child)
        output_line(stderr, "vitrine: started a server as process %d, which logs to %s", (int)child,
                    log);
    return true;
}
