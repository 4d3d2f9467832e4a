#include "orchestrator/server/api/rest/console_routes.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/log/narrate.h"

/* These paths are in the build folder. */
EMBED_TEXT(console_page, "console/index.html");
EMBED_TEXT(console_script, "console/console.js");
EMBED_TEXT(console_style, "console/console.css");
EMBED_TEXT(verify_page, "console/verify.html");
EMBED_TEXT(console_icon, "console/icon.svg");

/* noVNC draws JPEG rectangles from data: URLs. */
#define CONTENT_POLICY                                                                      \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; " \
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "           \
    "require-trusted-types-for 'script'; "

#define UNFRAMED "frame-ancestors 'none'"

static void send_text(struct request *request, const char *type, const char *policy,
                      const char *content) {
    AUTO_FREE char *headers =
        memory_format("Content-Type: %s; charset=utf-8\r\nContent-Security-Policy: %s\r\n"
                      "Referrer-Policy: same-origin\r\nCross-Origin-Opener-Policy: same-origin\r\n",
                      type, policy);
    http_reply(request, 200, headers, span_of(content));
}

/* The page for checking bundles carries its own policy, so that a saved copy has that too. */
static bool send_console_file(void *user, struct request *request, struct error *err) {
    static const struct {
        const char *path, *type, *policy, *content;
    } files[] = {
        {"/", "text/html", CONTENT_POLICY UNFRAMED, console_page},
        {"/console.js", "text/javascript", CONTENT_POLICY UNFRAMED, console_script},
        {"/console.css", "text/css", CONTENT_POLICY UNFRAMED, console_style},
        {"/icon.svg", "image/svg+xml", CONTENT_POLICY UNFRAMED, console_icon},
        {"/verify.html", "text/html", UNFRAMED, verify_page},
    };
    (void)user;
    for (size_t i = 0; i < COUNT(files); i++) {
        if (!text_equals(request->path, files[i].path))
            continue;
        send_text(request, files[i].type, files[i].policy, files[i].content);
        return true;
    }
    return error_set(err, ERR_NOT_FOUND, "the console has no such file; it is at /");
}

/* At this address the console's script shows a link's live view alone, and uses no sign-in. */
static bool send_link_page(void *frame_origins, struct request *request, struct error *err) {
    AUTO_BYTES struct bytes policy = {.limit = 64 * KIB};
    bool ok = bytes_add(&policy,
                        span_of(json_array_size(frame_origins) ? CONTENT_POLICY "frame-ancestors"
                                                               : CONTENT_POLICY UNFRAMED),
                        err);
    for (size_t i = 0; ok && i < json_array_size(frame_origins); i++)
        ok = bytes_format(&policy, err, " %s", json_string_value(json_array_get(frame_origins, i)));
    if (ok)
        send_text(request, "text/html", policy.data, console_page);
    return ok;
}

static bool list_sentences(void *user, struct request *request, struct error *err) {
    (void)user;
    (void)err;
    http_reply_json(request, 200, narrate_table());
    return true;
}

static const struct route routes[] = {
    {"GET", "", 0, send_console_file, .flags = ROUTE_NO_KEY | ROUTE_ANY_ORIGIN},
    {"GET", "/console.js", 0, send_console_file, .flags = ROUTE_NO_KEY | ROUTE_ANY_ORIGIN},
    {"GET", "/console.css", 0, send_console_file, .flags = ROUTE_NO_KEY | ROUTE_ANY_ORIGIN},
    {"GET", "/icon.svg", 0, send_console_file, .flags = ROUTE_NO_KEY | ROUTE_ANY_ORIGIN},
    {"GET", "/verify.html", 0, send_console_file, .flags = ROUTE_NO_KEY | ROUTE_ANY_ORIGIN},
    {"GET", "/view", 0, send_link_page, .flags = ROUTE_NO_KEY | ROUTE_ANY_ORIGIN},
    {"GET", "/v1/sentences", EVERYONE, .handle = list_sentences},
    {0},
};

void console_routes_add(struct router *router, const json_t *frame_origins) {
    router_add(router, routes, (json_t *)frame_origins);
}
