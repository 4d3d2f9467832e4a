#include "orchestrator/server/api/rest/console_routes.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/log/narrate.h"

/* These paths are in the build folder. */
EMBED_TEXT(console_page, "console/index.html");
EMBED_TEXT(console_script, "console/console.js");
EMBED_TEXT(console_style, "console/console.css");
EMBED_TEXT(console_icon, "console/icon.svg");

/* noVNC draws JPEG rectangles from data: URLs. */
#define CONTENT_POLICY                                                                      \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; " \
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "           \
    "frame-ancestors 'none'; require-trusted-types-for 'script'"

static bool send_console_file(void *user, struct request *request, struct error *err) {
    static const struct {
        const char *path, *type, *content;
    } files[] = {
        {"/", "text/html", console_page},
        {"/console.js", "text/javascript", console_script},
        {"/console.css", "text/css", console_style},
        {"/icon.svg", "image/svg+xml", console_icon},
    };
    (void)user;
    for (size_t i = 0; i < COUNT(files); i++) {
        if (!text_equals(request->path, files[i].path))
            continue;
        AUTO_FREE char *headers = memory_format(
            "Content-Type: %s; charset=utf-8\r\nContent-Security-Policy: " CONTENT_POLICY "\r\n"
            "Referrer-Policy: same-origin\r\nCross-Origin-Opener-Policy: same-origin\r\n",
            files[i].type);
        http_reply(request, 200, headers, span_of(files[i].content));
        return true;
    }
    return error_set(err, ERR_NOT_FOUND, "the console has no such file; it is at /");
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
    {"GET", "/v1/sentences", EVERYONE, .handle = list_sentences},
    {0},
};

void console_routes_add(struct router *router) {
    router_add(router, routes, NULL);
}
