/* The commands' requests to the server. It is found by VITRINE_URL, else by the server.url in the
 * data folder. The key is VITRINE_API_KEY, else that folder's admin.key, which is never sent to any
 * server but the one on this machine. Every call blocks. */
#pragma once
#include "base/json.h"

struct client_header {
    const char *name;
    char value[128]; /* "" if the answer has none */
};

struct client_request {
    const char *method, *path;
    struct span body;
    const char *accept; /* optional */
    /* Gets the body of a successful answer, piece by piece. */
    bool (*sink)(void *user, struct span piece, struct error *err);
    void *user;
    const char
        *upload; /* optional: a file to send as the multipart field "file", in place of `body` */
    const char *upload_place; /* optional: the field "path" beside it */
    bool without_key;
    const char *const *headers;   /* optional: whole lines; ends with NULL */
    struct client_header *wanted; /* optional: gets that header of the answer */
    bool takes_refusals;          /* the sink gets an error answer too */
};

struct client_server {
    char *url, *authorization; /* without a final slash; that header's value */
    bool is_local;
};
bool client_find_server(struct client_server *server, struct error *err);
/* From now on every request goes to the server found now, with the key found now. That key is also
 * wiped from the environment, which /proc shows. */
bool client_keep_server(struct error *err);
void client_server_clear(struct client_server *server); /* also after a failure */
#define AUTO_SERVER __attribute__((cleanup(client_server_clear)))

/* An error answer becomes `err`, with the server's message. */
bool client_stream(const struct client_request *request, struct error *err);

bool client_collect(void *bytes, struct span piece, struct error *err); /* a sink */
json_t *client_fetch(struct client_request request,
                     struct error *err); /* parses the answer; give it no sink */
json_t *client_send(const char *method, const char *path, struct span body, struct error *err);

/* `body` may be NULL. Each %s in the path is replaced by an argument, escaped. */
__attribute__((format(printf, 4, 5))) json_t *client_call(const char *method, const json_t *body,
                                                          struct error *err, const char *path, ...);
__attribute__((format(printf, 1, 2))) char *client_path(const char *path, ...); /* free it */
/* Appends the object's strings to the path as a query. Takes `path`; free the result. */
char *client_add_query(char *path, const json_t *query);

/* Calls `on_entry` for each entry of the session's action log. */
bool client_read_log(const char *id, int64_t after, bool follow,
                     void (*on_entry)(void *user, struct span line, const json_t *entry),
                     void *user, struct error *err);
/* The same for any route that gives JSON Lines. */
bool client_read_entries(const char *path, bool follow,
                         void (*on_entry)(void *user, struct span line, const json_t *entry),
                         void *user, struct error *err);
