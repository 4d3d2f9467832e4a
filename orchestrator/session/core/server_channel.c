#include "orchestrator/session/core/server_channel.h"

#include "base/memory.h"
#include "base/subscribers.h"
#include "base/text.h"
#include "orchestrator/wire/messages.h"

#include <assert.h>

/* The last messages get this long to leave. Nothing else may keep the process alive. */
#define EXIT_MS 2000
#define MAX_ROUTES 32

struct message_route {
    const char *type;
    void (*handle)(void *user, json_t *message);
    void (*accept)(void *user, struct channel *channel, const json_t *greeting);
    void *user;
};

struct server_channel {
    uv_loop_t *loop;
    struct listener *listener;
    struct channel *control; /* NULL while no server is connected */
    struct timer *exit;
    struct message_route routes[MAX_ROUTES];
    size_t route_count;
    struct subscribers subscribers;
};

/* A connection that has not sent its greeting yet. */
struct newcomer {
    struct server_channel *server;
    struct channel *channel;
};

void server_channel_subscribe(struct server_channel *server,
                              const struct server_channel_events *events, void *user) {
    subscribers_add(&server->subscribers, events, user);
}

static void add_route(struct server_channel *server, struct message_route route) {
    assert(server->route_count < MAX_ROUTES);
    server->routes[server->route_count++] = route;
}

void server_channel_on_message(struct server_channel *server, const char *type,
                               void (*handle)(void *user, json_t *message), void *user) {
    add_route(server, (struct message_route){type, .handle = handle, .user = user});
}

void server_channel_on_greeting(struct server_channel *server, const char *type,
                                void (*accept)(void *user, struct channel *channel,
                                               const json_t *greeting),
                                void *user) {
    add_route(server, (struct message_route){type, .accept = accept, .user = user});
}

static const struct message_route *find_route(const struct server_channel *server,
                                              const char *type) {
    for (size_t i = 0; i < server->route_count; i++)
        if (text_equals(server->routes[i].type, type))
            return &server->routes[i];
    return NULL;
}

bool server_channel_is_connected(const struct server_channel *server) {
    return server->control != NULL;
}

void server_channel_send(struct server_channel *server, const char *type, json_t *fields) {
    json_t *message = json_pack("{ss}", "type", type);
    json_object_update_new(message, fields);
    channel_send_note(server->control, message);
}

void server_channel_answer(struct server_channel *server, const json_t *question, json_t *fields) {
    json_object_set(fields, "ask", json_object_get(question, "ask"));
    server_channel_send(server, MESSAGE_ANSWER, fields);
}

void server_channel_refuse(struct server_channel *server, const json_t *question,
                           const struct error *why) {
    server_channel_answer(
        server, question,
        json_pack("{si so}", "kind", why->kind, "message", json_clean(why->message)));
}

static void on_control_message(void *user, const char *type, json_t *message) {
    const struct message_route *route = find_route(user, type);
    if (route && route->handle)
        route->handle(route->user, message);
}

static void on_control_closed(void *user) {
    struct server_channel *server = user;
    server->control = NULL;
    SUBSCRIBERS_EMIT(&server->subscribers, server_channel_events, on_disconnected);
}

static void accept_control(void *user, struct channel *channel, const json_t *greeting) {
    static const struct channel_events events = {on_control_message, NULL, NULL, on_control_closed};
    struct server_channel *server = user;
    (void)greeting;
    if (!server->listener) {
        channel_close(channel);
        return;
    }
    channel_close(server->control);
    server->control = channel;
    channel_hand_over(channel, &events, server);
    SUBSCRIBERS_EMIT(&server->subscribers, server_channel_events, on_connected);
}

static void on_greeting(void *user, const char *type, json_t *greeting) {
    AUTO_FREE struct newcomer *newcomer = user;
    const struct message_route *route = find_route(newcomer->server, type);
    if (route && route->accept)
        route->accept(route->user, newcomer->channel, greeting);
    else
        channel_close(newcomer->channel);
}

static void on_connection(void *user, int fd) {
    static const struct channel_events events = {on_greeting, NULL, NULL, free};
    struct newcomer *newcomer = memory_new(sizeof *newcomer);
    newcomer->server = user;
    newcomer->channel = channel_new(newcomer->server->loop, fd, &events, newcomer);
}

void server_channel_finish(struct server_channel *server) {
    listener_free(server->listener);
    server->listener = NULL;
    channel_finish(server->control);
    server->control = NULL;
    timer_start(server->exit, EXIT_MS);
    timer_unref(server->exit);
}

static void on_exit_due(void *loop) {
    uv_stop(loop);
}

struct server_channel *server_channel_new(uv_loop_t *loop, int fd) {
    struct server_channel *server = memory_new(sizeof *server);
    server->loop = loop;
    server->listener = listener_new(loop, fd, on_connection, server);
    server->exit = timer_new(loop, on_exit_due, loop);
    server_channel_on_greeting(server, MESSAGE_CONTROL, accept_control, server);
    return server;
}

static void destroy(void *user) {
    struct server_channel *server = user;
    timer_free(server->exit);
    free(server);
}

const struct part server_channel_part = {.free = destroy};
