#include "recorder/log/narrate.h"
#include "tests/support/unit.h"

static void assert_sentence(const char *entry, const char *expected) {
    json_auto_t *parsed = unit_json(entry);
    AUTO_FREE char *sentence = narrate_entry(parsed);
    cr_assert_str_eq(sentence, expected);
}

#define RESTORE "{'type': 'profile.restore', 'version': 2, 'context': 'c', "
#define RESTORED "Restored version 2 of the profile c, with "

Test(narrate, a_count_of_one_has_no_plural) {
    assert_sentence(RESTORE "'cookies': 0}", RESTORED "0 cookies");
    assert_sentence(RESTORE "'cookies': 1}", RESTORED "1 cookie");
    assert_sentence(RESTORE "'cookies': 11}", RESTORED "11 cookies");
    assert_sentence("{'type': 'upload', 'verdict': 'allow', 'name': 'a', 'size': 1}",
                    "Accepted \"a\" (1 byte) for upload");
}

Test(narrate, an_empty_list_counts_as_missing) {
    assert_sentence("{'type': 'key.create', 'role': 'auditor', 'name': 'k', 'identities': []}",
                    "Made the auditor key k, for every identity");
    assert_sentence("{'type': 'key.create', 'role': 'agent', 'name': 'k', 'identities': []}",
                    "Made the agent key k, for the default identity");
    assert_sentence("{'type': 'key.create', 'role': 'agent', 'name': 'k', 'identities': ['a']}",
                    "Made the agent key k, for a");
    assert_sentence("{'type': 'attach', 'files': [{'id': '1', 'name': 'a.txt'}, {'name': 'b'}]}",
                    "Gave the page the files a.txt, b");
    assert_sentence(RESTORE "'cookies': 2, 'skipped': []}", RESTORED "2 cookies");
}
