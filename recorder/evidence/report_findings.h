/* The report's answer to "what did the agent change?". No I/O. */
#pragma once
#include "recorder/evidence/findings.h"
#include "recorder/evidence/report_page.h"

/* Every list's count and foremost lines. It fits a window of 1280 by 720, whatever the log has. */
void report_findings_add_overview(struct report_page *page, const struct findings *findings);
void report_findings_add_tables(struct report_page *page, const struct findings *findings);
