#include "recorder/evidence/report.h"
#include "recorder/evidence/summary.h"
#include "tests/support/unit.h"

#define AUTO_SUMMARY __attribute__((cleanup(summary_clear)))

/* `entry` is written with ' for ", and may have a %d for `number`. */
static void add(struct summary *summary, const char *entry, int number) {
    AUTO_FREE char *text = memory_format(entry, number);
    json_auto_t *parsed = unit_json(text);
    AUTO_FREE char *line = json_compact(parsed);
    summary_add(summary, span_of(line));
}

static json_t *foremost(const struct summary *summary, enum finding kind) {
    return findings_foremost(&summary->findings.lists[kind], 10);
}

Test(summary, ports_and_refusals_cannot_crowd_out_a_host_that_was_reached) {
    AUTO_SUMMARY struct summary summary;
    summary_init(&summary);
    for (int port = 1; port <= SUMMARY_MAX_SITES + 2; port++)
        add(&summary, "{'type': 'egress', 'verdict': 'deny', 'host': 'a.test', 'port': %d}", port);
    add(&summary, "{'type': 'egress', 'verdict': 'allow', 'host': 'b.test', 'port': %d}", 443);
    cr_assert_eq(json_int_or(json_object_get(summary.sites, "b.test:443"), "connections", 0), 1);
    cr_assert_eq(summary.connections_left_out, 2);

    json_auto_t *empty = json_object();
    AUTO_BYTES struct bytes page = {.limit = 64 * MIB};
    struct error err;
    cr_assert(report_write(empty, empty, &summary, (struct span){0}, &page, &err));
    assert_contains(page.data, "<h2>Refusals: 5002</h2>");
    assert_contains(page.data, "And 2 more, which are in actions.jsonl");
}

Test(summary, typing_with_pauses_is_one_text_though_the_page_made_requests_between) {
    AUTO_SUMMARY struct summary summary;
    summary_init(&summary);
    add(&summary, "{'seq': %d, 'type': 'input', 'role': 'terminal', 'text': 'rm a'}", 1);
    add(&summary, "{'seq': %d, 'type': 'request', 'method': 'PUT', 'status': 204}", 2);
    const char *more =
        "{'seq': %d, 'type': 'input', 'role': 'terminal', 'text': '.txt', 'continues': true}";
    add(&summary, more, 3);
    add(&summary, "{'seq': %d, 'type': 'key', 'keys': 'Enter'}", 4);
    add(&summary, more, 5);
    json_auto_t *code = foremost(&summary, FINDING_CODE);
    cr_assert_eq(json_array_size(code), 2);
    cr_assert_str_eq(json_text_at(json_array_get(code, 0), "entry.text"), "rm a.txt");
    cr_assert_eq(json_array_size(summary.rows), 4);
}

Test(summary, a_write_while_a_person_has_control_is_not_grouped_with_the_agents) {
    AUTO_SUMMARY struct summary summary;
    summary_init(&summary);
    const char *write = "{'seq': %d, 'type': 'request', 'method': 'POST', 'url': "
                        "'https://a.test/pay', 'status': 200}";
    add(&summary, write, 1);
    add(&summary, "{'seq': %d, 'type': 'takeover', 'change': 'take', 'key': 'ann'}", 2);
    add(&summary, write, 3);
    add(&summary, "{'seq': %d, 'type': 'takeover', 'change': 'release', 'key': 'ann'}", 4);
    add(&summary, write, 5);
    json_auto_t *writes = foremost(&summary, FINDING_WRITE);
    cr_assert_eq(json_int_or(json_array_get(writes, 0), "count", 0), 2);
    cr_assert_str_eq(json_text_at(json_array_get(writes, 1), "by"), "while ann had control");
}
