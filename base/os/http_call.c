#include "base/os/http_call.h"

#include "base/os/process.h"

#include <curl/curl.h>

static size_t on_answer_data(char *data, size_t size, size_t count, void *answer) {
    struct error full;
    return !answer || bytes_append(answer, data, size * count, &full) ? size * count : 0;
}

bool http_call(const struct http_call *call, long *status, struct error *err) {
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < call->headers.count; i++)
        headers = curl_slist_append(headers, call->headers.items[i]);
    curl_easy_setopt(curl, CURLOPT_URL, call->url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, call->user_agent);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    if (call->body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)call->body.len);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body.data);
    }
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, call->timeout_seconds);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, (long)call->fail_on_error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_answer_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call->answer);
    CURLcode code = curl_easy_perform(curl);
    *status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    if (code == CURLE_OK)
        return true;
    return error_set(err, ERR_UNAVAILABLE, "%s%s", curl_easy_strerror(code), process_proxy_hint());
}
