#include "recorder/log/flag.h"

const char *const flag_kind_names[FLAG_KINDS] = {"rule", "dataFlow", "hiddenText", "unusual"};

void flag_add_brief(json_t *flags, const json_t *entry) {
    if (json_array_size(flags) >= (size_t)FLAG_KINDS * FLAGS_MAX_OF_KIND)
        return;
    json_array_append_new(
        flags,
        json_pack("{so so sI sI}", "kind",
                  json_clean_span(span_of(json_text_or(entry, "kind", "")), 20), "message",
                  json_clean_span(span_of(json_text_or(entry, "message", "")), FLAG_MESSAGE_LIMIT),
                  "seq", (json_int_t)json_int_or(entry, "seq", 0), "ms",
                  (json_int_t)json_int_or(entry, "ms", 0)));
}
