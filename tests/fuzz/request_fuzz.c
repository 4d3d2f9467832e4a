/* A paused request, as its Content-Type and its body. The files in it lie within it, in order. A
 * rule that refuses a field holds whatever is sent beside it. No secret's value survives in a
 * response. Where a TLS stream is cut does not change whether a request is found in it. */
#include "identity/gate/tls_records.h"
#include "identity/requests/request_files.h"
#include "identity/requests/request_rules.h"
#include "identity/secrets/secrets_swap.h"
#include "tests/fuzz/fuzz.h"

#define VALUE "s3cr&t \"v\""

static void check_files(const struct request_body *body) {
    struct sent_files files = request_files_find(body, 8);
    const char *from = body->bytes.data;
    for (size_t i = 0; i < files.count; i++) {
        struct span content = files.items[i].content;
        assert(content.data >= from &&
               content.data + content.len <= body->bytes.data + body->bytes.len);
        from = content.data + content.len;
    }
    free(files.items);
}

static void check_rule(const json_t *request, const struct request_body *body) {
    struct error err;
    struct text_pair field = {"status", "close"};
    struct request_rule rule = {.url = "a.test/*", .fields = {&field, 1}, .action = REQUEST_BLOCK};
    struct request_rule_list list = {&rule, 1};
    struct request_rules *rules = request_rules_new(&list, &err);
    assert(request_rules_judge(rules, request, body).action == REQUEST_BLOCK);
    request_rules_free(rules);
}

static void check_secrets(const json_t *request, const struct request_body *body) {
    const char *origin = "http://a.test/", *field = "p";
    struct secret_rule rule = {"p", .origins = {&origin, 1}, .fields = {&field, 1}};
    json_auto_t *values = json_pack("{ss}", "p", VALUE), *used = json_object(),
                *basic = json_object();
    struct secrets secrets = {
        .allowed = {&rule, 1}, .values = values, .used = used, .basic = basic};
    AUTO_SWAP struct secrets_swap swap = {0};
    struct error err;
    if (!secrets_swap(&secrets, request, body, false, 0, &swap, &err) || !swap.names)
        return;
    assert(secrets_unswap(&secrets, &swap.body) && !fuzz_holds(bytes_span(&swap.body), VALUE));
}

static void check_records(struct span stream) {
    struct tls_records whole = {0}, parts = {0};
    size_t half = stream.len / 2;
    bool first = tls_records_find_request(&parts, (struct span){stream.data, half});
    bool second = tls_records_find_request(&parts, span_from(stream, half));
    assert(tls_records_find_request(&whole, stream) == (first || second));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span content = fuzz_input(data, size);
    check_records(content);
    json_t *type = json_clean_span(span_cut(&content, '\n'), KIB);
    json_auto_t *request =
        json_pack("{ss ss s{so} s[{so}]}", "url", "http://a.test/?status=close", "method", "POST",
                  "headers", "Content-Type", type, "postDataEntries", "bytes",
                  json_base64(content.data ? content.data : "", content.len));
    AUTO_BODY struct request_body body = {0};
    struct error err;
    assert(request_body_read(request, &body, &err));
    check_files(&body);
    check_rule(request, &body);
    check_secrets(request, &body);
    return 0;
}
