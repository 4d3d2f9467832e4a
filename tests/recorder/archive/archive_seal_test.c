#include "recorder/archive/archive_reader.h"
#include "recorder/archive/archive_seal.h"
#include "recorder/archive/spool.h"
#include "recorder/rerun/conversation.h"
#include "tests/support/unit.h"

#define KEY "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

static struct scratch scratch;
static struct spool spool;
static struct archive_contents archive;
static int archive_fd = -1;
static struct error err;

static void add(enum spool_kind kind, const char *fields, struct span payload) {
    json_auto_t *parsed = unit_json(fields);
    json_put(parsed, "time", json_integer(1798690000000));
    cr_assert(spool_append(&spool, kind, parsed, payload, &err));
}

static void set_up(void) {
    scratch = scratch_new();
    cr_assert(
        spool_init(&spool, file_open(scratch.fd, SPOOL_FILE, O_RDWR | O_CREAT, &err), KEY, &err));
    add(SPOOL_START, "{'full': true}", SPAN(""));
}

static void tear_down(void) {
    archive_contents_clear(&archive);
    drop_fd(&archive_fd);
    drop_fd(&spool.fd);
    scratch_remove(&scratch);
}

TestSuite(archive_seal, .init = set_up, .fini = tear_down);

static void seal(void) {
    json_auto_t *request = unit_json("{'spoolKey': '" KEY "', 'session': {'id': 'one'}}");
    archive_contents_clear(&archive);
    drop_fd(&archive_fd);
    cr_assert(archive_seal(scratch.fd, "a.wacz", request, &err), "%s", err.message);
    archive_fd = file_open(scratch.fd, "a.wacz", O_RDONLY, &err);
    cr_assert(archive_read(archive_fd, &archive, &err), "%s", err.message);
}

/* `sent` is NULL for a GET. */
static void add_exchange(const char *path, const char *sent, struct span answer) {
    static int id;
    AUTO_FREE char *fields = memory_format(
        "{'id': '%d', 'method': '%s', 'url': 'http://a.test%s', 'resource': 'XHR', 'status': 200}",
        ++id, sent ? "POST" : "GET", path);
    add(SPOOL_REQUEST, fields, SPAN(""));
    if (sent)
        add(SPOOL_SENT, fields, span_of(sent));
    add(SPOOL_RESPONSE, fields, SPAN(""));
    for (size_t len; answer.len; answer = span_from(answer, len))
        add(SPOOL_DATA, fields,
            (struct span){answer.data, len = answer.len < 100000 ? answer.len : 100000});
    add(SPOOL_END, fields, SPAN(""));
}

static char *text_of(const struct archive_body *body) {
    struct bytes text = {.limit = 64 * MIB};
    cr_assert(archive_read_body(&archive, body, &text, &err), "%s", err.message);
    return text.data;
}

Test(archive_seal, a_value_is_masked_wherever_it_lies_in_a_large_body) {
    AUTO_BYTES struct bytes body = {.limit = 64 * MIB};
    while (body.len < 5 * MIB)
        bytes_add(&body, SPAN("a%20long%20and%20rare%20value "), &err);
    add_exchange("/", NULL, bytes_span(&body));
    add(SPOOL_SENSITIVE, "{'texts': ['a long and rare value']}", SPAN(""));
    seal();
    AUTO_FREE char *masked = text_of(&archive.exchanges[0].response_body);
    cr_assert_eq(strlen(masked), body.len / 30 * strlen("__MASKED_text1__ "));
    cr_assert_null(strstr(masked, "%20"));
}

Test(archive_seal, typed_text_is_masked_unless_the_log_has_shown_it) {
    add(SPOOL_TYPED, "{'act': 1, 'run': 'a', 'text': 'harmless'}", SPAN(""));
    add(SPOOL_SHOWN, "{'act': 1}", SPAN(""));
    for (int digit = 2; digit < 8; digit++) {
        AUTO_FREE char *box =
            memory_format("{'act': %d, 'run': '%d', 'text': '%d'}", digit, digit, digit);
        add(SPOOL_TYPED, box, SPAN(""));
    }
    add_exchange("/", "a=harmless&b=234567", SPAN(""));
    seal();
    AUTO_FREE char *sent = text_of(&archive.exchanges[0].request_body);
    cr_assert_str_eq(sent, "a=harmless&b=__MASKED_text1__");
}

