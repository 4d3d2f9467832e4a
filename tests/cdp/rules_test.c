#include "cdp/rules.h"
#include "tests/support/unit.h"

Test(cdp_rules, what_is_not_listed_is_refused) {
    const char *const methods[] = {"Future.enable", "Browser.future",
                                   "Target.future", "Vitrine.future",
                                   "page.navigate", "Page",
                                   "Page.",         "",
                                   "PageX.enable",  "Page.future",
                                   "Page.enabl",    "Page.nable",
                                   "DOM.navigate",  "Page.close crash",
                                   "Pag.enable"};
    for (size_t i = 0; i < COUNT(methods); i++)
        cr_assert_eq(cdp_rule_for(methods[i])->action, CDP_REFUSE, "%s", methods[i]);
}

Test(cdp_rules, each_method_has_its_own_decision) {
    const char *const passed[] = {"Accessibility.disable", "Page.crash",
                                  "Page.waitForDebugger",  "DOM.getAttributes",
                                  "Network.setCookie",     "Page.getCookies"};
    for (size_t i = 0; i < COUNT(passed); i++)
        cr_assert_eq(cdp_rule_for(passed[i])->action, CDP_PASS, "%s", passed[i]);
    cr_assert_eq(cdp_rule_for("Page.navigate")->action, CDP_CHECK);
    cr_assert_eq(cdp_rule_for("Target.setRemoteLocations")->action, CDP_REFUSE);
}

Test(cdp_rules, urls_are_read_as_chromium_reads_them) {
    cr_assert(cdp_url_may_open(SPAN(" \x01HT\tTPS://a.test")));
    cr_assert(cdp_url_may_open(SPAN("about:blank#x")));
    const struct span closed[] = {SPAN("\nfi\tle:///"), SPAN("about:blank\0x"),
                                  SPAN("about:blankx"), SPAN("blob:chrome://x"),
                                  SPAN("/etc/passwd"),  SPAN("a.test")};
    for (size_t i = 0; i < COUNT(closed); i++)
        cr_assert_not(cdp_url_may_open(closed[i]), "%s", closed[i].data);
    cr_assert(cdp_url_is_internal("chrome://version/"));
    cr_assert_not(cdp_url_is_internal("chrome-error://chromewebdata/"));
}

Test(cdp_rules, a_new_context_loses_its_options) {
    json_auto_t *params = unit_json("{'disposeOnDetach': true, 'proxyServer': ''}");
    struct error err;
    cr_assert(cdp_rule_for("Target.createBrowserContext")->check(params, &err));
    cr_assert_eq(json_object_size(params), 0);
}
