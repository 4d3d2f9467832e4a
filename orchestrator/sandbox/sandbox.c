#include "orchestrator/sandbox/sandbox.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/os/stream.h"
#include "orchestrator/sandbox/arguments.h"
#include "orchestrator/sandbox/diagnose.h"
#include "orchestrator/sandbox/extension_folder.h"
#include "orchestrator/sandbox/filter.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

/* Pages can write to Chromium's standard error, so it serves to explain a failed start alone. */
#define PRINTED_LIMIT (16 * KIB)

struct sandbox {
    const struct launch_plan *plan;
    const struct sandbox_events *events;
    void *user;
    struct process *process; /* NULL once it has exited */
    int init_fd, handles[HANDLE_COUNT];
    pid_t group; /* the process group of everything inside */
    uv_poll_t *init_poll;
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

static void on_process_exit(void *user, int status) {
    struct sandbox *sandbox = user;
    sandbox->process = NULL;
    struct error why;
    if (sandbox->output) /* its last words may not have been read yet; this does not block */
        file_read_all(stream_fd(sandbox->output), &sandbox->printed, &why);
    on_output_end(sandbox, false);
    stop_polling(sandbox);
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

static int open_init(struct error *err) {
    struct path path;
    if (!process_find_helper("vitrine-init", &path, err))
        return -1;
    int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_set(err, ERR_UNAVAILABLE, "cannot open %.300s: %m", path.text);
    return fd;
}

static bool spawn(struct sandbox *sandbox, uv_loop_t *loop, int *cdp_fd, struct error *err) {
    static const struct stream_events output_events = {on_output, NULL, on_output_end, NULL};
    AUTO_FD int cdp = -1, their_cdp = -1, output = -1, their_output = -1, their_host = -1;
    AUTO_FD int init = open_init(err);
    if (init < 0)
        return false;
    AUTO_FD int filter = filter_export(err);
    if (filter < 0)
        return false;
    AUTO_FREE char *written = arguments_browser_policies(&sandbox->plan->settings);
    AUTO_FD int policies = memory_file(written, err);
    if (policies < 0)
        return false;
    bool has_extensions = sandbox->plan->settings.extension_count > 0;
    if (has_extensions && geteuid() == 0)
        extension_folder_sweep(); /* only root can remove what the users of other servers left */
    if (!process_drop_privileges(sandbox->plan->uid, err))
        return false;
    if (!process_socket_pair(&cdp, &their_cdp, err) ||
        !process_socket_pair(&output, &their_output, err) ||
        !process_socket_pair(&sandbox->init_fd, &their_host, err))
        return false;
    setsockopt(sandbox->init_fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    const char *extensions = has_extensions ? sandbox->events->unpack(sandbox->user, err) : "";
    if (!extensions)
        return false;
    json_auto_t *arguments = arguments_for(sandbox->plan, extensions);
    AUTO_FREE const char **argv = memory_new((json_array_size(arguments) + 1) * sizeof *argv);
    for (size_t i = 0; i < json_array_size(arguments); i++)
        argv[i] = json_string_value(json_array_get(arguments, i));
    int fds[SANDBOX_FD_COUNT] = {-1,         -1,     their_output, their_cdp, their_cdp,
                                 their_host, filter, init,         policies};
    struct process_spec spec = {argv, fds, COUNT(fds), false, on_process_exit, sandbox};
    sandbox->process = process_start(loop, &spec, err);
    if (!sandbox->process)
        return false;
    sandbox->output = stream_new(loop, take_fd(&output), &output_events, sandbox);
    *cdp_fd = take_fd(&cdp);
    return true;
}

struct sandbox *sandbox_start(uv_loop_t *loop, const struct launch_plan *plan,
                              const struct sandbox_events *events, void *user, int *cdp_fd,
                              struct error *err) {
    struct sandbox *sandbox = memory_new(sizeof *sandbox);
    *sandbox = (struct sandbox){plan, events, user, .init_fd = -1, .printed.limit = PRINTED_LIMIT};
    memset(sandbox->handles, -1, sizeof sandbox->handles);
    if (!spawn(sandbox, loop, cdp_fd, err)) {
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
    return write_authorities(sandbox, err) && write_client_certificates(sandbox, err) &&
           file_write_all(init, SPAN("g"), err);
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
