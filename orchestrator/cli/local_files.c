#include "orchestrator/cli/local_files.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/cli/client.h"

bool local_files_stage(const char *folder, const char *session, json_t *paths, struct error *err) {
    AUTO_FREE char *inside = memory_format("%s/", folder);
    AUTO_FREE char *route = client_path("/v1/sessions/%s/uploads", session);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *given = json_string_value(json_array_get(paths, i)) ?: "";
        AUTO_FREE char *whole = memory_format("%s%s", *given == '/' ? "" : inside, given);
        AUTO_FREE char *real = realpath(whole, NULL);
        if (!real || !text_starts(real, inside))
            continue;
        json_auto_t *staged =
            client_fetch((struct client_request){"POST", route, .upload = real}, err);
        if (!staged)
            return error_prefix(err, "paths[%zu]", i);
        json_array_set(paths, i, json_at(staged, "browserPath"));
    }
    return true;
}
