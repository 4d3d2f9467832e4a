#include "identity/gate/socks.h"
#include "tests/support/unit.h"

Test(socks, a_request_is_done_only_when_it_is_whole) {
    const struct span requests[] = {SPAN("\5\1\0\3\6a.test\1\273"),
                                    SPAN("\5\1\0\1\177\0\0\1\1\273"),
                                    SPAN("\5\1\0\4\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1\1\273")};
    const char *const hosts[] = {"a.test", "127.0.0.1", "::1"};
    for (size_t i = 0; i < COUNT(requests); i++) {
        struct socks_request request;
        size_t used = 0;
        for (size_t len = 0; len < requests[i].len; len++)
            cr_assert_eq(socks_read_request((struct span){requests[i].data, len}, &request, &used),
                         SOCKS_MORE);
        cr_assert_eq(socks_read_request(requests[i], &request, &used), SOCKS_DONE);
        cr_assert(used == requests[i].len && request.port == 443);
        cr_assert_str_eq(request.host, hosts[i]);
    }
}

Test(socks, only_an_unauthenticated_connect_is_taken) {
    struct socks_request request;
    size_t used = 0;
    cr_assert_eq(socks_read_greeting(SPAN("\5\2\2\0"), &used), SOCKS_DONE);
    cr_assert_eq(socks_read_greeting(SPAN("\5\1\2"), &used), SOCKS_BAD);
    cr_assert_eq(socks_read_greeting(SPAN("GET / HTTP/1.1"), &used), SOCKS_BAD);
    cr_assert_eq(socks_read_request(SPAN("\5\3\0\1\177\0\0\1\0\65"), &request, &used), SOCKS_BAD,
                 "UDP");
    cr_assert_eq(socks_read_request(SPAN("\5\1\0\1\177\0\0\1\0\0"), &request, &used), SOCKS_BAD,
                 "port 0");
}
