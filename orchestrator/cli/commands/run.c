#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/cli/bridge/hiding.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/commands/evidence.h"
#include "orchestrator/cli/commands/sessions.h"
#include "orchestrator/cli/output.h"
#include "recorder/log/narrate.h"

#include "base/os/stream.h"
#include "orchestrator/cli/bridge/bridge.h"
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define SHOWN_REFUSALS 10
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct command_run {
    pid_t child;
    int status;
    bool ended;
};

/* Signals are taken as events, so that the session is ended and sealed whatever stops the command.
 * The terminal sends its signals to the command itself; those from a process are passed on. */
static void on_signals(void *user, struct span data) {
    struct command_run *run = user;
    for (struct signalfd_siginfo info; data.len >= sizeof info && !run->ended;
         data = span_from(data, sizeof info)) {
        memcpy(&info, data.data, sizeof info);
        if (info.ssi_signo == SIGCHLD)
            run->ended = waitpid(run->child, &run->status, WNOHANG) != 0;
        else if (info.ssi_signo != SIGPIPE && info.ssi_code != SI_KERNEL)
            kill(run->child, (int)info.ssi_signo);
    }
}

static void on_signals_end(void *user, bool failed) {
    (void)failed;
    struct command_run *run = user;
    run->ended = waitpid(run->child, &run->status, 0) != 0;
}

/* A file that is on its way when the command ends still arrives. Takes `signal_fd`. */
static int wait_for(pid_t child, int signal_fd, const struct bridge *bridge) {
    static const struct stream_events events = {on_signals, NULL, on_signals_end, NULL};
    struct command_run run = {.child = child};
    struct stream *signals = stream_new(uv_default_loop(), signal_fd, &events, &run);
    while (!run.ended || bridge->remote.transfers)
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    stream_close(signals);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    return WIFSIGNALED(run.status) ? 128 + WTERMSIG(run.status) : WEXITSTATUS(run.status);
}

static int run_command(char **argv, const json_t *session, const struct bridge *bridge) {
    static const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    sigset_t signals, before;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&signals, numbers[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    AUTO_FD int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    setenv("VITRINE_CDP_URL",
           bridge->connect_url ? bridge->connect_url : json_text_or(session, "connectUrl", ""), 1);
    setenv("VITRINE_SESSION_ID", json_text_or(session, "id", ""), 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child = 0;
    int cause =
        signal_fd < 0 ? errno : posix_spawnp(&child, argv[0], NULL, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    int status = cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    if (cause)
        output_line(stderr, "vitrine run: cannot run %s: %s", argv[0], strerror(cause));
    else
        status = wait_for(child, take_fd(&signal_fd), bridge);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

static void print_refusal(void *user, struct span line, const json_t *entry) {
    (void)line;
    json_t *seen = user;
    bool is_notable =
        narrate_is_refusal(entry) || text_equals(json_text_at(entry, "type"), "divergence");
    if (!is_notable || json_object_size(seen) >= SHOWN_REFUSALS)
        return;
    AUTO_FREE char *sentence = narrate_entry(entry);
    if (!json_object_get(seen, sentence))
        output_line(stderr, "vitrine: %s", sentence);
    json_object_set_new(seen, sentence, json_true());
}

static bool run(struct invocation *call, struct error *err) {
    const char *bundle = flag_text(call, "export");
    /* The command gets its one session, and no key that could make others or change policies. */
    if (!client_keep_server(err))
        return false;
    if (!flag_is_set(call, "unconfined") && !hiding_begin(err))
        return false;
    if (bundle && !evidence_cli_can_write(bundle, err))
        return false;
    json_auto_t *session = sessions_cli_create(call, true, err);
    if (!session)
        return false;
    const char *id = json_text_or(session, "id", "");
    if (json_at(session, "toolsOnly")) {
        json_decref(sessions_cli_end(id, err));
        return error_set(err, ERR_DENIED,
                         "cdp.allow is false for this identity; use `vitrine mcp`");
    }
    static struct bridge bridge; /* handles that point into it are left for the exit to end */
    if (!flag_is_set(call, "no-bridge") &&
        !bridge_start(&bridge, uv_default_loop(), session, err)) {
        json_decref(sessions_cli_end(id, &(struct error){0}));
        return false;
    }
    int status = run_command(call->args, session, &bridge);
    json_auto_t *ended = sessions_cli_end(id, err);
    json_auto_t *seen = json_object(), *ids = json_pack("[s]", id);
    bool ok = ended && client_read_log(id, 0, false, print_refusal, seen, err);
    if (ok && bundle)
        ok = evidence_cli_export(ids, NULL, bundle, false, err);
    if (ok)
        output_line(stderr, "vitrine: session %s ended (%s) and is %s%s%s", id,
                    json_text_or(ended, "endReason", ""),
                    json_bool_or(ended, "sealed", false) ? "sealed" : "NOT sealed",
                    bundle ? "; its evidence is in " : "", bundle ? bundle : "");
    else
        error_prefix(err, "session %s", id);
    call->status = status;
    return ok;
}

static const struct flag run_flags[] = {
    SESSION_FLAGS,
    {"export", "FILE", .help = "write the session's evidence bundle there afterwards"},
    {"no-bridge", .help = "give the command the server's own URL, and carry no files across"},
    {"unconfined", .help = "hide nothing from the command, not even admin.key; it can use sudo"},
    {0},
};

const struct command run_commands[] = {
    {"run", "-- COMMAND...", "Run a command with a session's address in VITRINE_CDP_URL", 1, -1,
     run_flags, run, true},
    {0},
};
