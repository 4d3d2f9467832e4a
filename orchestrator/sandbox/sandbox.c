#include "orchestrator/sandbox/sandbox.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/os/stream.h"
#include "orchestrator/sandbox/arguments.h"
#include "orchestrator/sandbox/diagnose.h"
#include "orchestrator/sandbox/extension_folder.h"
#include "orchestrator/sandbox/filter.h"
#include "orchestrator/sandbox/report_reader.h"
#include "orchestrator/sandbox/tier.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

/* Pages can write to Chromium's standard error, so it serves to explain a failed start alone. */
#define PRINTED_LIMIT (16 * KIB)

struct sandbox {
    uv_loop_t *loop;
    const struct launch_plan *plan;
    const struct sandbox_events *events;
    void *user;
    struct process *process; /* NULL once it has exited */
    int init_fd, handles[HANDLE_COUNT];
    pid_t group; /* the process group of everything inside */
    uv_poll_t *init_poll;
    struct report_reader *reports, *guest_reports;
    struct stream *output;
    struct bytes printed;
};

static void on_output(void *user, struct span data) {
    struct error full;
    bytes_add(&((struct sandbox *)user)->printed, data, &full);
}

static void on_output_end(void *user, bool failed) {
    (void)failed;
    struct sandbox *sandbox = user;
    stream_close(sandbox->output);
    sandbox->output = NULL;
}

static void free_poll(uv_handle_t *handle) {
    free(handle);
}

static void stop_polling(struct sandbox *sandbox) {
    if (sandbox->init_poll)
        uv_close((uv_handle_t *)sandbox->init_poll, free_poll);
    sandbox->init_poll = NULL;
}

static void on_own_report(void *user, struct report report) {
    struct sandbox *sandbox = user;
    if (sandbox->events->on_report)
        sandbox->events->on_report(sandbox->user, report, false);
}

static void on_guest_report(void *user, struct report report) {
    struct sandbox *sandbox = user;
    if (sandbox->events->on_report)
        sandbox->events->on_report(sandbox->user, report, true);
}

static void on_process_exit(void *user, int status) {
    struct sandbox *sandbox = user;
    sandbox->process = NULL;
    struct error why;
    if (sandbox->output) /* its last words may not have been read yet; this does not block */
        file_read_all(stream_fd(sandbox->output), &sandbox->printed, &why);
    on_output_end(sandbox, false);
    stop_polling(sandbox);
    report_reader_finish(sandbox->reports);
    report_reader_finish(sandbox->guest_reports);
    sandbox->reports = sandbox->guest_reports = NULL;
    diagnose_launch(bytes_span(&sandbox->printed).data, status, &why);
    sandbox->events->on_exit(sandbox->user, &why);
}

static void on_init_readable(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    struct sandbox *sandbox = poll->data;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof sandbox->handles)];
    } control = {.space = {0}};
    char byte;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t got = recvmsg(sandbox->init_fd, &message, MSG_CMSG_CLOEXEC);
    stop_polling(sandbox);
    const struct cmsghdr *rights = got == 1 ? CMSG_NXTHDR(&message, &control.header) : NULL;
    if (!rights || rights->cmsg_len != CMSG_LEN(sizeof sandbox->handles))
        return;        /* the init has failed, and the exit will say why */
    struct ucred init; /* the kernel puts this first */
    memcpy(&init, CMSG_DATA(&control.header), sizeof init);
    sandbox->group = getpgid(init.pid);
    memcpy(sandbox->handles, CMSG_DATA(rights), sizeof sandbox->handles);
    sandbox->events->on_prepared(sandbox->user);
}

static int memory_file(const char *content, struct error *err) {
    AUTO_FD int fd = memfd_create("content", MFD_CLOEXEC);
    if (fd >= 0 && file_write_all(fd, span_of(content), err) && lseek(fd, 0, SEEK_SET) == 0)
        return take_fd(&fd);
    error_set(err, ERR_SYSTEM, "cannot make a file in memory: %m");
    return -1;
}

/* What bubblewrap inherits, by the numbers that the descriptors will have there. */
struct inherited {
    int fds[SANDBOX_FD_PROGRAMS + TIER_MAX_PROGRAMS + 1];
    size_t count;
};

