#include "orchestrator/server/api/send_output.h"

#include "base/memory.h"
#include "base/os/process.h"
#include "base/os/stream.h"

struct output {
    struct request *request;
    size_t *children;
    struct stream *stream;
    int awaited; /* the child's exit and the end of its output */
    bool whole;
};

static void step(struct output *output) {
    if (--output->awaited)
        return;
    --*output->children;
    http_end(output->request, output->whole);
    free(output);
}

static void on_output(void *user, struct span data) {
    struct output *output = user;
    stream_pause(output->stream, !http_write(output->request, data));
}

static void on_output_end(void *user, bool failed) {
    struct output *output = user;
    output->whole &= !failed;
    stream_close(output->stream);
    output->stream = NULL;
}

static void on_output_closed(void *user) {
    step(user);
}

static void on_child_exit(void *user, int status) {
    ((struct output *)user)->whole &= status == 0;
    step(user);
}

static void on_client_drain(void *user) {
    struct output *output = user;
    if (output->stream)
        stream_pause(output->stream, false);
}

static void on_client_gone(void *user) {
    on_output_end(user, true); /* the child's next write fails, and it ends */
}

bool send_output(struct request *request, size_t *children, const char *verb, const json_t *order,
                 int fd, const char *headers, struct error *err) {
    static const struct stream_events events = {on_output, NULL, on_output_end, on_output_closed};
    AUTO_FD int ours = -1, theirs = -1;
    if (!process_socket_pair(&ours, &theirs, err))
        return false;
    struct output *output = memory_new(sizeof *output);
    *output = (struct output){request, children, .awaited = 2, .whole = true};
    const char *argv[] = {"vitrine-evidence", verb, NULL};
    int fds[] = {theirs, theirs, STDERR_FILENO, fd};
    struct process_spec spec = {argv, fds, COUNT(fds), true, on_child_exit, output};
    if (!process_start(request->loop, &spec, err)) {
        free(output);
        return false;
    }
    ++*children;
    AUTO_FREE char *text = json_compact(order);
    output->stream = stream_new(request->loop, take_fd(&ours), &events, output);
    stream_write(output->stream, span_of(text));
    stream_shutdown(output->stream);
    http_begin(request, 200, headers, -1,
               &(struct http_flow){on_client_drain, on_client_gone, output});
    return true;
}
