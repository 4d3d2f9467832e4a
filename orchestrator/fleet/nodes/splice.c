#include "orchestrator/fleet/nodes/splice.h"

#include "orchestrator/fleet/nodes/peer_connect.h"

#include <fcntl.h>

static int pause_at_end(llhttp_t *parser) {
    (void)parser;
    return HPE_PAUSED;
}

static void pass(struct stream *from, struct stream *to, struct span data) {
    stream_write(to, data);
    stream_pause(from, stream_queued(to) > 0);
}

/* A malformed piece is passed on too, as the last one, so that the other node says what is wrong.
 */
static void on_client_data(void *user, struct span data) {
    struct splice *splice = user;
    if (splice->request_is_sent && !splice->parser.upgrade)
        return;
    llhttp_errno_t status =
        splice->request_is_sent ? HPE_OK : llhttp_execute(&splice->parser, data.data, data.len);
    if (status == HPE_PAUSED)
        data.len = (size_t)(llhttp_get_error_pos(&splice->parser) - data.data);
    splice->request_is_sent |= status != HPE_OK;
    pass(splice->client, splice->node, data);
}

static void on_client_drain(void *user) {
    stream_pause(((struct splice *)user)->node, false);
}

static void on_client_end(void *user, bool failed) {
    struct splice *splice = user;
    if (!failed) {
        stream_shutdown(splice->node);
        return;
    }
    stream_close(splice->client);
    splice->client = NULL;
    splice->on_end(splice);
}

static void on_node_data(void *user, struct span data) {
    struct splice *splice = user;
    splice->node_has_answered = true;
    pass(splice->node, splice->client, data);
}

static void on_node_drain(void *user) {
    stream_pause(((struct splice *)user)->client, false);
}

static void on_node_end(void *user, bool failed) {
    (void)failed;
    ((struct splice *)user)->on_end(user);
}

void splice_start(struct splice *splice, uv_loop_t *loop, int client, int node, struct span begun) {
    static const llhttp_settings_t callbacks = {.on_message_complete = pause_at_end};
    static const struct stream_events client_events = {on_client_data, on_client_drain,
                                                       on_client_end, NULL};
    static const struct stream_events node_events = {on_node_data, on_node_drain, on_node_end,
                                                     NULL};
    peer_connect_keep_watch(client);
    llhttp_init(&splice->parser, HTTP_REQUEST, &callbacks);
    splice->client = stream_new(loop, client, &client_events, splice);
    splice->node = stream_new(loop, node, &node_events, splice);
    on_client_data(splice, begun);
}

int splice_close(struct splice *splice) {
    bool is_owed = splice->client && !splice->node_has_answered;
    int client = is_owed ? fcntl(stream_fd(splice->client), F_DUPFD_CLOEXEC, 0) : -1;
    (is_owed ? stream_close : stream_finish)(splice->client);
    stream_close(splice->node);
    return client;
}
