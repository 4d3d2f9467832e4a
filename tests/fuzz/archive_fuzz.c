/* The reader refuses an archive with a message, or else each body has its stated size, the HAR is
 * JSON, and each request finds an answer. An input that starts with "PK" is the whole file. Any
 * other is WARC records, ended by form feeds, which get their lengths, compression and hashes here.
 */
#include "base/os/file.h"
#include "recorder/archive/archive_views.h"
#include "recorder/rerun/answers.h"
#include "recorder/warc/wacz.h"
#include "recorder/warc/warc_writer.h"
#include "tests/fuzz/fuzz.h"

static int pack(struct span records) {
    AUTO_FD int warc_fd = fuzz_file(SPAN(""));
    int fd = fuzz_file(SPAN(""));
    struct warc_writer *writer = warc_writer_new(warc_fd);
    struct error err;
    while (records.len) {
        struct span block = span_cut(&records, '\f'), version;
        json_auto_t *headers = headers_read(&block, &version) ?: json_array();
        assert(warc_write(writer, headers, block, NULL, &(struct warc_place){0}, &err));
    }
    warc_writer_free(writer);
    json_auto_t *package = json_pack("{s{si ss}}", "vitrine", "formatVersion", 1, "mode", "full");
    assert(wacz_write(fd, warc_fd, NULL, 0, package, &err));
    return fd;
}

static void check_exchange(const struct archive_contents *archive, struct answers *answers,
                           const struct archive_exchange *exchange) {
    AUTO_BYTES struct bytes sent = {.limit = ARCHIVE_BODY_LIMIT + 1},
                            filled = {.limit = 2 * ARCHIVE_BODY_LIMIT};
    struct error err;
    assert(archive_read_body(archive, &exchange->request_body, &sent, &err));
    assert((int64_t)sent.len == exchange->request_body.size);
    AUTO_ANSWER struct answer answer =
        answers_choose(answers, &(struct live_request){exchange->method, span_of(exchange->url),
                                                       bytes_span(&sent)});
    assert(answer.exchange || strstr(exchange->url, "__MASKED"));
    assert(answers_read_body(answers, &exchange->response_body, &filled, &err));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span in = fuzz_input(data, size);
    AUTO_FD int fd = span_starts(in, "PK") ? fuzz_file(in) : pack(in), har_fd = fuzz_file(SPAN(""));
    AUTO_ARCHIVE struct archive_contents archive = {0};
    struct error err;
    if (!archive_read(fd, &archive, &err)) {
        fuzz_check_error(&err);
        return 0;
    }
    struct answers *answers = answers_new(&archive);
    for (size_t i = 0; i < archive.exchange_count; i++)
        check_exchange(&archive, answers, &archive.exchanges[i]);
    answers_free(answers);
    assert(archive_write_har(fd, NULL, har_fd, &err) && lseek(har_fd, 0, SEEK_SET) == 0);
    json_auto_t *har = json_loadfd(har_fd, 0, NULL);
    assert(json_array_size(json_at(har, "log.entries")) == archive.exchange_count && har);
    return 0;
}
