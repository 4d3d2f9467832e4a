#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/cli/client.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/cli/output.h"

static bool capture(struct invocation *call, struct error *err) {
    const char *format = flag_text(call, "format") ?: "markdown";
    if (text_has_word("png pdf", format) && isatty(STDOUT_FILENO))
        return error_set(err, ERR_INVALID, "a %s is no text; send it to a file, as in `> page.%s`",
                         format, format);
    json_auto_t *body =
        json_pack("{so so so* sb}", "url", json_clean_span(span_of(call->args[0]), MIB), "format",
                  json_clean(format), "identity", json_clean(flag_text(call, "identity")),
                  "fullPage", flag_is_set(call, "full-page"));
    AUTO_FREE char *text = json_compact(body);
    AUTO_BYTES struct bytes content = {.limit = 64 * MIB};
    struct client_header session = {.name = "Vitrine-Session-Id"};
    struct client_request request = {"POST",           "/v1/capture",
                                     span_of(text),    .sink = client_collect,
                                     .user = &content, .wanted = &session};
    if (!client_stream(&request, err) || !file_write_all(STDOUT_FILENO, bytes_span(&content), err))
        return false;
    output_line(stderr, "vitrine: the evidence is sealed as session %s", session.value);
    return true;
}

static const struct flag capture_flags[] = {
    {"format", "FORMAT", .help = "markdown, which is the default, png or pdf"},
    {"identity", "NAME", .help = "whose policy and logins the page is loaded with"},
    {"full-page", .help = "let a png show the whole page, and not only the window"},
    {0},
};

const struct command capture_commands[] = {
    {"capture", "URL", "Print a page as Markdown, PNG or PDF, and keep evidence of it", 1, 1,
     capture_flags, .run = capture},
    {0},
};