static void inherited_close(struct inherited *inherited) {
    for (size_t i = 0; i < inherited->count; i++)
        if (i != SANDBOX_FD_REPLIES) /* it is the same socket as that for commands */
            drop_fd(&inherited->fds[i]);
}

static bool open_program(struct inherited *inherited, const char *name, struct error *err) {
    struct path path;
    if (!process_find_helper(name, &path, err))
        return false;
    int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    inherited->fds[inherited->count++] = fd;
    return fd >= 0 || error_set(err, ERR_UNAVAILABLE, "cannot open %.300s: %m", path.text);
}

static bool open_files(struct inherited *inherited, const struct launch_plan *plan,
                       struct error *err) {
    for (const struct tier_program *program = tier_of(plan)->programs; program->name; program++)
        if (!open_program(inherited, program->name, err))
            return false;
    if (plan->runs_probe && !open_program(inherited, "vitrine-probe", err))
        return false;
    AUTO_FREE char *policies = arguments_browser_policies(&plan->settings);
    inherited->fds[SANDBOX_FD_FILTER] = filter_export(err);
    inherited->fds[SANDBOX_FD_POLICIES] = memory_file(policies, err);
    return inherited->fds[SANDBOX_FD_FILTER] >= 0 && inherited->fds[SANDBOX_FD_POLICIES] >= 0;
}

