#include "orchestrator/data/url_path.h"

#include "base/text.h"

#include <ctype.h>

#define PREFIX_LIMIT 200

bool url_path_is_prefix(struct span path) {
    if (path.len > PREFIX_LIMIT || span_cut(&path, '/').len)
        return false;
    while (path.data) {
        struct span segment = span_cut(&path, '/');
        if (!segment.len || span_equals(segment, ".") || span_equals(segment, ".."))
            return false;
        for (size_t i = 0; i < segment.len; i++)
            if (!isalnum((unsigned char)segment.data[i]) &&
                !(segment.data[i] && strchr("-._~", segment.data[i])))
                return false;
    }
    return true;
}
