#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_mirror.h"
#include "tests/support/unit.h"

#define AUTO_MIRROR __attribute__((cleanup(cookie_mirror_clear)))

static json_t *cookies_of(const char *domain, int from, int to) {
    json_t *list = json_array();
    for (int i = from; i < to; i++)
        json_array_append_new(list, json_pack("{so ss ss ss}", "name", json_sprintf("c%d", i),
                                              "value", "1", "domain", domain, "path", "/"));
    return list;
}

static void start(struct cookie_mirror *mirror, const json_t *cookies) {
    json_auto_t *map = cookie_list_by_identity(cookies);
    cookie_mirror_init(mirror, map);
}

struct changes {
    int of[COOKIE_RESPELLED + 1];
};

static void count(void *user, enum cookie_change change, const char *identity, json_t *cookie) {
    (void)identity;
    (void)cookie;
    ((struct changes *)user)->of[change]++;
}

/* Takes `held`. */
static struct changes update(struct cookie_mirror *mirror, json_t *held) {
    struct changes changes = {0};
    cookie_mirror_update(mirror, held, count, &changes);
    json_decref(held);
    return changes;
}

Test(cookie_mirror, a_site_goes_in_whole_up_to_its_limit_and_then_http_only_first) {
    for (int size = 180; size <= 181; size++) {
        json_auto_t *cookies = cookies_of("a.test", 0, size);
        json_t *last = json_array_get(cookies, (size_t)size - 1);
        json_put(last, "httpOnly", json_true());
        AUTO_MIRROR struct cookie_mirror mirror;
        start(&mirror, cookies);
        json_auto_t *picked = cookie_mirror_pick(&mirror, "a.test");
        cr_assert_eq(json_array_size(picked), size == 180 ? 180 : 150);
        cr_assert_eq(json_array_get(picked, json_array_size(picked) - 1), last);
        cr_assert_not(cookie_mirror_lacks(&mirror, "www.a.test"));
    }
}

Test(cookie_mirror, a_purge_is_told_from_a_logout) {
    json_auto_t *cookies = cookies_of("a.test", 0, 180);
    AUTO_MIRROR struct cookie_mirror mirror;
    start(&mirror, cookies);
    cr_assert_eq(update(&mirror, json_incref(cookies)).of[COOKIE_SET], 0);
    cr_assert_eq(update(&mirror, cookies_of("a.test", 1, 180)).of[COOKIE_REMOVED], 1);
    struct changes purge = update(&mirror, cookies_of("a.test", 32, 182));
    cr_assert(purge.of[COOKIE_EVICTED] == 31 && purge.of[COOKIE_SET] == 2);
    cr_assert_eq(json_object_size(mirror.waiting), 31);
    cr_assert_eq(update(&mirror, json_array()).of[COOKIE_REMOVED], 150);
}

Test(cookie_mirror, one_that_the_browser_spells_otherwise_waits_no_longer) {
    json_auto_t *cookies = cookies_of(".localhost", 0, 1);
    AUTO_MIRROR struct cookie_mirror mirror;
    start(&mirror, cookies);
    cr_assert_eq(update(&mirror, cookies_of("localhost", 0, 1)).of[COOKIE_RESPELLED], 1);
    cr_assert_eq(json_object_size(mirror.waiting), 0);
}
