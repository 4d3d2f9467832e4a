/* vitrine-host ID: the process of one session; see session.h. The id is there for `ps`. */
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/sandbox/containment.h"
#include "orchestrator/sandbox/extension_folder.h"
#include "orchestrator/sandbox/trial.h"
#include "orchestrator/session/session.h"

static void on_terminate(uv_signal_t *handle, int number) {
    (void)number;
    session_end(handle->data, "serverStopped", "the session host was told to stop", NULL);
}

int main(int argc, char **argv) {
    if (!process_prepare())
        return 1;
    if (argc == 2 && text_equals(argv[1], "--check"))
        return trial_main();
    if (argc == 2 && text_equals(argv[1], "--containment"))
        return containment_main();
    if (argc == 3 && text_equals(argv[1], "--inspect"))
        return extension_folder_inspect_main(argv[2]);
    int listening = 0;
    if (argc != 2 || getsockopt(SESSION_SOCKET_FD, SOL_SOCKET, SO_ACCEPTCONN, &listening,
                                &(socklen_t){sizeof listening}) < 0) {
        fputs("vitrine-host is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    /* The server closes this pipe once it has put the process into its cgroup. */
    if (read(STDIN_FILENO, &(char){0}, 1) != 0)
        return 1;
    uv_loop_t *loop = uv_default_loop();
    struct session session;
    struct parts parts = {0};
    session_build(&session, &parts, loop);
    uv_signal_t terminate = {.data = &session};
    uv_signal_init(loop, &terminate);
    uv_signal_start(&terminate, on_terminate, SIGTERM);
    uv_unref((uv_handle_t *)&terminate);
    uv_run(loop, UV_RUN_DEFAULT);
    parts_free(&parts);
    session_clear(&session);
    return 0;
}
