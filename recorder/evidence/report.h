/* data/report.html: one page that needs nothing but the video beside it. No I/O. */
#pragma once
#include "recorder/evidence/summary.h"

/* The host keeps stills in this file at the top of the session's folder, one a line: the seq of the
 * entry that it follows, a space, and a JPEG in base64. */
#define REPORT_STILLS "stills"
#define REPORT_STILLS_LIMIT ((size_t)16 << 20)

bool report_write(const json_t *session, const json_t *policy, const struct summary *summary,
                  struct span stills, struct bytes *out, struct error *err);
