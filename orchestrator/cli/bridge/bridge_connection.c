#include "orchestrator/cli/bridge/bridge_connection.h"

#include "base/memory.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "cdp/backlog.h"
#include "cdp/gather.h"
#include "cdp/message.h"
#include "cdp/scan.h"
#include "orchestrator/cli/bridge/folders.h"
#include "orchestrator/cli/bridge/loopback.h"
#include "orchestrator/cli/bridge/transfer.h"
#include "orchestrator/cli/output.h"

#define QUEUE_LIMIT MIB
#define READ_LIMIT MIB /* a longer message from the session streams through unread */
#define PIECE (64 * KIB)

struct bridge_connection {
    struct bridge_remote *remote;
    struct websocket *client, *server; /* both NULL once either has closed */
    bool has_files, uploading, streaming;
    size_t transfers;
    struct cdp_gather command;
    struct cdp_backlog waiting; /* behind an upload */
    struct bytes incoming;
    json_t *unsent; /* messages of our own, while one streams through */
    struct folders folders;
};

struct transfer {
    struct bridge_connection *connection;
    json_t *message;
    json_t *folder; /* for a download: {path, byGuid} */
};

static void free_if_done(struct bridge_connection *connection) {
    if (connection->client || connection->transfers)
        return;
    cdp_gather_reset(&connection->command);
    cdp_backlog_drop(&connection->waiting, connection);
    bytes_clear(&connection->incoming);
    json_decref(connection->unsent);
    folders_clear(&connection->folders);
    free(connection);
}

static void send_whole(struct websocket *socket, struct span text) {
    for (; socket && text.len > PIECE; text = span_from(text, PIECE))
        websocket_send(socket, (struct span){text.data, PIECE}, false);
    if (socket)
        websocket_send(socket, text, true);
}

static void send_json(struct websocket *socket, const json_t *message) {
    AUTO_FREE char *text = json_compact(message);
    send_whole(socket, span_of(text));
}

/* Takes `message`, which may be NULL. */
static void tell_client(struct bridge_connection *connection, json_t *message) {
    json_array_append_new(connection->unsent, message);
    for (; !connection->streaming && json_array_size(connection->unsent);
         json_array_remove(connection->unsent, 0))
        send_json(connection->client, json_array_get(connection->unsent, 0));
}

static void refuse(struct bridge_connection *connection, const json_t *command, const char *why) {
    AUTO_FREE char *message = memory_format("Vitrine: %s", why);
    tell_client(connection, json_pack("{sO* sO* s{si so}}", "id", json_at(command, "id"),
                                      "sessionId", json_at(command, "sessionId"), "error", "code",
                                      CDP_ERROR_SERVER, "message", json_clean(message)));
}

static void start_transfer(struct transfer wanted, bool (*work)(void *, struct error *),
                           void (*done)(void *, const struct error *)) {
    wanted.connection->transfers++;
    wanted.connection->remote->transfers++;
    job_run(wanted.connection->remote->loop, work, done,
            memcpy(memory_new(sizeof wanted), &wanted, sizeof wanted));
}

static void end_transfer(struct transfer *transfer) {
    transfer->connection->transfers--;
    transfer->connection->remote->transfers--;
    free_if_done(transfer->connection);
    json_decref(transfer->message);
    json_decref(transfer->folder);
    free(transfer);
}

static json_t *files_of(const json_t *command) {
    return json_at(command, text_starts(json_text_at(command, "method"), "DOM.")
                                ? "params.files"
                                : "params.data.files");
}

static bool upload(void *user, struct error *err) {
    struct transfer *transfer = user;
    return transfer_uploads(transfer->connection->remote->session, files_of(transfer->message),
                            err);
}

static void pass_command(struct bridge_connection *connection, struct span text);

static void on_uploaded(void *user, const struct error *failure) {
    struct transfer *transfer = user;
    struct bridge_connection *connection = transfer->connection;
    if (failure) { /* the session logs it, and refuses in a way that stops a client's retries */
        json_array_clear(files_of(transfer->message));
        json_array_append_new(files_of(transfer->message),
                              json_pack("{so}", "error", json_clean(failure->message)));
    }
    send_json(connection->server, transfer->message);
    connection->uploading = false;
    for (struct cdp_waiting_command *next; connection->server && !connection->uploading &&
                                           (next = cdp_backlog_take(&connection->waiting));
         free(next))
        pass_command(connection, next->text);
    end_transfer(transfer);
}

static void pass_command(struct bridge_connection *connection, struct span text) {
    static const char *const naming_files[] = {"DOM.setFileInputFiles", "Input.dispatchDragEvent",
                                               NULL};
    char method[CDP_METHOD_SIZE] = "";
    struct error err;
    if (connection->has_files)
        CDP_GET(text, "method", method);
    bool names_folder = text_ends(method, ".setDownloadBehavior");
    json_auto_t *command =
        names_folder || text_listed(method, naming_files) ? cdp_parse(text, &err) : NULL;
    if (command && names_folder) {
        folders_note_behavior(&connection->folders, command);
        send_json(connection->server, command);
    } else if (json_array_size(files_of(command))) {
        connection->uploading = true;
        start_transfer((struct transfer){connection, take_json(&command), NULL}, upload,
                       on_uploaded);
    } else {
        send_whole(connection->server, text);
    }
}

