#include "orchestrator/server/api/authentication.h"

#include "base/text.h"
#include "base/url.h"
#include "identity/net/host.h"
#include "orchestrator/server/access/link_token.h"
#include "orchestrator/server/api/sign_in_cookie.h"

/* Some WebSocket libraries send the server's own address as the origin, so that passes. The
 * server's name does not, because a page can point a name of its own at this machine. */
static bool is_own_address(const struct request *request, const char *origin) {
    struct url url = url_split(span_of(origin));
    struct host host;
    struct error no_host;
    if (!url.scheme.data || !host_parse(url.host, &host, &no_host))
        return false;
    if (!host.is_address && !text_equals(host.name, "localhost"))
        return false;
    return text_equals(url.host.data, http_header(request, "host"));
}

/* Browsers say which page sends a request, and a page cannot change that. */
static bool check_origin(const struct authentication *self, const struct request *request,
                         struct error *err) {
    const char *origin = http_header(request, "origin");
    const char *site = http_header(request, "sec-fetch-site");
    bool is_other_site = text_equals(site, "cross-site") || text_equals(site, "same-site");
    bool is_ours = !origin || is_own_address(request, origin) ||
                   address_is_public_origin(self->address, origin);
    if (is_ours && !is_other_site)
        return true;
    bool like_console =
        text_equals(site, "same-origin") ||
        text_equals(url_split(span_of(origin)).host.data, http_header(request, "host"));
    if (like_console && !request->is_websocket && !route_presented_key(request))
        return error_set(err, ERR_UNAUTHORIZED, "the sign-in has ended; sign in again");
    return error_set(err, ERR_DENIED,
                     "web pages may not use this server; connect from a program, without an Origin "
                     "header");
}

bool authenticate(const struct authentication *self, struct request *request, struct error *err) {
    unsigned flags = request->route ? request->route->flags : 0;
    const char *text = route_presented_key(request);
    bool is_link = text_starts(text, LINK_TOKEN_START);
    struct error ended = {0};
    if (!text && !(flags & ROUTE_NO_KEY))
        request->principal =
            sign_in_cookie_principal(self->sign_ins, request, flags & ROUTE_CONSOLE_LINK, &ended);
    if (is_link && !(flags & ROUTE_NO_KEY))
        request->principal = link_token_read(self->data, text);
    if (request->principal) /* these two are for pages to use */
        return true;
    if (ended.kind)
        return error_set(err, ERR_UNAUTHORIZED, "%s; sign in again", ended.message);
    bool is_devtools = flags & ROUTE_DEVTOOLS_ORIGIN &&
                       text_equals(http_header(request, "origin"), "devtools://devtools");
    if (!is_devtools && !(flags & ROUTE_ANY_ORIGIN) && !check_origin(self, request, err))
        return false;
    if (flags & ROUTE_NO_KEY)
        return true;
    request->principal = principal_ref(text ? keys_find(self->keys, text) : NULL);
    if (request->principal)
        return true;
    if (is_link)
        return error_set(err, ERR_UNAUTHORIZED, "this link is not valid; check that it is whole");
    bool in_url = request->is_websocket || flags & ROUTE_KEY_IN_URL;
    return error_set(err, ERR_UNAUTHORIZED,
                     "%s; send one as %s. The first is admin.key in the server's data folder",
                     text ? "the API key is not valid" : "an API key is needed",
                     in_url ? "?apiKey=KEY" : "\"Authorization: Bearer KEY\"");
}
