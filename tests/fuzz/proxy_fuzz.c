/* The formatted proxy reads back as the same place, without credentials. An error quotes nothing.
 * Any user name and password, escaped into a URL or listed after the port, come out as they went
 * in, and are never taken for the place. */
#include "base/url.h"
#include "identity/net/proxy.h"
#include "tests/fuzz/fuzz.h"

/* No message has this character, so one that has it quotes its input. */
#define MARK '~'

static void check_typed(struct span text) {
    struct proxy proxy, again;
    struct error err = {0};
    if (!proxy_parse(text, &proxy, &err)) {
        fuzz_check_error(&err);
        assert(!strchr(err.message, MARK));
        return;
    }
    json_auto_t *formatted = proxy_format(&proxy);
    assert(proxy_parse(json_span(formatted), &again, &err));
    assert(again.scheme == proxy.scheme && again.port == proxy.port &&
           text_equals(again.host.name, proxy.host.name));
    assert(!again.username[0] && !again.password[0] && !fuzz_holds(json_span(formatted), "@"));
}

static void check_comes_out(const char *text, const char *username, const char *password) {
    struct proxy proxy;
    struct error err;
    bool fits =
        strlen(username) < PROXY_CREDENTIAL_SIZE && strlen(password) < PROXY_CREDENTIAL_SIZE;
    assert(proxy_parse(span_of(text), &proxy, &err) == fits);
    if (!fits)
        return;
    json_auto_t *formatted = proxy_format(&proxy);
    assert(span_equals(json_span(formatted), "http://proxy.test:3128"));
    assert(text_equals(proxy.username, username) && text_equals(proxy.password, password));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span rest = fuzz_input(data, size);
    check_typed(rest);
    AUTO_FREE char *username = fuzz_text(span_cut(&rest, ':')), *password = fuzz_text(rest);
    AUTO_BYTES struct bytes url = {.limit = 3 * size + KIB};
    struct error err;
    fuzz_add(&url, SPAN("http://"));
    assert(url_encode(span_of(username), &url, &err));
    fuzz_add(&url, SPAN(":"));
    assert(url_encode(span_of(password), &url, &err));
    fuzz_add(&url, SPAN("@proxy.test:3128"));
    check_comes_out(url.data, username, password);
    /* With @HOST:PORT at its end the text is of the other form, and is read as that. */
    AUTO_FREE char *listed = memory_format("proxy.test:3128:%s:%s", username, password);
    const char *at = strrchr(listed, '@');
    if (span_trim(span_of(listed)).len == strlen(listed) && !(at && strchr(at, ':')))
        check_comes_out(listed, username, password);
    return 0;
}