static void on_client_data(void *user, struct span piece, bool last) {
    struct bridge_connection *connection = user;
    if (!last) {
        cdp_gather_add(&connection->command, piece);
        return;
    }
    struct span text = cdp_gather_finish(&connection->command, piece);
    struct error err;
    if (connection->command.oversized ||
        (connection->uploading && !cdp_backlog_add(&connection->waiting, connection, text, &err))) {
        json_auto_t *envelope = cdp_parse(text, &err);
        refuse(connection, envelope,
               connection->command.oversized
                   ? "it is larger than the limit of 100 MiB; send the data in parts"
                   : "too many commands wait behind an upload; wait for its reply");
    } else if (!connection->uploading) {
        pass_command(connection, text);
    }
    cdp_gather_reset(&connection->command);
    websocket_pause(connection->client, websocket_queued(connection->server) > QUEUE_LIMIT);
}

static bool download(void *user, struct error *err) {
    struct transfer *transfer = user;
    json_t *params = json_at(transfer->message, "params");
    json_t *path = transfer_download(
        transfer->connection->remote->session, json_text_or(params, "vitrineFile.id", ""),
        json_text_at(transfer->folder, "path"),
        json_text_or(params,
                     json_bool_or(transfer->folder, "byGuid", false) ? "guid" : "vitrineFile.name",
                     ""),
        err);
    return json_object_set_new(params, "filePath", path) == 0;
}

static void on_downloaded(void *user, const struct error *failure) {
    struct transfer *transfer = user;
    if (failure) {
        output_line(stderr, "vitrine run: a download stays on the server: %s", failure->message);
        json_put(transfer->message, "params.state", json_string("canceled"));
    }
    tell_client(transfer->connection, json_incref(transfer->message));
    end_transfer(transfer);
}

static void pass_message(struct bridge_connection *connection, struct span text) {
    struct cdp_message message;
    struct error err;
    bool is_event = connection->has_files && span_starts(text, "{\"method\"") &&
                    cdp_message_read(text, &message, &err);
    json_auto_t *folder = is_event ? folders_note_event(&connection->folders, &message) : NULL;
    json_t *event = folder ? cdp_parse(text, &err) : NULL;
    if (event)
        start_transfer((struct transfer){connection, event, take_json(&folder)}, download,
                       on_downloaded);
    else
        send_whole(connection->client, text);
}

static void on_server_data(void *user, struct span piece, bool last) {
    struct bridge_connection *connection = user;
    struct error too_long;
    if (!connection->streaming && !bytes_add(&connection->incoming, piece, &too_long)) {
        websocket_send(connection->client, bytes_span(&connection->incoming), false);
        connection->streaming = true;
    }
    if (connection->streaming)
        websocket_send(connection->client, piece, last);
    else if (last)
        pass_message(connection, bytes_span(&connection->incoming));
    if (last) {
        connection->streaming = false;
        connection->incoming.len = 0;
        tell_client(connection, NULL);
    }
    websocket_pause(connection->server, websocket_queued(connection->client) > QUEUE_LIMIT);
}

static void on_client_drain(void *user) {
    websocket_pause(((struct bridge_connection *)user)->server, false);
}

static void on_server_drain(void *user) {
    websocket_pause(((struct bridge_connection *)user)->client, false);
}

/* The other side ends in the same way, since the session tells a close from a drop. */
static void close_other(struct bridge_connection *connection, const struct websocket *gone,
                        bool clean) {
    struct websocket *other = gone == connection->client ? connection->server : connection->client;
    if (clean)
        websocket_close(other, websocket_code(gone) ? websocket_code(gone) : WEBSOCKET_NORMAL,
                        websocket_why(gone));
    else if (other == connection->client && *websocket_why(gone))
        websocket_close(other, WEBSOCKET_ERROR, websocket_why(gone));
    else
        websocket_drop(other);
    connection->client = connection->server = NULL;
    free_if_done(connection);
}

static void on_client_closed(void *user, bool clean) {
    close_other(user, ((struct bridge_connection *)user)->client, clean);
}

static void on_server_closed(void *user, bool clean) {
    close_other(user, ((struct bridge_connection *)user)->server, clean);
}

bool bridge_connection_open(struct bridge_remote *remote, struct request *request,
                            struct error *err) {
    static const struct websocket_events client = {on_client_data, on_client_drain,
                                                   on_client_closed, false};
    static const struct websocket_events server = {on_server_data, on_server_drain,
                                                   on_server_closed, false};
    AUTO_FREE char *url = memory_format("%s%s", remote->url, request->path);
    struct bridge_connection *connection = memory_new(sizeof *connection);
    *connection =
        (struct bridge_connection){.remote = remote,
                                   .has_files = loopback_peer_is_us(http_socket(request), false),
                                   .command.buffer.limit = 100 * MIB,
                                   .incoming.limit = READ_LIMIT,
                                   .unsent = json_array()};
    cdp_backlog_init(&connection->waiting);
    folders_init(&connection->folders);
    connection->server = websocket_dial(remote->websockets, url, NULL, &server, connection, err);
    bool dialled = connection->server != NULL;
    if (dialled)
        connection->client = websocket_accept(remote->websockets, request, &client, connection);
    if (dialled && !connection->client)
        websocket_drop(connection->server);
    free_if_done(connection);
    return dialled;
}
