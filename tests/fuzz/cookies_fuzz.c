/* What a file gives is in the stored form already, and comes back the same from each export. No
 * reason for a refusal quotes the file. */
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_file.h"
#include "tests/fuzz/fuzz.h"

#define NOW 1700000000

static const struct text_list keep_all;
/* No message has this character, so one that has it quotes its input. */
#define MARK '~'

static void check_comes_back(const char *exported, const json_t *expected) {
    struct error err;
    json_auto_t *read = cookie_file_read(span_of(exported), &keep_all, NOW, &err);
    assert(read ? json_equal(json_at(read, "cookies"), expected) : !json_array_size(expected));
    assert(!json_array_size(json_at(read, "skipped")));
}

/* As far as the format can tell them: it has no partition, SameSite or priority. */
static void check_netscape(const json_t *cookies) {
    json_auto_t *expected = json_array();
    size_t index;
    json_t *cookie;
    json_array_foreach (cookies, index, cookie) {
        json_auto_t *plain = json_copy(cookie);
        json_object_del(plain, "sameSite");
        json_object_del(plain, "priority");
        if (!json_at(cookie, "partitionKey"))
            json_array_append(expected, plain);
    }
    AUTO_FREE char *exported = cookie_list_for_netscape(cookies);
    check_comes_back(exported, expected);
}

static void check_playwright(json_t *cookies) {
    json_auto_t *list = cookie_list_for_playwright(cookies);
    AUTO_FREE char *exported = json_compact(list);
    size_t index;
    json_t *cookie;
    json_array_foreach (cookies, index, cookie)
        json_object_del(cookie, "priority");
    check_comes_back(exported, cookies);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error err = {0};
    json_auto_t *read = cookie_file_read(fuzz_input(data, size), &keep_all, NOW, &err);
    if (!read) {
        fuzz_check_error(&err);
        assert(!strchr(err.message, MARK));
        return 0;
    }
    size_t index;
    json_t *entry, *cookies = json_at(read, "cookies");
    json_array_foreach (json_at(read, "skipped"), index, entry)
        assert(!strchr(json_text_at(entry, "reason"), MARK));
    json_array_foreach (cookies, index, entry) {
        json_auto_t *again = cookie_normalise(entry, &err);
        assert(json_equal(again, entry) && !cookie_has_expired(entry, NOW));
    }
    AUTO_FREE char *stored = json_compact(read);
    assert(stored);
    check_netscape(cookies);
    check_playwright(cookies);
    return 0;
}
