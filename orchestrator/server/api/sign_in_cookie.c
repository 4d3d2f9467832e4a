#include "orchestrator/server/api/sign_in_cookie.h"

static bool is_proven(const struct sign_ins *sign_ins, const struct request *request, bool is_link,
                      struct span token) {
    const char *header = http_header(request, "x-vitrine-proof");
    if (header)
        return crypto_text_equals(header, sign_ins_proof(sign_ins, PROOF_IN_HEADER, token).hex);
    const char *link = is_link ? http_query(request, "proof") : NULL;
    return link && crypto_text_equals(link, sign_ins_proof(sign_ins, PROOF_IN_LINK, token).hex);
}

/* A server on another port can add a cookie of the same name, but that one has no proof. */
struct span sign_in_cookie_token(const struct sign_ins *sign_ins, const struct request *request,
                                 bool is_link) {
    for (struct span rest = span_of(http_header(request, "cookie")); rest.data;) {
        struct span value = span_trim(span_cut(&rest, ';'));
        bool is_ours = span_equals(span_cut(&value, '='), sign_ins_cookie_name(sign_ins));
        if (is_ours && value.len && is_proven(sign_ins, request, is_link, value))
            return value;
    }
    return SPAN("");
}

/* SameSite does not tell one port of a host from another. Browsers leave Origin out only of a GET
 * whose answer the page cannot read unless it is the console's own. */
static bool is_from_console(const struct request *request, const struct sign_in *sign_in) {
    const char *origin = http_header(request, "origin");
    if (origin)
        return text_equals(crypto_digest(span_of(origin)).hex, sign_in->origin_hash.hex);
    if (request->is_websocket || !text_has_word("GET HEAD", request->method))
        return false;
    const char *site = http_header(request, "sec-fetch-site");
    return !site || text_equals(site, "same-origin") || text_equals(site, "none");
}

struct principal *sign_in_cookie_principal(const struct sign_ins *sign_ins,
                                           const struct request *request, bool is_link,
                                           struct error *ended) {
    AUTO_SIGN_IN struct sign_in sign_in = {0};
    struct span token = sign_in_cookie_token(sign_ins, request, is_link);
    if (!token.len || !sign_ins_open(sign_ins, token, &sign_in, ended))
        return NULL;
    return is_from_console(request, &sign_in) ? principal_ref(sign_in.principal) : NULL;
}
