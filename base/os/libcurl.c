#include "base/os/libcurl.h"

#include <dlfcn.h>
#include <openssl/crypto.h>

/* Otherwise exit() would free OpenSSL's state under threads that are still in a transfer. */
static void keep_tls_at_exit(void *library) {
    __typeof__(OPENSSL_init_crypto) *init = dlsym(library, "OPENSSL_init_crypto");
    if (init)
        init(OPENSSL_INIT_NO_ATEXIT, NULL);
}

bool libcurl_load(struct libcurl *api) {
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library)
        return false;
    keep_tls_at_exit(library);
#define LOAD(name) (api->name = dlsym(library, "curl_" #name))
    return LOAD(global_init) && LOAD(easy_init) && LOAD(easy_setopt) && LOAD(easy_getinfo) &&
           LOAD(easy_perform) && LOAD(easy_header) && LOAD(easy_send) && LOAD(easy_recv) &&
           LOAD(easy_reset) && LOAD(easy_cleanup) && LOAD(easy_strerror) && LOAD(getdate);
#undef LOAD
}
