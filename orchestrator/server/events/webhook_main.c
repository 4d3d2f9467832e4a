/* vitrine-webhook send: makes one POST, so that libcurl and whatever an endpoint answers stay out
 * of the server. Standard input is {uid, url, headers, body}. It prints why, if it fails. */
#include "base/json.h"
#include "base/memory.h"
#include "base/os/confine.h"
#include "base/os/file.h"
#include "base/os/http_call.h"
#include "base/os/process.h"
#include "base/text.h"
#include "base/version.h"

#define TIMEOUT_SECONDS 10L

static bool send_order(const json_t *order, struct error *err) {
    const json_t *given = json_object_get(order, "headers");
    size_t count = json_array_size(given) + 1;
    AUTO_FREE const char **headers = memory_new(count * sizeof *headers);
    headers[0] = "Content-Type: application/json";
    for (size_t i = 1; i < count; i++)
        headers[i] = json_string_value(json_array_get(given, i - 1));
    struct http_call call = {.url = json_text_at(order, "url"),
                             .headers = {headers, count},
                             .user_agent = "Vitrine/" VITRINE_VERSION,
                             .body = span_of(json_text_or(order, "body", "")),
                             .timeout_seconds = TIMEOUT_SECONDS};
    long status;
    /* The status alone decides, even if the rest of the answer never comes. */
    if (!http_call(&call, &status, err) && !status)
        return false;
    return status / 100 == 2 || error_set(err, ERR_UNAVAILABLE, "it answered %ld", status);
}

static bool run(struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 4 * MIB};
    if (!file_read_all(STDIN_FILENO, &text, err))
        return false;
    json_auto_t *order = json_read_document(bytes_span(&text), err);
    if (!order || !process_drop_privileges((uid_t)json_int_or(order, "uid", 0), err))
        return false;
    return confine_with_network(NULL, 0, -1, err) && send_order(order, err);
}

int main(int argc, char **argv) {
    if (argc != 2 || !text_equals(argv[1], "send")) {
        fputs("vitrine-webhook is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    if (!process_prepare())
        return 1;
    struct error err;
    if (run(&err))
        return 0;
    fputs(err.message, stdout);
    return 1;
}
