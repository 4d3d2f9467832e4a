/* index.html: the page on which an export of several sessions opens. No I/O. */
#pragma once
#include "base/json.h"

/* `index` is index.json's content so far, and `records` has each session's record. */
bool index_page_write(const json_t *index, const json_t *records, struct bytes *out,
                      struct error *err);
