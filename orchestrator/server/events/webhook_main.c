/* vitrine-webhook send: makes one POST, so that libcurl and whatever an endpoint answers stay out
 * of the server. Standard input is {uid, url, headers, body}. It prints why, if it fails. */
#include "base/json.h"
#include "base/memory.h"
#include "base/os/confine.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "base/version.h"

#include <curl/curl.h>

#define TIMEOUT_SECONDS 10L

static size_t discard(char *data, size_t size, size_t count, void *user) {
    (void)data;
    (void)user;
    return size * count;
}

static bool post(const json_t *order, struct error *err) {
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    size_t index;
    json_t *header;
    long status = 0;
    json_array_foreach (json_at(order, "headers"), index, header)
        headers = curl_slist_append(headers, json_string_value(header));
    curl_easy_setopt(curl, CURLOPT_URL, json_text_at(order, "url"));
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "Vitrine/" VITRINE_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json_text_or(order, "body", ""));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    if (status / 100 == 2)
        return true;
    return status ? error_set(err, ERR_UNAVAILABLE, "it answered %ld", status)
                  : error_set(err, ERR_UNAVAILABLE, "%s%s", curl_easy_strerror(code),
                              process_proxy_hint());
}

int main(int argc, char **argv) {
    if (argc != 2 || !text_equals(argv[1], "send")) {
        fputs("vitrine-webhook is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    if (!process_prepare())
        return 1;
    struct error err;
    AUTO_BYTES struct bytes text = {.limit = 4 * MIB};
    json_auto_t *order = file_read_all(STDIN_FILENO, &text, &err)
                             ? json_read_document(bytes_span(&text), &err)
                             : NULL;
    if (order && process_drop_privileges((uid_t)json_int_or(order, "uid", 0), &err) &&
        confine_with_network(NULL, 0, -1, &err) && post(order, &err))
        return 0;
    fputs(err.message, stdout);
    return 1;
}
