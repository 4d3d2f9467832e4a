/* The methods that go to the browser unread. The session may still refuse one for its policy, and
 * filters the reply. No I/O. */
#pragma once
#include <stdbool.h>

bool cdp_is_passed(const char *method);
