#include "orchestrator/server/api/console.h"

#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/log/narrate.h"

/* From the build folder. */
EMBED_TEXT(console_page, "console/index.html");
EMBED_TEXT(console_script, "console/console.js");
EMBED_TEXT(console_style, "console/console.css");
EMBED_TEXT(console_icon, "console/icon.svg");

/* noVNC draws JPEG rectangles from data: URLs. */
#define CONTENT_POLICY                                                                      \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; " \
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "           \
    "frame-ancestors 'none'; require-trusted-types-for 'script'"

bool api_console_file(struct server *server, struct request *request, struct error *err) {
    static const struct {
        const char *path, *type, *content;
    } files[] = {
        {"/", "text/html", console_page},
        {"/console.js", "text/javascript", console_script},
        {"/console.css", "text/css", console_style},
        {"/icon.svg", "image/svg+xml", console_icon},
    };
    (void)server;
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

bool api_sentences(struct server *server, struct request *request, struct error *err) {
    (void)server;
    (void)err;
    http_reply_json(request, 200, narrate_table());
    return true;
}
