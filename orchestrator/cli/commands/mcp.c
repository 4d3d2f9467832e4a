/* MCP on standard input and output. Each message becomes one request to the server's /mcp. */
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/cli/local_files.h"
#include "orchestrator/cli/own_server.h"

#include <pthread.h>
#include <signal.h>

#define MESSAGE_LIMIT (64 * MIB)
#define SERVER_ERROR (-32000)

struct connection {
    char *path;
    char *files;             /* the folder whose files may be uploaded, or NULL */
    char client_header[160]; /* it ties this process to its browser, in either revision */
    sigset_t signals;
};

static void print_line(struct span line) {
    flockfile(stdout);
    fwrite(line.data, 1, line.len, stdout);
    putchar('\n');
    fflush(stdout);
    funlockfile(stdout);
}

static char *header_from(const char *name, const char *value) {
    if (!value)
        return memory_format("%s:", name); /* libcurl leaves such a header out */
    json_auto_t *encoded = json_base64(value, strlen(value));
    return memory_format("%s: =?base64?%s?=", name, json_string_value(encoded));
}

/* `wanted` may be NULL. */
static void forward(const struct connection *connection, struct span line, const json_t *message,
                    struct client_header *wanted) {
    const json_t *version = json_object_get(json_at(message, "params._meta"),
                                            "io.modelcontextprotocol/protocolVersion");
    AUTO_FREE char *version_header =
        header_from("MCP-Protocol-Version", json_string_value(version));
    AUTO_FREE char *method_header = header_from("Mcp-Method", json_text_at(message, "method"));
    AUTO_FREE char *name_header = header_from("Mcp-Name", json_text_at(message, "params.name"));
    const char *headers[] = {connection->client_header, version_header, method_header, name_header,
                             NULL};
    AUTO_BYTES struct bytes answer = {.limit = MESSAGE_LIMIT};
    struct client_request request = {"POST",
                                     connection->path,
                                     line,
                                     .sink = client_collect,
                                     .user = &answer,
                                     .headers = headers,
                                     .wanted = wanted,
                                     .takes_refusals = true};
    struct error err = {ERR_SYSTEM, "the server's answer is not MCP; check VITRINE_URL"};
    bool ok = client_stream(&request, &err);
    json_auto_t *parsed = ok ? json_loadb(answer.data, answer.len, 0, NULL) : NULL;
    json_auto_t *failure = json_pack(
        "{ss sO s{si so}}", "jsonrpc", "2.0", "id", json_at(message, "id"), "error", "code",
        SERVER_ERROR, "message", json_clean(json_text_or(parsed, "message", err.message)));
    const json_t *reply =
        json_at(parsed, "jsonrpc") ? parsed : failure; /* a notification has neither */
    AUTO_FREE char *text = reply ? json_compact(reply) : NULL;
    if (text)
        print_line(span_of(text));
}

struct call_queue {
    const struct connection *connection;
    FILE *lines;
    struct client_header own_session; /* of the latest call that named none */
};

static void run_call(struct call_queue *queue, json_t *message) {
    const char *named = json_text_at(message, "params.arguments.session");
    const char *files = queue->connection->files;
    struct error err;
    if (files && text_equals(json_text_at(message, "params.name"), "browser_file_upload") &&
        !local_files_stage(files, named ?: queue->own_session.value,
                           json_at(message, "params.arguments.paths"), &err)) {
        json_auto_t *refusal =
            json_pack("{ss sO? s{s[{ss so}] sb ss}}", "jsonrpc", "2.0", "id",
                      json_at(message, "id"), "result", "content", "type", "text", "text",
                      json_clean(err.message), "isError", true, "resultType", "complete");
        AUTO_FREE char *line = json_compact(refusal);
        print_line(span_of(line));
        return;
    }
    AUTO_FREE char *line = json_compact(message);
    forward(queue->connection, span_of(line), message, named ? NULL : &queue->own_session);
}

/* Tools run in the order of asking, and apart from the messages that must not wait for them. */
static void *run_calls(void *user) {
    struct call_queue *queue = user;
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    for (ssize_t len; (len = getline(&line, &size, queue->lines)) > 0;) {
        json_auto_t *message = json_loadb(line, (size_t)len, 0, NULL);
        run_call(queue, message);
    }
    return NULL;
}

static bool leave(const struct connection *connection, struct error *err) {
    const char *headers[] = {connection->client_header, NULL};
    json_auto_t *answer =
        client_fetch((struct client_request){"DELETE", "/mcp", .headers = headers}, err);
    return answer != NULL;
}

static void *leave_on_signal(void *user) {
    const struct connection *connection = user;
    int number = 0;
    sigwait(&connection->signals, &number);
    leave(connection, &(struct error){0});
    _exit(128 + number);
}

static bool join(struct connection *connection, struct error *err) {
    struct client_header client = {.name = "Mcp-Session-Id"};
    struct client_request request = {
        "POST", connection->path, SPAN("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"initialize\"}"),
        .wanted = &client};
    json_auto_t *answer = client_fetch(request, err);
    snprintf(connection->client_header, sizeof connection->client_header, "%s: %s", client.name,
             client.value);
    return answer != NULL;
}

static void read_messages(const struct connection *connection, int queue_fd) {
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    struct error err;
    for (ssize_t len; (len = getline(&line, &size, stdin)) > 0;) {
        struct span text = {line, (size_t)len};
        json_auto_t *message = json_loadb(line, text.len, 0, NULL);
        if (text_equals(json_text_at(message, "method"), "tools/call"))
            file_write_all(queue_fd, text, &err);
        else if (span_trim(text).len)
            forward(connection, text, message, NULL);
    }
}

static bool serve_mcp(struct invocation *call, struct error *err) {
    static struct connection connection; /* the thread that waits for a signal outlives this call */
    const char *identity = flag_text(call, "identity");
    connection.path = identity ? client_path("/mcp?identity=%s", identity) : memory_text("/mcp");
    if (flag_is_set(call, "files") &&
        !(connection.files = realpath(flag_text(call, "files"), NULL)))
        return error_set(err, ERR_INVALID, "--files: cannot find that folder: %m");
    if (!own_server_ensure(err) || !join(&connection, err))
        return false;
    int ends[2];
    struct call_queue queue = {&connection,
                               pipe2(ends, O_CLOEXEC) == 0 ? fdopen(ends[0], "r") : NULL,
                               .own_session.name = "Vitrine-Session-Id"};
    sigemptyset(&connection.signals);
    sigaddset(&connection.signals, SIGINT);
    sigaddset(&connection.signals, SIGTERM);
    sigaddset(&connection.signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &connection.signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    pthread_t calls, signals;
    if (!queue.lines || pthread_create(&signals, NULL, leave_on_signal, &connection) ||
        pthread_create(&calls, NULL, run_calls, &queue))
        return error_set(err, ERR_SYSTEM, "cannot start a thread; raise the limit on processes");
    read_messages(&connection, ends[1]);
    close(ends[1]);
    pthread_join(calls, NULL);
    fclose(queue.lines);
    return leave(&connection, err);
}

static const struct flag mcp_flags[] = {
    {"identity", "NAME", .help = "whose policy the browsers get"},
    {"files", "DIR", .help = "let the model upload the files in this folder"},
    {0},
};

const struct command mcp_commands[] = {
    {"mcp", "", "Serve the browser tools to an MCP client on standard input and output",
     .flags = mcp_flags, .run = serve_mcp},
    {0},
};
