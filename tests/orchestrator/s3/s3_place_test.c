#include "orchestrator/s3/s3_place.h"
#include "tests/support/unit.h"

static void set_credentials(void) {
    static const char *const others[] = {"AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION",
                                         "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"};
    for (size_t i = 0; i < COUNT(others); i++)
        unsetenv(others[i]);
    setenv("AWS_ACCESS_KEY_ID", "id", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "hidden\n", 1);
}

TestSuite(s3_place, .init = set_credentials);

static const struct s3_parameter no_query[S3_PARAMETERS];

static void expect_url(const char *bucket, const char *endpoint, const char *key,
                       const struct s3_parameter query[S3_PARAMETERS], const char *wanted) {
    struct s3_place place;
    struct error err;
    AUTO_BYTES struct bytes url = {.limit = S3_URL_LIMIT};
    cr_assert(s3_place_read(&place, bucket, endpoint, &err) &&
                  s3_place_url(&place, key, query, &url, &err),
              "%s", err.message);
    cr_expect_str_eq(url.data, wanted);
}

static void expect_refusal(const char *bucket, const char *part) {
    struct s3_place place;
    struct error err;
    cr_assert_not(s3_place_read(&place, bucket, NULL, &err));
    cr_expect(strstr(err.message, part) && !strstr(err.message, "hidden"), "%s", err.message);
}

Test(s3_place, amazon_has_the_bucket_in_the_host_unless_it_has_dots) {
    expect_url("s3://b-1/p/q", NULL, "k", no_query, "https://b-1.s3.us-east-1.amazonaws.com/p/q/k");
    expect_url("s3://b-1/p", NULL, NULL, no_query, "https://b-1.s3.us-east-1.amazonaws.com/");
    setenv("AWS_DEFAULT_REGION", "eu-west-1", 1);
    expect_url("s3://a.b", NULL, "k", no_query, "https://s3.eu-west-1.amazonaws.com/a.b/k");
    setenv("AWS_REGION", "cn-north-1", 1);
    expect_url("s3://b", NULL, "k", no_query, "https://b.s3.cn-north-1.amazonaws.com.cn/k");
}

Test(s3_place, the_most_specific_endpoint_counts) {
    setenv("AWS_ENDPOINT_URL", "http://any.test/", 1);
    expect_url("s3://b/p", NULL, NULL, no_query, "http://any.test/b");
    setenv("AWS_ENDPOINT_URL_S3", "https://[::1]:9000/s3", 1);
    expect_url("s3://b/p", NULL, "k", no_query, "https://[::1]:9000/s3/b/p/k");
    expect_url("s3://b", "http://set.test", "k", no_query, "http://set.test/b/k");
}

Test(s3_place, urls_are_canonical) {
    const struct s3_parameter query[S3_PARAMETERS] = {
        {"absent", NULL}, {"prefix", "a/b c+"}, {"versions", ""}};
    expect_url("s3://b", "http://s.test", "a b/+:=~?#%", query,
               "http://s.test/b/a%20b/%2B%3A%3D~%3F%23%25?prefix=a%2Fb%20c%2B&versions=");
}

Test(s3_place, a_key_stays_below_the_prefix_and_within_its_limit) {
    char longest[1024] = {0};
    memset(longest, 'k', sizeof longest - 1);
    const char *const keys[] = {"", "/a", "a//b", "../a", "a/..", "a/./b", "a\n", "é", longest};
    struct s3_place place;
    struct error err;
    AUTO_BYTES struct bytes url = {.limit = S3_URL_LIMIT};
    cr_assert(s3_place_read(&place, "s3://b/p", NULL, &err));
    for (size_t i = 0; i < COUNT(keys); i++)
        cr_expect_not(s3_place_url(&place, keys[i], no_query, &url, &err), "%s", keys[i]);
    cr_expect(s3_place_url(&place, longest + 1, no_query, &url, &err));
    cr_expect_str_eq(place.secret, "hidden");
}

Test(s3_place, bad_settings_are_named_and_not_quoted) {
    expect_refusal("s3://b/p/../q", "prefix");
    expect_refusal("s3://-b", "name");
    const char *const endpoints[] = {"hidden.test", "ftp://hidden.test", "http://u:hidden@s.test",
                                     "http://s.test?hidden", "http://s.test:0"};
    for (size_t i = 0; i < COUNT(endpoints); i++) {
        setenv("AWS_ENDPOINT_URL", endpoints[i], 1);
        expect_refusal("s3://b", "AWS_ENDPOINT_URL");
    }
    setenv("AWS_REGION", "hidden.test", 1);
    expect_refusal("s3://b", "AWS_REGION");
    setenv("AWS_SESSION_TOKEN", "hidden\r\nHeader: x", 1);
    expect_refusal("s3://b", "AWS_SESSION_TOKEN");
    set_credentials();
    unsetenv("AWS_ACCESS_KEY_ID");
    expect_refusal("s3://b", "needs credentials");
}