static bool spawn(struct sandbox *sandbox, int *cdp_fd, struct error *err) {
    static const struct stream_events output_events = {on_output, NULL, on_output_end, NULL};
    const struct launch_plan *plan = sandbox->plan;
    __attribute__((cleanup(inherited_close))) struct inherited theirs = {.count =
                                                                             SANDBOX_FD_PROGRAMS};
    memset(theirs.fds, -1, sizeof theirs.fds);
    if (!open_files(&theirs, plan, err))
        return false;
    bool has_extensions = plan->settings.extension_count > 0;
    if (has_extensions && geteuid() == 0)
        extension_folder_sweep(); /* only root can remove what the users of other servers left */
    if (!process_drop_privileges_with(plan->uid, plan->vm.kvm_group, err))
        return false;

    AUTO_FD int cdp = -1, output = -1, guest = -1;
    if (!process_socket_pair(&cdp, &theirs.fds[SANDBOX_FD_COMMANDS], err) ||
        !process_socket_pair(&output, &theirs.fds[STDERR_FILENO], err) ||
        !process_socket_pair(&sandbox->init_fd, &theirs.fds[SANDBOX_FD_HOST], err))
        return false;
    if (plan->vm.qemu[0] &&
        !process_socket_pair(&guest, &theirs.fds[SANDBOX_FD_GUEST_REPORTS], err))
        return false;
    theirs.fds[SANDBOX_FD_REPLIES] = theirs.fds[SANDBOX_FD_COMMANDS];
    setsockopt(sandbox->init_fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    const char *extensions = has_extensions ? sandbox->events->unpack(sandbox->user, err) : "";
    if (!extensions)
        return false;

    json_auto_t *arguments = arguments_for(plan, extensions);
    AUTO_FREE const char **argv = memory_new((json_array_size(arguments) + 1) * sizeof *argv);
    for (size_t i = 0; i < json_array_size(arguments); i++)
        argv[i] = json_string_value(json_array_get(arguments, i));
    struct process_spec spec = {argv, theirs.fds, theirs.count, false, on_process_exit, sandbox};
    sandbox->process = process_start(sandbox->loop, &spec, err);
    if (!sandbox->process)
        return false;
    sandbox->output = stream_new(sandbox->loop, take_fd(&output), &output_events, sandbox);
    if (guest >= 0)
        sandbox->guest_reports =
            report_reader_new(sandbox->loop, take_fd(&guest), on_guest_report, sandbox);
    *cdp_fd = take_fd(&cdp);
    return true;
}

struct sandbox *sandbox_start(uv_loop_t *loop, const struct launch_plan *plan,
                              const struct sandbox_events *events, void *user, int *cdp_fd,
                              struct error *err) {
    struct sandbox *sandbox = memory_new(sizeof *sandbox);
    *sandbox =
        (struct sandbox){loop, plan, events, user, .init_fd = -1, .printed.limit = PRINTED_LIMIT};
    memset(sandbox->handles, -1, sizeof sandbox->handles);
    if (!spawn(sandbox, cdp_fd, err)) {
        sandbox_free(sandbox);
        return NULL;
    }
    sandbox->init_poll = memory_new(sizeof *sandbox->init_poll);
    uv_poll_init(loop, sandbox->init_poll, sandbox->init_fd);
    sandbox->init_poll->data = sandbox;
    uv_poll_start(sandbox->init_poll, UV_READABLE, on_init_readable);
    return sandbox;
}

int sandbox_handle(const struct sandbox *sandbox, enum sandbox_handle handle) {
    return sandbox->handles[handle];
}

int sandbox_take_gate(struct sandbox *sandbox) {
    return take_fd(&sandbox->handles[HANDLE_GATE]);
}

int64_t sandbox_bytes_in(const struct sandbox *sandbox, enum sandbox_handle folder) {
    struct statfs space;
    return fstatfs(sandbox->handles[folder], &space) < 0
               ? 0
               : (int64_t)(space.f_blocks - space.f_bfree) * space.f_bsize;
}

/* Where the scheduler groups by session, a thread's own niceness counts only within its group. The
 * kernel takes ten changes to groups a second, from the whole machine. */
bool sandbox_set_niceness(const struct sandbox *sandbox, int niceness) {
    AUTO_FREE char *text = memory_format("%d", niceness);
    if (sandbox->group > 0) /* this fails for a thread that is nicer already, and sets the rest */
        setpriority(PRIO_PGRP, (id_t)sandbox->group, niceness);
    return write(sandbox->handles[HANDLE_AUTOGROUP], text, strlen(text)) > 0 || errno != EAGAIN;
}

/* One file for each certificate, since certutil reads only the first of a file. */
static bool write_authorities(struct sandbox *sandbox, struct error *err) {
    static const char end_mark[] = "-----END CERTIFICATE-----\n";
    const char *at = sandbox->plan->settings.ca_certificates, *end;
    if (!at)
        return true;
    AUTO_FD int folder = file_make_folder(sandbox->handles[HANDLE_TMP], SANDBOX_CERTIFICATES, err);
    if (folder < 0)
        return false;
    for (size_t count = 0; (end = strstr(at, end_mark)); count++) {
        struct span pem = {at, (size_t)(end - at) + sizeof end_mark - 1};
        AUTO_FREE char *name = memory_format("%zu.pem", count);
        if (!file_write(folder, name, pem, err))
            return false;
        at += pem.len;
    }
    return true;
}

static bool write_client_certificates(struct sandbox *sandbox, struct error *err) {
    size_t index;
    json_t *certificate;
    json_array_foreach (sandbox->plan->settings.client_certificates, index, certificate) {
        AUTO_FD int folder =
            file_make_folder(sandbox->handles[HANDLE_TMP], SANDBOX_CERTIFICATES, err);
        AUTO_FREE char *name = memory_format("%zu.p12", index);
        AUTO_BYTES struct bytes file = {.limit = MIB};
        if (folder < 0 || !crypto_unbase64(json_span(json_at(certificate, "pkcs12")), &file, err) ||
            !file_write(folder, name, bytes_span(&file), err))
            return false;
    }
    return true;
}

bool sandbox_release(struct sandbox *sandbox, struct error *err) {
    AUTO_FD int init = take_fd(&sandbox->init_fd);
    if (!write_authorities(sandbox, err) || !write_client_certificates(sandbox, err) ||
        !file_write_all(init, (struct span){&(char){ORDER_RELEASE}, 1}, err))
        return false;
    if (sandbox->process)
        sandbox->reports = report_reader_new(sandbox->loop, take_fd(&init), on_own_report, sandbox);
    return true;
}

void sandbox_set_frozen(struct sandbox *sandbox, bool is_frozen) {
    report_reader_send(sandbox->reports, is_frozen ? ORDER_FREEZE : ORDER_THAW);
}

void sandbox_kill(struct sandbox *sandbox) {
    int first = sandbox->handles[HANDLE_PROCESS];
    if (first < 0 || syscall(SYS_pidfd_send_signal, first, SIGKILL, NULL, 0) < 0)
        process_kill(sandbox->process);
}

void sandbox_free(struct sandbox *sandbox) {
    if (!sandbox)
        return;
    drop_fd(&sandbox->init_fd);
    for (size_t i = 0; i < HANDLE_COUNT; i++)
        drop_fd(&sandbox->handles[i]);
    bytes_clear(&sandbox->printed);
    free(sandbox);
}
