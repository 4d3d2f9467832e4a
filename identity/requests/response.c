#include "identity/requests/response.h"

const char *response_header(const json_t *paused, const char *name) {
    size_t index;
    json_t *header;
    json_array_foreach (json_object_get(paused, "responseHeaders"), index, header)
        if (span_equals_nocase(json_span(json_object_get(header, "name")), name))
            return json_text_at(header, "value");
    return NULL;
}

bool response_is_redirect(const json_t *paused) {
    int64_t status = json_int_or(paused, "responseStatusCode", 0);
    const char *location = response_header(paused, "location");
    return location && *location &&
           ((status >= 301 && status <= 303) || status == 307 || status == 308);
}
