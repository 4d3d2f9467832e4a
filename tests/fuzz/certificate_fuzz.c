/* A file with a certificate and its key. It gives a context that has both and a host name that is
 * safe to print, or else an error. */
#include "orchestrator/tls/certificate_pair.h"
#include "tests/fuzz/fuzz.h"

#include <openssl/ssl.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct pem_file file = {"both.pem", fuzz_input(data, size)};
    struct certificate_pair pair;
    struct error err = {0};
    if (!certificate_pair_read(file, file, 0, &pair, &err)) {
        fuzz_check_error(&err);
        return 0;
    }
    assert(SSL_CTX_check_private_key(pair.context));
    assert(!*pair.host || text_is_name(pair.host));
    SSL_CTX_free(pair.context);
    return 0;
}