Test(archive_seal, a_spool_that_was_torn_anywhere_gives_what_came_before) {
    add_exchange("/first", "a=1", SPAN("one"));
    int64_t whole = spool.size;
    add_exchange("/second", "a=2", SPAN("two"));
    for (int64_t size = spool.size; size >= whole; size -= 23) {
        cr_assert_eq(ftruncate(spool.fd, size), 0);
        seal();
        AUTO_FREE char *first = text_of(&archive.exchanges[0].response_body);
        cr_assert_str_eq(first, "one");
        const struct archive_exchange *last = &archive.exchanges[archive.exchange_count - 1];
        cr_assert(!last->status || last->response_body.size == 3 || last->response_cut);
    }
}

static void assert_answer(struct answers *answers, const char *url, const char *body,
                          const char *expected, enum likeness likeness) {
    AUTO_ANSWER struct answer answer = answers_choose(
        answers, &(struct live_request){body ? "POST" : "GET", span_of(url), span_of(body ?: "")});
    cr_assert_eq(answer.likeness, likeness);
    AUTO_FREE char *text = text_of(&answer.exchange->response_body);
    cr_assert_str_eq(text, expected);
}

Test(archive_seal, answers_go_by_body_and_order_and_skip_polls_from_before_a_write) {
    add_exchange("/poll", NULL, SPAN("1"));
    add_exchange("/poll", NULL, SPAN("2"));
    add_exchange("/poll", NULL, SPAN("3"));
    add_exchange("/save", "n=1", SPAN("saved"));
    add_exchange("/poll", NULL, SPAN("4"));
    for (int page = 1; page <= 3; page++) {
        AUTO_FREE char *body = memory_format("page=%d", page);
        add_exchange("/list", body, span_of(body));
    }
    seal();
    struct answers *answers = answers_new(&archive);
    assert_answer(answers, "http://a.test/poll", NULL, "1", LIKE_SAME);
    assert_answer(answers, "http://a.test/poll", NULL, "2", LIKE_SAME);
    assert_answer(answers, "http://a.test/save", "n=2", "saved", LIKE_OTHER_BODY);
    assert_answer(answers, "http://a.test/poll", NULL, "4", LIKE_SAME);
    assert_answer(answers, "http://a.test/poll", NULL, "4", LIKE_SAME);
    assert_answer(answers, "http://a.test/list", "page=3", "page=3", LIKE_SAME);
    assert_answer(answers, "http://a.test/list", "page=1", "page=1", LIKE_SAME);
    answers_free(answers);
}

Test(archive_seal,
     a_socket_answers_once_it_has_been_asked_and_passes_over_a_message_that_never_comes) {
    static const char *const messages[] = {"hello", ">ping", "pong", ">ask", "answer"};
    add(SPOOL_REQUEST, "{'id': 's', 'method': 'GET', 'url': 'ws://a.test/'}", SPAN(""));
    for (size_t i = 0; i < COUNT(messages); i++)
        add(SPOOL_MESSAGE, messages[i][0] == '>' ? "{'id': 's', 'sent': true}" : "{'id': 's'}",
            span_of(messages[i]));
    seal();
    const struct archive_exchange *socket = &archive.exchanges[0];
    struct answers *answers = answers_new(&archive);
    struct conversation conversation;
    int64_t wait_ms = 0;
    conversation_init(&conversation, answers, socket, 0);
    cr_assert_eq(conversation_take(&conversation, 0, &wait_ms), &socket->messages[0]);
    cr_assert(!conversation_take(&conversation, 9000, &wait_ms) && wait_ms == -1);
    cr_assert_eq(conversation_hear(&conversation, SPAN(">ask"), 9000), LIKE_SAME);
    cr_assert(!conversation_take(&conversation, 9000, &wait_ms) && wait_ms > 0);
    cr_assert_eq(conversation_take(&conversation, 9000 + wait_ms, &wait_ms), &socket->messages[2]);
    cr_assert_eq(conversation_take(&conversation, 10000, &wait_ms), &socket->messages[4]);
    conversation_clear(&conversation);
    answers_free(answers);
}
