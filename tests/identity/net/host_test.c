#include "identity/net/host.h"
#include "tests/support/unit.h"

static bool matches(const char *entry, const char *name, int port) {
    struct host_pattern pattern;
    struct host host;
    struct error err;
    cr_assert(host_pattern_parse(span_of(entry), &pattern, &err), "%s", err.message);
    return host_parse(span_of(name), &host, &err) && host_pattern_matches(&pattern, &host, port);
}

Test(host, typed_entries_mean_what_the_table_says) {
    static const char *const expected[][2] = {
        {"app.test, any port", "app.test"},
        {"as *.app.test", "*.app.test"},
        {"app.test, port 443", "app.test:443"},
        {"localhost, any port", "localhost"},
        {"*.app.test, port 443", "*.app.test:443"},
        {"xn--bcher-kva.test, any port", "xn--bcher-kva.test"},
        {"that address, port 8080", "[::1]:8080"},
        {"that range", "127.0.0.0/8"},
        {"refuse: paths belong in requests", "paths belong in \"requests\""},
        {"refuse: * stands only as the whole first label",
         "* stands only as the whole first label"},
        {"refuse: one host an entry", "one host an entry"},
    };
    json_auto_t *rows = unit_table("hosts.tsv");
    cr_assert_eq(json_array_size(rows), COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++) {
        json_t *row = json_array_get(rows, i), *entry = json_array_get(row, 0);
        struct error err;
        cr_assert_str_eq(unit_cell(row, 1), expected[i][0]);
        if (text_starts(expected[i][0], "refuse")) {
            cr_assert_not(host_pattern_check(entry, &err));
            assert_contains(err.message, expected[i][1]);
            continue;
        }
        for (int pass = 0; pass < 2; pass++) { /* the canonical form reads as itself */
            cr_assert(host_pattern_check(entry, &err), "%s", err.message);
            cr_assert_str_eq(json_string_value(entry), expected[i][1]);
        }
    }
}

Test(host, an_entry_is_exact_and_a_wildcard_keeps_to_whole_labels) {
    cr_assert(matches("a.test", "A.TEST.", 80));
    cr_assert(matches("*.a.test", "a.test", 1) && matches("*.a.test", "x.y.a.test", 1));
    cr_assert(matches("127.0.0.1", "0x7f.1", 1) && matches("*:443", "b.test", 443));
    const char *const others[] = {"xa.test", "a.test.other.test", "a.test@other.test", "a.test..",
                                  "test"};
    for (size_t i = 0; i < COUNT(others); i++)
        cr_assert_not(matches("a.test", others[i], 80) || matches("*.a.test", others[i], 80));
    cr_assert_not(matches("a.test", "x.a.test", 80) || matches("a.test:81", "a.test", 80));
}

Test(host, nonsense_is_refused_and_a_password_is_not_repeated) {
    const char *const entries[] = {"",
                                   "a.test:0",
                                   "a.test:65536",
                                   "a.test:",
                                   "ftp://a.test",
                                   "*.*.test",
                                   "10.0.0.*",
                                   "*.10.0.0.1",
                                   "1.2.3.456",
                                   "10.0.0.0/40",
                                   "a..test",
                                   "a.test?x",
                                   "https://u:hunter2@a.test"};
    for (size_t i = 0; i < COUNT(entries); i++) {
        struct host_pattern pattern;
        struct error err;
        cr_assert_not(host_pattern_parse(span_of(entries[i]), &pattern, &err), "%s", entries[i]);
        cr_assert_null(strstr(err.message, "hunter2"));
    }
}
