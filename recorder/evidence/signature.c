#include "recorder/evidence/signature.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "recorder/evidence/bag.h"

bool signature_write(int dir_fd, const char *id, const struct minisign_secret *key,
                     struct digest *signed_hash, struct error *err) {
    AUTO_BYTES struct bytes manifest = {.limit = 4 * KIB};
    if (!file_read(dir_fd, BAG_TAG_MANIFEST, &manifest, err))
        return false;
    AUTO_FREE char *comment = memory_format("timestamp:%lld\tfile:" BAG_TAG_MANIFEST "\tsession:%s",
                                            (long long)clock_wall_ms() / 1000, id);
    *signed_hash = crypto_digest(bytes_span(&manifest));
    AUTO_FREE char *signature = minisign_sign(key, bytes_span(&manifest), comment);
    return file_replace(dir_fd, BAG_SIGNATURE, span_of(signature), 0600, err);
}
