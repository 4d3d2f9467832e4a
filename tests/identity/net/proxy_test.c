#include "identity/gate/forward.h"
#include "identity/net/proxy.h"
#include "tests/support/unit.h"

Test(proxy, typed_forms_mean_what_the_table_says) {
    static const char *const schemes[] = {"http", "https", "socks5"};
    json_auto_t *rows = unit_table("proxies.tsv");
    cr_assert_eq(json_array_size(rows), 10);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        struct proxy proxy;
        struct error err;
        bool ok = proxy_parse(span_of(unit_cell(row, 0)), &proxy, &err);
        cr_assert_eq(ok, !text_starts(unit_cell(row, 1), "refuse"), "%s", unit_cell(row, 0));
        if (!ok) {
            assert_contains(err.message, strstr(unit_cell(row, 1), "port") ? "out of range"
                                                                           : "http, https, socks5");
            continue;
        }
        AUTO_FREE char *port = memory_format("%d", proxy.port);
        const char *const got[] = {schemes[proxy.scheme], proxy.host.name, port, proxy.username,
                                   proxy.password};
        for (size_t column = 0; column < COUNT(got); column++)
            cr_assert_str_eq(got[column], unit_cell(row, column + 1), "%s", unit_cell(row, 0));
    }
}

Test(forward, every_request_goes_to_the_judged_host_and_credentials_do_not_come_back) {
    struct proxy proxy;
    struct host host;
    struct error err;
    cr_assert(proxy_parse(SPAN("ann:password@p.test:1"), &proxy, &err) &&
              host_parse(SPAN("a.test"), &host, &err));
    struct forward *forward = forward_new(&proxy, &host, 80);
    AUTO_BYTES struct bytes out = {.limit = KIB};
    struct span in = SPAN("POST /x HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi");
    for (size_t i = 0; i < in.len; i++)
        cr_assert(forward_request(forward, (struct span){in.data + i, 1}, &out));
    cr_assert_str_eq(out.data, "POST http://a.test/x HTTP/1.1\r\nContent-Length: 2\r\n"
                               "Proxy-Authorization: Basic YW5uOnBhc3N3b3Jk\r\n\r\nhi");
    forward_conceal(forward, out.data, out.len);
    cr_assert_null(strstr(out.data, "YW5u"));
    cr_assert_not(forward_request(forward, SPAN("GET http://b.test/ HTTP/1.1\r\n\r\n"), &out));
    forward_free(forward);
}
