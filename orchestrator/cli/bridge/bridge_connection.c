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

struct crossing {
    struct bridge *bridge;
    struct websocket *near, *far; /* both NULL once either has closed */
    bool has_files, uploading, streaming;
    size_t transfers;
    struct cdp_gather command;
    struct cdp_backlog waiting; /* behind an upload */
    struct bytes incoming;
    json_t *unsent; /* messages of our own, while one streams through */
    struct folders folders;
};

struct transfer {
    struct crossing *crossing;
    json_t *message;
    json_t *folder; /* for a download: {path, byGuid} */
};

static void free_if_done(struct crossing *crossing) {
    if (crossing->near || crossing->transfers)
        return;
    cdp_gather_reset(&crossing->command);
    cdp_backlog_drop(&crossing->waiting, crossing);
    bytes_clear(&crossing->incoming);
    json_decref(crossing->unsent);
    folders_clear(&crossing->folders);
    free(crossing);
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
static void tell_client(struct crossing *crossing, json_t *message) {
    json_array_append_new(crossing->unsent, message);
    for (; !crossing->streaming && json_array_size(crossing->unsent);
         json_array_remove(crossing->unsent, 0))
        send_json(crossing->near, json_array_get(crossing->unsent, 0));
}

static void refuse(struct crossing *crossing, const json_t *command, const char *why) {
    AUTO_FREE char *message = memory_format("Vitrine: %s", why);
    tell_client(crossing, json_pack("{sO* sO* s{si so}}", "id", json_at(command, "id"), "sessionId",
                                    json_at(command, "sessionId"), "error", "code",
                                    CDP_ERROR_SERVER, "message", json_clean(message)));
}

static void start_transfer(struct transfer wanted, bool (*work)(void *, struct error *),
                           void (*done)(void *, const struct error *)) {
    wanted.crossing->transfers++;
    wanted.crossing->bridge->transfers++;
    job_run(wanted.crossing->bridge->loop, work, done,
            memcpy(memory_new(sizeof wanted), &wanted, sizeof wanted));
}

static void end_transfer(struct transfer *transfer) {
    transfer->crossing->transfers--;
    transfer->crossing->bridge->transfers--;
    free_if_done(transfer->crossing);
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
    return transfer_uploads(transfer->crossing->bridge->session, files_of(transfer->message), err);
}

static void pass_command(struct crossing *crossing, struct span text);

static void uploaded(void *user, const struct error *failure) {
    struct transfer *transfer = user;
    struct crossing *crossing = transfer->crossing;
    if (failure) { /* the session logs it, and refuses in a way that stops a client's retries */
        json_array_clear(files_of(transfer->message));
        json_array_append_new(files_of(transfer->message),
                              json_pack("{so}", "error", json_clean(failure->message)));
    }
    send_json(crossing->far, transfer->message);
    crossing->uploading = false;
    for (struct cdp_waiting_command *next;
         crossing->far && !crossing->uploading && (next = cdp_backlog_take(&crossing->waiting));
         free(next))
        pass_command(crossing, next->text);
    end_transfer(transfer);
}

static void pass_command(struct crossing *crossing, struct span text) {
    static const char *const naming_files[] = {"DOM.setFileInputFiles", "Input.dispatchDragEvent",
                                               NULL};
    char method[CDP_METHOD_SIZE] = "";
    struct error err;
    if (crossing->has_files)
        CDP_GET(text, "method", method);
    bool names_folder = text_ends(method, ".setDownloadBehavior");
    json_auto_t *command =
        names_folder || text_listed(method, naming_files) ? cdp_parse(text, &err) : NULL;
    if (command && names_folder) {
        folders_note_behavior(&crossing->folders, command);
        send_json(crossing->far, command);
    } else if (json_array_size(files_of(command))) {
        crossing->uploading = true;
        start_transfer((struct transfer){crossing, take_json(&command), NULL}, upload, uploaded);
    } else {
        send_whole(crossing->far, text);
    }
}

static void on_near_data(void *user, struct span piece, bool last) {
    struct crossing *crossing = user;
    if (!last) {
        cdp_gather_add(&crossing->command, piece);
        return;
    }
    struct span text = cdp_gather_finish(&crossing->command, piece);
    struct error err;
    if (crossing->command.oversized ||
        (crossing->uploading && !cdp_backlog_add(&crossing->waiting, crossing, text, &err))) {
        json_auto_t *envelope = cdp_parse(text, &err);
        refuse(crossing, envelope,
               crossing->command.oversized
                   ? "it is larger than the limit of 100 MiB; send the data in parts"
                   : "too many commands wait behind an upload; wait for its reply");
    } else if (!crossing->uploading) {
        pass_command(crossing, text);
    }
    cdp_gather_reset(&crossing->command);
    websocket_pause(crossing->near, websocket_queued(crossing->far) > QUEUE_LIMIT);
}

static bool download(void *user, struct error *err) {
    struct transfer *transfer = user;
    json_t *params = json_at(transfer->message, "params");
    json_t *path = transfer_download(
        transfer->crossing->bridge->session, json_text_or(params, "vitrineFile.id", ""),
        json_text_at(transfer->folder, "path"),
        json_text_or(params,
                     json_bool_or(transfer->folder, "byGuid", false) ? "guid" : "vitrineFile.name",
                     ""),
        err);
    return json_object_set_new(params, "filePath", path) == 0;
}

static void downloaded(void *user, const struct error *failure) {
    struct transfer *transfer = user;
    if (failure) {
        output_line(stderr, "vitrine run: a download stays on the server: %s", failure->message);
        json_put(transfer->message, "params.state", json_string("canceled"));
    }
    tell_client(transfer->crossing, json_incref(transfer->message));
    end_transfer(transfer);
}

static void pass_message(struct crossing *crossing, struct span text) {
    struct cdp_message message;
    struct error err;
    bool is_event = crossing->has_files && span_starts(text, "{\"method\"") &&
                    cdp_message_read(text, &message, &err);
    json_auto_t *folder = is_event ? folders_note_event(&crossing->folders, &message) : NULL;
    json_t *event = folder ? cdp_parse(text, &err) : NULL;
    if (event)
        start_transfer((struct transfer){crossing, event, take_json(&folder)}, download,
                       downloaded);
    else
        send_whole(crossing->near, text);
}

static void on_far_data(void *user, struct span piece, bool last) {
    struct crossing *crossing = user;
    struct error too_long;
    if (!crossing->streaming && !bytes_add(&crossing->incoming, piece, &too_long)) {
        websocket_send(crossing->near, bytes_span(&crossing->incoming), false);
        crossing->streaming = true;
    }
    if (crossing->streaming)
        websocket_send(crossing->near, piece, last);
    else if (last)
        pass_message(crossing, bytes_span(&crossing->incoming));
    if (last) {
        crossing->streaming = false;
        crossing->incoming.len = 0;
        tell_client(crossing, NULL);
    }
    websocket_pause(crossing->far, websocket_queued(crossing->near) > QUEUE_LIMIT);
}

static void on_near_drain(void *user) {
    websocket_pause(((struct crossing *)user)->far, false);
}

static void on_far_drain(void *user) {
    websocket_pause(((struct crossing *)user)->near, false);
}

/* The other side ends in the same way, since the session tells a close from a drop. */
static void close_other(struct crossing *crossing, const struct websocket *gone, bool clean) {
    struct websocket *other = gone == crossing->near ? crossing->far : crossing->near;
    if (clean)
        websocket_close(other, websocket_code(gone) ? websocket_code(gone) : WEBSOCKET_NORMAL,
                        websocket_why(gone));
    else if (other == crossing->near && *websocket_why(gone))
        websocket_close(other, WEBSOCKET_ERROR, websocket_why(gone));
    else
        websocket_drop(other);
    crossing->near = crossing->far = NULL;
    free_if_done(crossing);
}

static void on_near_closed(void *user, bool clean) {
    close_other(user, ((struct crossing *)user)->near, clean);
}

static void on_far_closed(void *user, bool clean) {
    close_other(user, ((struct crossing *)user)->far, clean);
}

bool bridge_connection_open(struct bridge *bridge, struct request *request, struct error *err) {
    static const struct websocket_events near = {on_near_data, on_near_drain, on_near_closed,
                                                 false};
    static const struct websocket_events far = {on_far_data, on_far_drain, on_far_closed, false};
    AUTO_FREE char *url = memory_format("%s%s", bridge->server.url, request->path);
    struct crossing *crossing = memory_new(sizeof *crossing);
    *crossing = (struct crossing){.bridge = bridge,
                                  .has_files = loopback_peer_is_us(http_socket(request), false),
                                  .command.buffer.limit = 100 * MIB,
                                  .incoming.limit = READ_LIMIT,
                                  .unsent = json_array()};
    cdp_backlog_init(&crossing->waiting);
    folders_init(&crossing->folders);
    bool dialled = (crossing->far =
                        websocket_dial(bridge->websockets, url, NULL, &far, crossing, err)) != NULL;
    if (dialled &&
        !(crossing->near = websocket_accept(bridge->websockets, request, &near, crossing)))
        websocket_drop(crossing->far);
    free_if_done(crossing);
    return dialled;
}
