#include "identity/policy/policy.h"
#include "tests/support/unit.h"

#include <sys/mman.h>

static const struct policy *policy_with(const char *uploads) {
    json_auto_t *document = json_pack("{ss so}", "name", "a", "uploads", unit_json(uploads));
    struct error err;
    const struct policy *policy = policy_parse(document, &err);
    cr_assert(policy, "%s", err.message);
    return policy;
}

Test(file_rules, counts_and_sizes_are_allowed_up_to_their_limits) {
    AUTO_POLICY const struct policy *policy = policy_with("{'maxFiles': 2, 'maxBytes': 10}");
    struct error err;
    cr_assert(file_rules_allow_name(&policy->uploads, "a.exe", 1, &err));
    cr_assert_not(file_rules_allow_name(&policy->uploads, "a.exe", 2, &err));
    assert_contains(err.message, "uploads.maxFiles, which is 2");
    cr_assert(file_rules_allow_size(&policy->uploads, 10, &err));
    cr_assert_not(file_rules_allow_size(&policy->uploads, 11, &err));
    cr_assert(file_rules_allow_size(&policy->downloads, 11, &err));
}

Test(file_rules, an_empty_list_of_types_allows_none) {
    AUTO_POLICY const struct policy *policy = policy_with("{'types': []}");
    struct error err;
    cr_assert_not(file_rules_allow_name(&policy->uploads, "a.txt", 0, &err));
}

Test(file_rules, both_the_name_and_the_content_must_be_of_a_listed_type) {
    AUTO_POLICY const struct policy *policy = policy_with("{'types': ['*.PDF', 'image/*']}");
    const struct file_rules *rules = &policy->uploads;
    AUTO_FD int fd = memfd_create("file", MFD_CLOEXEC);
    struct error err;
    cr_assert(file_write_all(fd, SPAN("%PDF-1.4\n%%EOF\n"), &err));
    cr_assert(file_rules_allow_name(rules, "a.Pdf", 0, &err) &&
              file_rules_allow_name(rules, "a.png", 0, &err));
    cr_assert_not(file_rules_allow_name(rules, "a.pdf.exe", 0, &err));
    cr_assert(file_rules_allow_content(rules, "a.pdf", fd, &err), "%s", err.message);
    cr_assert(file_rules_allow_content(rules, NULL, fd, &err));
    cr_assert_not(file_rules_allow_content(rules, "a.png", fd, &err));
    assert_contains(err.message,
                    "its content is application/pdf, which its name and uploads.types");
}
