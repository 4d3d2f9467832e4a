/* The addresses at which a client reaches a running session. */
#pragma once
#include "orchestrator/data/data_folder.h"
#include "orchestrator/server/api/address.h"

struct connect_urls {
    const struct server_address *address;
    const struct data_folder *data; /* to make tokens */
};

/* Each gives a JSON string, with the server's address as the client of `request` sees it. */
json_t *connect_url(const struct connect_urls *urls, const struct request *request, const char *id);
/* The socket for one page: the connect URL and /devtools/page/TARGET. NULL if that is no id. */
json_t *connect_page_url(const struct connect_urls *urls, const struct request *request,
                         const char *id, const char *target_id);
/* The page of a link to the live view. Its token is in the fragment, which reaches no log. */
json_t *connect_link_url(const struct connect_urls *urls, const struct request *request,
                         const char *id, const json_t *link);
